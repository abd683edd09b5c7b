"""Where each security scheme's secret comes from, and which of them a request gets."""

import os
import re
from collections.abc import Callable, Collection
from typing import Protocol
from urllib.parse import quote
lazy from binascii import b2a_base64

import msgspec

from openapi_mcp.catalogue import Catalogue, Scheme, Security
from openapi_mcp.errors import ConfigError, ToolError
from openapi_mcp.primitives.context import Context
from openapi_mcp.settings import ApiSettings, Login
from openapi_mcp.text import HEADER_BREAKERS, did_you_mean
lazy from openapi_mcp.upstream.messages import Request


class Source(Protocol):
    async def secret(self, context: Context) -> str: ...

    def discard(self, secrets: Collection[str]) -> bool:
        """Forget a secret that the API refused, and say whether a new one can be had."""


type Plan = list[tuple[Scheme, Source]]


class Stored:
    """A secret that is given, or kept in a file that may be replaced at any time."""

    def __init__(self, text: str, path: str) -> None:
        self._text = text.strip()
        self.path = path

    def read(self) -> str:
        if self.path:
            try:
                with open(self.path, encoding="utf-8-sig") as file:
                    self._text = file.read().strip() or self._text
            except (OSError, UnicodeError) as error:
                if not self._text:  # while a file is being replaced, the last secret stands
                    raise ConfigError(f"cannot read the secret in {self.path}: {error}") from None
        return self._text

    async def secret(self, context: Context) -> str:
        return self.read()

    def discard(self, secrets: Collection[str]) -> bool:
        return False


class Credentials:
    def __init__(
        self,
        catalogue: Catalogue,
        api: ApiSettings,
        grant: Callable[[str, Scheme, Login], Source],
    ) -> None:
        """`grant` makes the source for a scheme whose tokens come from an OAuth server."""
        self._schemes = schemes = catalogue.schemes
        self._stem = "OPENAPI_MCP_AUTH_" + (catalogue.prefix and f"{_upper(catalogue.prefix)}_")
        self._set_headers = {name.lower() for name in api.header}
        self._has_certificate = bool(api.client_cert)
        for name in api.auth.keys() - schemes.keys():
            raise ConfigError(f"auth.{name}: no such scheme.{did_you_mean(name, schemes)}")
        self.sources: dict[str, Source] = {}
        for name, scheme in schemes.items():
            login = self._login(name, api.auth.get(name, Login()))
            if login.secret or login.file:
                self.sources[name] = stored = Stored(login.secret, login.file)
                stored.read()
            elif login.client_id or login.refresh_token or login.refresh_token_file:
                self.sources[name] = grant(name, scheme, login)
            elif login != Login():
                raise ConfigError(f"{name} needs {self.variable(name)}_CLIENT_ID too")

    def variable(self, scheme: str) -> str:
        return self._stem + _upper(scheme)

    def plan(self, security: Security | None, forwarded: Collection[str] = ()) -> Plan:
        """The first complete alternative. One that the caller's own header takes part in wins."""
        if security is None:  # the document does not say, so whatever the operator set is meant
            security = tuple({name: ()} for name in self.sources)
        given = {*self._set_headers, *forwarded}
        complete = [one for one in security if all(self._has(name, given) for name in one)]
        own = [one for one in complete if any(self._header(name) in forwarded for name in one)]
        plans = [
            [
                (self._schemes[name], self.sources[name])
                for name in alternative
                if name in self.sources and self._header(name) not in given
            ]
            for alternative in own[:1] or complete
        ]
        return next(filter(None, plans), [])

    def wanted(self, security: Security | None, forwarded: Collection[str] = ()) -> list[str]:
        """If no alternative is complete, the variables that would complete each."""
        given = {*self._set_headers, *forwarded}
        missing = [
            " and ".join(self._how(name) for name in one if not self._has(name, given))
            for one in security or ()
        ]
        return list(dict.fromkeys(missing)) if all(missing) else []

    def _how(self, name: str) -> str:
        if name not in self._schemes:
            return f"--header (for {name}, which the document does not define)"
        if self._schemes[name].location == "tls":
            return "--client-cert"
        return self.variable(name) + " (user:password)" * (self._schemes[name].prefix == "Basic")

    def _has(self, name: str, headers: Collection[str]) -> bool:
        if name in self._schemes and self._schemes[name].location == "tls":
            return self._has_certificate
        return name in self.sources or self._header(name) in headers

    def _header(self, name: str) -> str:
        scheme = self._schemes.get(name)
        return scheme.name.lower() if scheme and scheme.location == "header" else ""

    def _login(self, name: str, configured: Login) -> Login:
        stem = self.variable(name)
        others = set(map(self.variable, self._schemes))
        names = {field: f"{stem}_{field.upper()}" for field in Login.__struct_fields__}
        names = {field: one for field, one in names.items() if one not in others} | {"secret": stem}
        given = {field: os.environ[one] for field, one in names.items() if os.environ.get(one)}
        try:
            return msgspec.convert(msgspec.structs.asdict(configured) | given, Login, strict=False)
        except msgspec.ValidationError as error:
            raise ConfigError(f"{stem}_…: {error}") from None


def attach(request: Request, scheme: Scheme, secret: str) -> None:
    if HEADER_BREAKERS.search(secret):
        raise ToolError(
            f"The secret for {scheme.name} has a line break or control character in it."
        )
    if scheme.location == "query":
        request.add_query(f"{quote(scheme.name, safe='')}={quote(secret, safe='')}")
    elif scheme.location == "cookie":
        request.add_cookie(f"{scheme.name}={secret}")
    elif scheme.prefix == "Basic":
        request.headers["authorization"] = basic(secret if ":" in secret else f"{secret}:")
    else:
        has_prefix = secret.lower().startswith(f"{scheme.prefix.lower()} ")
        request.headers[scheme.name.lower()] = (
            f"{scheme.prefix} {secret}" if scheme.prefix and not has_prefix else secret
        )


def basic(login: str) -> str:
    return f"Basic {b2a_base64(login.encode(), newline=False).decode()}"


def _upper(name: str) -> str:
    return re.sub(r"[^A-Z0-9]", "_", name.upper())
