"""From a request's headers to its caller: token digests, JWTs, or the user's own function."""

from collections.abc import Awaitable, Callable, Mapping
from datetime import UTC
from time import time
from typing import Any
lazy import hashlib
lazy import hmac

from openapi_mcp.errors import ConfigError, Refusal
from openapi_mcp.network import is_url
from openapi_mcp.primitives.context import Caller, Context, Headers
from openapi_mcp.settings import Settings, Token
lazy from openapi_mcp.auth.jwts import JwtVerifier
lazy from openapi_mcp.primitives.handlers import invoke

type Authenticator = Callable[[Mapping[str, str]], Caller | Awaitable[Caller | None] | None]
"""Given the request's headers by lower-case name. None means that the caller is unknown."""

METADATA_PATH = "/.well-known/oauth-protected-resource"


class Identities:
    def __init__(self, settings: Settings, custom: Authenticator | None = None) -> None:
        self._settings = settings
        self._custom = custom
        short = [Token(f"token-{digest[:8].lower()}", digest) for digest in settings.token_digest]
        self._tokens = [
            (bytes.fromhex(one.digest), Caller(one.name, frozenset(one.scopes)), _expiry(one))
            for one in (*settings.tokens, *short)
        ]
        self._jwts = None
        if settings.jwt:
            self._jwts = JwtVerifier(settings.jwt)
        self.required = bool(self._tokens or self._jwts or custom)
        if settings.allow_anonymous and self.required:
            raise ConfigError("--allow-anonymous contradicts authentication: give only one")

    async def caller(self, headers: Headers) -> Caller:
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        token = token.strip() if scheme.lower() == b"bearer" else b""
        if token and self._tokens and (known := self._by_digest(token)):
            return known
        if token and self._jwts and (token.count(b".") == 2 or not self._custom):
            return await self._jwts.caller(token)
        if self._custom:
            named = {key.decode("latin-1"): one.decode("latin-1") for key, one in headers.items()}
            if isinstance(found := await invoke(self._custom, Context(), named), Caller):
                return found
        if token:
            raise Refusal.http(401, "This token is not known.", error="invalid_token")
        raise Refusal.http(401, "Send a token: Authorization: Bearer <token>.")

    def challenge(self, refusal: Refusal, endpoint: str) -> str:
        """The WWW-Authenticate header (RFC 6750, RFC 9728) for a refusal at this URL."""
        fields = {"realm": "mcp", "error": refusal.data.get("error")}
        fields["scope"] = refusal.data.get("scope")
        if jwt := self._settings.jwt:
            scheme, _, rest = self._resource(endpoint).partition("://")
            host, slash, path = rest.partition("/")
            fields["resource_metadata"] = f"{scheme}://{host}{METADATA_PATH}{slash}{path}"
            fields["scope"] = fields["scope"] or " ".join(jwt.scopes)
        quoted = {key: _quotable(value) for key, value in fields.items() if value}
        return "Bearer " + ", ".join(f'{key}="{value}"' for key, value in quoted.items())

    def metadata(self, endpoint: str) -> dict[str, Any] | None:
        if not (jwt := self._settings.jwt):
            return None
        return {
            "resource": self._resource(endpoint),
            "authorization_servers": [jwt.issuer],
            "bearer_methods_supported": ["header"],
            **({"scopes_supported": jwt.scopes} if jwt.scopes else {}),
        }

    def _resource(self, endpoint: str) -> str:
        audience = self._settings.jwt.audience if self._settings.jwt else ""
        names_us = is_url(audience) and audience.endswith(self._settings.path)
        return self._settings.public_url or (audience if names_us else endpoint)

    def _by_digest(self, token: bytes) -> Caller | None:
        digest = hashlib.sha256(token).digest()
        matches = [entry for entry in self._tokens if hmac.compare_digest(entry[0], digest)]
        if matches and matches[0][2] <= time():
            raise Refusal.http(401, "This token has expired.", error="invalid_token")
        return matches[0][1] if matches else None


def _expiry(token: Token) -> float:
    if token.expires is None:
        return float("inf")
    return token.expires.replace(tzinfo=token.expires.tzinfo or UTC).timestamp()


def _quotable(text: str) -> str:
    return "".join(one for one in text if " " <= one <= "~" and one not in '"\\')
