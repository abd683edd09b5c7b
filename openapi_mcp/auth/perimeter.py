"""Where a request may come from: its address, `Host` and `Origin`."""

from fnmatch import fnmatchcase
from functools import lru_cache
from urllib.parse import urlsplit

from openapi_mcp.errors import ConfigError, Refusal
from openapi_mcp.network import is_loopback, origin_of
from openapi_mcp.primitives.context import Headers
from openapi_mcp.settings import Settings

_FORWARDING = frozenset(
    {b"forwarded", b"via", b"x-real-ip", b"x-client-ip", b"true-client-ip", b"cf-connecting-ip"}
    | {b"x-forwarded-" + part for part in (b"for", b"host", b"proto", b"port", b"server")}
)


class Perimeter:
    def __init__(self, settings: Settings, authenticates: bool) -> None:
        self._open = authenticates or settings.allow_anonymous
        self._hosts = [host.lower() for host in settings.allowed_hosts]
        self._origins = {origin_of(one) or one for one in settings.allowed_origins}
        for origin in settings.allowed_origins:
            if origin != "*" and not origin_of(origin):
                raise ConfigError(f"allowed_origins: write {origin!r} as https://host[:port]")
        self._public_origin = origin_of(settings.public_url)

    def is_remote(self, address: str, headers: Headers) -> bool:
        """Whether the caller is on the network; a Refusal if it may not be where it is."""
        host = headers.get(b"host", b"")
        name = _host_name(host)
        listed = bool(self._hosts) and self._is_listed(name, host)
        if self._hosts and not listed and not is_loopback(name):
            raise Refusal.http(403, "This Host is not in allowed_hosts.")
        if b"origin" in headers:
            self._check_origin(headers, trusted_host=listed or is_loopback(name))
        if is_loopback(address) and is_loopback(name) and _FORWARDING.isdisjoint(headers):
            return False
        if not self._open:
            raise Refusal.http(
                403,
                "Without authentication this server answers only direct loopback requests. "
                "Give it --token-digest (see `openapi-mcp token`) or --allow-anonymous.",
            )
        return True

    def shares_with(self, origin: str) -> bool:
        """Whether pages of this origin get CORS headers."""
        return "*" in self._origins or origin_of(origin) in self._origins

    def _is_listed(self, name: str, host: bytes) -> bool:
        forms = name, host.decode("latin-1").lower()
        return any(fnmatchcase(form, pattern) for pattern in self._hosts for form in forms)

    def _check_origin(self, headers: Headers, trusted_host: bool) -> None:
        written = headers[b"origin"].decode("latin-1")
        origin, host = origin_of(written), headers.get(b"host", b"").decode("latin-1")
        # After DNS rebinding, a foreign page's Origin and Host agree, so Host must be ours.
        own = trusted_host and origin == origin_of(f"{written.partition(':')[0]}://{host}")
        if not self.shares_with(written) and not (
            origin and (own or origin == self._public_origin)
        ):
            raise Refusal.http(403, "This Origin is not in allowed_origins.")


@lru_cache(maxsize=256)
def _host_name(host: bytes) -> str:
    try:
        return "" if b"@" in host else urlsplit("//" + host.decode("latin-1")).hostname or ""
    except ValueError:
        return ""
