"""Which URL an operation's path is added to."""

import re
from urllib.parse import urljoin, urlsplit

from openapi_mcp.catalogue import Catalogue, Endpoint
from openapi_mcp.errors import ConfigError
from openapi_mcp.network import is_url, origin_of, public_form
from openapi_mcp.settings import ApiSettings
from openapi_mcp.text import did_you_mean

_VARIABLE = re.compile(r"\{([^{}]+)\}")
_GIVE_ONE = "Give the API's address with --base-url https://…"


def base_url(servers: tuple[Endpoint, ...], catalogue: Catalogue, api: ApiSettings) -> str:
    """The URL for operations with these servers of their own, or a ConfigError."""
    servers = servers or catalogue.servers or (Endpoint("/"),)
    if api.base_url:
        parts, written = urlsplit(api.base_url), servers[0].url
        if parts.path.strip("/") or "//" in written or written.startswith("{"):
            return api.base_url
        path = urlsplit(urljoin(catalogue.url or "http://host/", _filled(servers[0], api))).path
        return parts._replace(path=path).geturl()
    problems = []
    for server in servers:
        try:
            return _absolute(_filled(server, api), catalogue.url)
        except ConfigError as problem:
            problems.append(problem)
    raise problems[0]


def require_sound(api: ApiSettings, catalogues: list[Catalogue]) -> None:
    """Refuse a `--base-url` or `--server-var` that cannot be what was meant."""
    if api.base_url and (not origin_of(api.base_url) or "#" in api.base_url):
        raise ConfigError(f"--base-url {public_form(api.base_url)!r} is not an http(s):// URL")
    if "@" in urlsplit(api.base_url).netloc:
        raise ConfigError("--base-url holds a login. Give it in the security scheme's variable")
    known = {
        name
        for catalogue in (catalogues if api.server_var else ())
        for servers in (catalogue.servers, *(one.servers for one in catalogue.operations))
        for server in servers
        for name in _VARIABLE.findall(server.url)
    }
    for name in api.server_var.keys() - known:
        raise ConfigError(f"--server-var: no server has {name!r}.{did_you_mean(name, known)}")


def _filled(server: Endpoint, api: ApiSettings) -> str:
    def value(found: re.Match[str]) -> str:
        name = found[1]
        text = api.server_var.get(name, server.defaults.get(name))
        if text is None:
            raise ConfigError(f"the server {server.url} needs --server-var {name}=VALUE")
        if name in api.server_var and text not in server.choices.get(name, (text,)):
            raise ConfigError(f"--server-var {name} takes {', '.join(server.choices[name])}")
        return text

    return _VARIABLE.sub(value, server.url)


def _absolute(url: str, document_url: str) -> str:
    if not is_url(url):
        url = urljoin(document_url or ("https:" if url.startswith("//") else ""), url)
    if not origin_of(url) or "@" in urlsplit(url).netloc:
        found = "no server" if url == "/" else f"only the server {public_form(url)!r}"
        raise ConfigError(f"the document names {found}. {_GIVE_ONE}")
    return url.partition("#")[0]
