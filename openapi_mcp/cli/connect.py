"""`openapi-mcp connect`. A secret is only ever named by its variable."""

import json
import os
import re
import shlex
import sys
from typing import Any

from msgspec import Struct

from openapi_mcp.cli import flags
from openapi_mcp.errors import ConfigError
from openapi_mcp.network import is_url, public_form
from openapi_mcp.upstream.masking import header_secrets


class _Client(Struct):
    file: str
    reference: str = "${%s}"
    """How its config names a variable; empty if it cannot."""
    table: str = "mcpServers"
    url_key: str = "url"
    typed: bool = False


_CLIENTS = {
    "claude-code": _Client("", typed=True),
    "claude-desktop": _Client("claude_desktop_config.json (Settings, Developer, Edit Config)", ""),
    "codex": _Client("~/.codex/config.toml"),
    "cursor": _Client(".cursor/mcp.json", "${env:%s}"),
    "vscode": _Client(".vscode/mcp.json", "${env:%s}", "servers", typed=True),
    "gemini-cli": _Client("~/.gemini/settings.json", url_key="httpUrl"),
}
_OTHER_NAMES = {"gemini": "gemini-cli", "vs-code": "vscode", "claude": "claude-code"}
_OWN = {
    "--url URL": "the running server's endpoint (http://127.0.0.1:8000/mcp)",
    "--token-var VAR": "the variable that holds the caller's token",
    "--stdio": "have the client start the server; SPEC or --config implies it",
    "--env VAR...": "a further variable that the started server needs",
}
_PATH_OPTIONS = ("spec", "config", "overlay", "files", "ca_file", "client_cert", "client_key")


def add_flags(parser: flags.Parser) -> None:
    parser.usage = (
        "openapi-mcp connect CLIENT [--url URL] [--token-var VAR] | CLIENT SPEC [options]"
    )
    parser.add_argument(
        "client",
        choices=_CLIENTS,
        type=lambda name: _OTHER_NAMES.get(name, name),
        metavar="CLIENT",
        help=", ".join(_CLIENTS),
    )
    parser.add_argument("spec", nargs="*", metavar="SPEC", help="serve this over stdio")
    parser.add("the connection", _OWN, flags.FILES, flags.CONFIRM)
    parser.add_document_flags()


def run(options: flags.Options) -> int:
    client_name, name = options.pop("client"), options.pop("name", "api")
    client, token = _CLIENTS[client_name], options.pop("token_var", "")
    variables = options.pop("env", [])
    if not all(re.fullmatch(r"[A-Z_][A-Z0-9_]*", one) for one in [token or "_", *variables]):
        raise ConfigError(
            "--token-var and --env take a variable's NAME, in capitals, not its value"
        )
    if not re.fullmatch(r"\w[\w-]*", name, re.ASCII):
        raise ConfigError("--name takes letters, digits, _ and -")
    if options.keys() & {"spec", "config", "stdio"}:
        entry = _stdio_entry(client_name, options, variables)
    else:
        entry = _http_entry(client_name, options.get("url", "http://127.0.0.1:8000/mcp"), token)
    if client_name == "claude-code":
        print(
            shlex.join(["claude", "mcp", "add-json", "--scope", "project", name, json.dumps(entry)])
        )
        return 0
    print(f"Add this to {client.file}:", file=sys.stderr)
    if client_name == "codex":
        lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in entry.items()]
        print("\n".join([f"[mcp_servers.{name}]", *lines]))
    else:
        print(json.dumps({client.table: {name: entry}}, indent=2))
    return 0


def _http_entry(client_name: str, url: str, token: str) -> dict[str, Any]:
    client = _CLIENTS[client_name]
    if not is_url(url) or url != public_form(url):
        raise ConfigError("--url takes an http(s):// URL with no login and no query")
    if client_name == "codex":
        return {"url": url} | ({"bearer_token_env_var": token} if token else {})
    if client_name == "claude-desktop":  # its config can only start programs
        header = ["--header", f"Authorization: Bearer ${{{token}}}"] if token else []
        plain = ["--allow-http"] if url.startswith("http:") else []
        return {"command": "npx", "args": ["-y", "mcp-remote", url, *plain, *header]}
    entry: dict[str, Any] = {"type": "http"} if client.typed else {}
    headers = {"headers": {"Authorization": f"Bearer {client.reference % token}"}} if token else {}
    return entry | {client.url_key: url} | headers


def _stdio_entry(client_name: str, options: flags.Options, variables: list[str]) -> dict[str, Any]:
    client, arguments = _CLIENTS[client_name], _serve_arguments(options)
    used = re.findall(r"\$\{(\w+)\}", " ".join(arguments))
    present = [name for name in os.environ if name.startswith("OPENAPI_MCP_AUTH_")]
    variables = sorted({*variables, *used, *present})
    entry: dict[str, Any] = {"type": "stdio"} if client.typed else {}
    entry |= {"command": sys.executable, "args": ["-m", "openapi_mcp", *arguments]}
    if not variables:
        return entry
    if client_name == "codex":
        return entry | {"env_vars": variables}
    if client.reference:
        return entry | {"env": {name: client.reference % name for name in variables}}
    stems = [name.removesuffix("_FILE") for name in variables]
    return entry | {
        "env": {
            f"{stem}_FILE": os.environ.get(f"{stem}_FILE", f"/path/to/{stem}") for stem in stems
        }
    }


def _serve_arguments(options: flags.Options) -> list[str]:
    """With whole paths, since a client starts the server in a folder of its own choosing."""
    if not options.keys() & {"spec", "config"}:
        raise ConfigError("--stdio needs the SPEC or the --config that the client is to serve")
    for header in (*options.get("header", ()), *options.get("document_header", ())):
        name, _, value = header.partition(":")
        if "${" not in value and header_secrets(name.strip().lower(), value.strip()):
            raise ConfigError(f"the header {name} may be a secret: write '{name}: ${{VAR}}'")
    arguments = ["serve"]
    for name, given in (options | {"stdio": True}).items():
        flag = [] if name == "spec" else [f"--{name.replace('_', '-')}"]
        for value in given if isinstance(given, list) else [given]:
            arguments += (
                flag
                if value is True
                else [*flag, _whole(str(value)) if name in _PATH_OPTIONS else str(value)]
            )
    return arguments


def _whole(value: str) -> str:
    prefix, tied, path = ("", "", value) if os.path.exists(value) else value.rpartition("=")
    return (
        prefix + tied + os.path.abspath(path) if os.path.exists(path.partition(":")[0]) else value
    )
