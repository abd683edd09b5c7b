"""One document's API as this server reaches it: its addresses, credentials and sender."""

from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import urljoin

from openapi_mcp.catalogue import FILE, Catalogue, Endpoint, Operation, Scheme, file_schema
from openapi_mcp.errors import ConfigError
from openapi_mcp.network import origin_of, tls_context
from openapi_mcp.schemas.publishing import Publisher
from openapi_mcp.settings import ApiSettings, Login, Settings
from openapi_mcp.text import HEADER_BREAKERS, HTTP_TOKEN
from openapi_mcp.upstream.addressing import base_url
from openapi_mcp.upstream.credentials import Credentials, Source
lazy from openapi_mcp.upstream.aiohttp_sender import AiohttpSender
lazy from openapi_mcp.upstream.files import Folder
lazy from openapi_mcp.upstream.httpx_sender import AppSender, HttpxSender
lazy from openapi_mcp.upstream.messages import Sender
lazy from openapi_mcp.upstream.oauth import Grant


class Link:
    """What outlives a reload: the connections, the tokens, and the origins fixed at start."""

    def __init__(self, options: ApiSettings, client: Any = None, app: Any = None) -> None:
        self.options = options
        self.grants: dict[str, Source] = {}
        self.origins: frozenset[str] | None = None
        self._client = client
        self._app = app
        self.in_process = app is not None and client is None
        if options.ca_file or options.client_cert:
            tls_context(options.ca_file, options.client_cert, options.client_key)

    @cached_property
    def sender(self) -> Sender:
        if self._client is None and self._app is None:
            return AiohttpSender(self.options)
        return AppSender(self._app) if self._client is None else HttpxSender(self._client)

    async def close(self) -> None:
        if "sender" in vars(self):
            await self.sender.close()


class Api:
    def __init__(self, catalogue: Catalogue, link: Link, settings: Settings) -> None:
        self.catalogue = catalogue
        self.link = link
        self.options = options = link.options
        self.settings = settings
        self.headers = {name.lower(): value for name, value in options.header.items()}
        self.forwarded = dict(map(_forwarding, options.forward_header))
        """Each header that the API gets, with the caller's header that it is taken from."""
        for name, value in self.headers.items():
            if not HTTP_TOKEN.fullmatch(name) or HEADER_BREAKERS.search(value):
                raise ConfigError(f"--header {name!r} has a character that headers cannot hold")
        self.definitions = catalogue.definitions
        if settings.files:
            self.definitions = {**self.definitions, FILE: file_schema(paths=True)}
        self.publisher = Publisher(self.definitions)
        self._token_urls: list[str] = []
        self.credentials = Credentials(catalogue, options, self._grant)
        self._require_known_origins()

    @cached_property
    def folder(self) -> Folder | None:
        files = self.settings.files
        return Folder(files, self.settings.limits.file_size) if files else None

    def url_for(self, servers: tuple[Endpoint, ...]) -> str:
        return base_url(servers, self.catalogue, self.options)

    def urls(self) -> tuple[list[str], list[ConfigError]]:
        """Everywhere that calls go, and why some have nowhere to go."""
        urls, problems = [], []
        for servers in _distinct_servers(self.catalogue.operations):
            try:
                urls.append(self.url_for(servers))
            except ConfigError as problem:
                problems.append(problem)
        return list(dict.fromkeys(urls)), problems

    def _require_known_origins(self) -> None:
        origins = frozenset(map(origin_of, [*self.urls()[0], *self._token_urls]))
        if self.link.origins is None:
            self.link.origins = origins
        for origin in origins - self.link.origins:
            raise ConfigError(f"it adds the origin {origin}, which takes a restart")

    def _grant(self, name: str, scheme: Scheme, login: Login) -> Source:
        url = login.token_url or scheme.token_url or scheme.discovery_url
        with suppress(ConfigError):
            url = url and urljoin(self.url_for(()).rstrip("/") + "/", url)
        if not origin_of(url):
            raise ConfigError(f"{name} has no token URL: set auth.{name}.token_url")
        self._token_urls.append(url)
        if name not in self.link.grants:
            discover = not (login.token_url or scheme.token_url)
            link, timeout = self.link, self.settings.timeout
            link.grants[name] = Grant(login, url, discover, lambda: link.sender, timeout)
        return self.link.grants[name]


def _distinct_servers(operations: tuple[Operation, ...]) -> list[tuple[Endpoint, ...]]:
    return list(
        {repr(one.servers) if one.servers else "": one.servers for one in operations}.values()
    )


def _forwarding(text: str) -> tuple[str, str]:
    source, _, target = (part.strip().lower() for part in text.partition(":"))
    if not HTTP_TOKEN.fullmatch(source) or not HTTP_TOKEN.fullmatch(target or source):
        raise ConfigError("--forward-header takes a header's NAME, or FROM:TO")
    return target or source, source
