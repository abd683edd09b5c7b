"""Origins, TLS and proxies: the same for calls, token requests and fetching documents."""

from functools import lru_cache
from urllib.parse import urlsplit
lazy import ssl
lazy from ipaddress import ip_address
lazy from urllib.request import getproxies, proxy_bypass

from openapi_mcp.errors import ConfigError

_DEFAULT_PORTS = {"http": 80, "https": 443}


def is_url(text: str) -> bool:
    return text[:8].lower().startswith(("http://", "https://"))


def origin_of(url: str) -> str:
    """`scheme://host:port`, or "" for anything but an HTTP URL."""
    try:
        parts = urlsplit(url)
        port = parts.port or _DEFAULT_PORTS[parts.scheme]
    except ValueError, KeyError:
        return ""
    if not (host := parts.hostname) or parts.scheme not in _DEFAULT_PORTS or "\\" in parts.netloc:
        return ""
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}:{port}"


def public_form(url: str) -> str:
    """A URL without the parts where secrets travel: user, password and query."""
    if not is_url(url):
        return url
    scheme, _, rest = url.partition("?")[0].partition("#")[0].partition("://")
    authority, slash, path = rest.partition("/")
    return f"{scheme}://{authority.rpartition('@')[2]}{slash}{path}"


@lru_cache(maxsize=1024)
def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def tls_context(ca_file: str = "", client_cert: str = "", client_key: str = "") -> ssl.SSLContext:
    """The system's authorities, and `ca_file`'s as well."""
    context = ssl.create_default_context()
    try:
        if ca_file:
            context.load_verify_locations(ca_file)
            # Home-made certificates lack extensions that strict checking requires.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        if client_cert:
            context.load_cert_chain(client_cert, client_key or None, password="")
    except OSError as error:
        files = ", ".join(filter(None, (ca_file, client_cert, client_key)))
        raise ConfigError(f"cannot load {files} as PEM without a passphrase: {error}") from error
    return context


def proxy_for(origin: str) -> str | None:
    """The proxy that HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY choose."""
    scheme, _, authority = origin.partition("://")
    proxies = getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    if not proxy or proxy_bypass(authority):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
