"""JWTs from an identity provider, checked against its published keys."""

import asyncio
from time import monotonic, time
from typing import Any
from urllib.parse import urlsplit

import httpx
import jwt

from openapi_mcp.errors import ConfigError, Refusal
from openapi_mcp.network import is_loopback, origin_of, proxy_for, tls_context
from openapi_mcp.primitives.context import Caller
from openapi_mcp.settings import Jwt
lazy from openapi_mcp.log import log

_ASYMMETRIC = {f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)} | {
    "EdDSA"
}
_FETCH_SECONDS = 5
_REST_SECONDS = 1
"""Between fetches, so that made-up key ids cannot flood the key server."""
_CLOCK_SKEW_SECONDS = 30
_MOST_REMEMBERED = 10_000


class JwtVerifier:
    def __init__(self, settings: Jwt) -> None:
        if not settings.algorithms or not _ASYMMETRIC.issuperset(settings.algorithms):
            raise ConfigError(f"jwt.algorithms takes {', '.join(sorted(_ASYMMETRIC))}")
        if not _is_safe(settings.jwks_url or settings.issuer):
            raise ConfigError("jwt.jwks_url, or else jwt.issuer, must be an https:// URL")
        self._settings = settings
        self._tls = tls_context(settings.ca_file)
        self._keys: list[dict[str, Any]] = []
        self._fresh_until = self._next_fetch = 0.0
        self._fetching: asyncio.Task[None] | None = None
        self._verified: dict[bytes, tuple[Caller, float]] = {}

    async def caller(self, token: bytes) -> Caller:
        caller, expiry = self._verified.get(token, (None, 0))
        if caller is None or expiry <= time() or self._fresh_until <= monotonic():
            try:
                claims = await self._claims(token)
            except (jwt.PyJWTError, ValueError, TypeError) as error:
                reason = error if isinstance(error, jwt.InvalidTokenError) else "no key fits it"
                raise Refusal.http(401, f"Bad token: {reason}.", error="invalid_token") from error
            caller = _caller(claims)
            if len(self._verified) >= _MOST_REMEMBERED:
                self._verified.clear()
            self._verified[token] = caller, float(claims["exp"])
        if not caller.scopes.issuperset(self._settings.scopes):
            scope = " ".join(self._settings.scopes)
            raise Refusal.http(
                403, f"Needs scope: {scope}.", error="insufficient_scope", scope=scope
            )
        return caller

    async def _claims(self, token: bytes) -> dict[str, Any]:
        settings, header = self._settings, jwt.get_unverified_header(token)
        if header.get("alg") not in settings.algorithms:
            raise jwt.InvalidAlgorithmError("its algorithm is not allowed")
        if self._fresh_until <= monotonic() or not self._keys_for(header):
            await self._refreshed()
        problem: jwt.PyJWTError = jwt.InvalidTokenError("its key is not known")
        for key in self._keys_for(header):
            try:
                claims = jwt.decode(
                    token,
                    jwt.PyJWK(key, header["alg"]),
                    list(settings.algorithms),
                    options={"require": ["exp", "iss", "aud"]},
                    audience=settings.audience,
                    issuer=settings.issuer,
                    leeway=_CLOCK_SKEW_SECONDS,
                )
            except (jwt.InvalidSignatureError, jwt.InvalidKeyError) as error:
                problem = error
                continue
            if float(claims["exp"]) <= time():  # the leeway is for `nbf` and `iat` only
                raise jwt.ExpiredSignatureError("Signature has expired")
            return claims
        raise problem

    def _keys_for(self, header: dict[str, Any]) -> list[dict[str, Any]]:
        return [
            key
            for key in self._keys
            if header.get("kid") in (None, key.get("kid")) and key.get("use", "sig") == "sig"
            if key.get("alg", header["alg"]) == header["alg"]
        ]

    async def _refreshed(self) -> None:
        if not self._fetching or self._fetching.done():
            self._fetching = asyncio.create_task(self._fetch())
        await asyncio.shield(self._fetching)
        if self._fresh_until <= monotonic():
            raise Refusal.http(503, "The identity provider's keys are out of reach.", retryAfter=5)

    async def _fetch(self) -> None:
        await asyncio.sleep(self._next_fetch - monotonic())
        try:
            async with asyncio.timeout(_FETCH_SECONDS):
                url = self._settings.jwks_url or await self._discovered()
                self._keys = [dict(key) for key in (await self._json(url))["keys"]]
        except (httpx.HTTPError, TimeoutError, ValueError, LookupError, TypeError) as error:
            log.warning("cannot fetch the keys of %s: %r", self._settings.issuer, error)
        else:
            self._verified = {}
            self._fresh_until = monotonic() + self._settings.keys_seconds
        self._next_fetch = monotonic() + _REST_SECONDS

    async def _discovered(self) -> str:
        issuer = self._settings.issuer.rstrip("/")
        try:
            found = await self._json(f"{issuer}/.well-known/openid-configuration")
        except httpx.HTTPStatusError:  # RFC 8414
            path = f"/.well-known/oauth-authorization-server{urlsplit(issuer).path}"
            found = await self._json(origin_of(issuer) + path)
        if found["issuer"] != self._settings.issuer or not _is_safe(found["jwks_uri"]):
            raise ValueError("its metadata names another issuer, or keys without https")
        return str(found["jwks_uri"])

    async def _json(self, url: str) -> Any:
        proxy = proxy_for(origin_of(url))
        async with httpx.AsyncClient(verify=self._tls, proxy=proxy, trust_env=False) as client:
            return (await client.get(url)).raise_for_status().json()


def _caller(claims: dict[str, Any]) -> Caller:
    subject = claims.get("sub") or claims.get("client_id") or claims.get("azp")
    if not subject:
        raise Refusal.http(401, "Bad token: it names no subject.", error="invalid_token")
    granted = claims.get("scope") or claims.get("scp") or ()
    scopes = granted if isinstance(granted, list | tuple) else str(granted).split()
    return Caller(f"jwt:{subject}", frozenset(map(str, scopes)), claims)


def _is_safe(url: str) -> bool:
    origin = origin_of(url)
    return origin.startswith("https:") or (
        bool(origin) and is_loopback(urlsplit(url).hostname or "")
    )
