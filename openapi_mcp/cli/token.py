"""`openapi-mcp token`."""

import hashlib
import json
import secrets
from datetime import UTC, datetime, timedelta

from openapi_mcp.cli import flags
from openapi_mcp.errors import ConfigError

_OWN = {
    "--name NAME": "who holds it, for rules and the audit log (client)",
    "--scope SCOPE...": "a scope that it grants",
    "--expires WHEN": "a date, or a number of days such as 90d",
}


def add_flags(parser: flags.Parser) -> None:
    parser.usage = "openapi-mcp token [--name NAME] [--scope SCOPE] [--expires WHEN]"
    parser.add("the token", _OWN)


def run(options: flags.Options) -> int:
    token = f"omcp_{secrets.token_urlsafe(32)}"
    digest = hashlib.sha256(token.encode()).hexdigest()
    entry = {
        "name": options.get("name", "client"),
        "digest": digest,
        "scopes": options.get("scope", []),
    }
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in entry.items()]
    if "expires" in options:
        lines.append(f"expires = {_moment(options['expires']).isoformat(timespec='seconds')}")
    print(f"The token, shown only this once:\n\n{token}\n\nAdmit it in the config file:\n")
    print("\n".join(["[[tokens]]", *lines]))
    if not options:
        print(f"\nor on the command line:\n\n--token-digest {digest}")
    return 0


def _moment(text: str) -> datetime:
    try:
        if text.endswith("d"):
            return datetime.now(UTC) + timedelta(days=int(text[:-1]))
        moment = datetime.fromisoformat(text)
    except ValueError, OverflowError:
        raise ConfigError(
            "--expires takes a date such as 2030-01-31, or days such as 90d"
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC)
