"""The working parts of one server, put together from its settings."""

import os
import re
from collections import Counter
from functools import cached_property
from time import sleep
lazy from threading import Thread

from msgspec.structs import replace

from openapi_mcp.auth.access import Authorizer, Policy
from openapi_mcp.auth.identity import Authenticator, Identities
from openapi_mcp.catalogue import Catalogue, selected
from openapi_mcp.errors import ConfigError, OpenApiMcpError
from openapi_mcp.pipeline import Pipeline
from openapi_mcp.primitives.registry import Registry
from openapi_mcp.primitives.tool import Tool
from openapi_mcp.protocol.dispatcher import Dispatcher
from openapi_mcp.protocol.methods import About
from openapi_mcp.rules import Labels, Rules
from openapi_mcp.settings import ApiSettings, Settings
from openapi_mcp.sources import Source, no_collection, options_for
from openapi_mcp.text import cut_at_sentence, words
from openapi_mcp.upstream.addressing import require_sound
from openapi_mcp.upstream.api import Api, Link
from openapi_mcp.upstream.tool import ApiTool, require_set_arguments
lazy from openapi_mcp.log import log
lazy from openapi_mcp.search.tools import search_tools
lazy from openapi_mcp.transports.http import Endpoint
lazy from openapi_mcp.upstream.proxy import Proxy

_LONGEST_NAME = 11  # with a tool's 48 characters, under the 60 that one client allows
_LONGEST_INSTRUCTIONS = 2000
_IDLE_WORDS = ("api", "apis", "rest", "openapi", "swagger", "the", "v")


class Assembly:
    def __init__(
        self,
        settings: Settings,
        sources: list[Source],
        registry: Registry,
        authenticator: Authenticator | None,
        authorizer: Authorizer | None,
    ) -> None:
        self.settings = settings
        self.sources = sources
        self.registry = registry
        self.identities = Identities(settings, authenticator)
        self.policy = Policy(settings.access, authorizer)
        self.links = [
            Link(
                _addressed(options, source), source.client, None if options.base_url else source.app
            )
            for source, options in zip(sources, options_for(sources, settings), strict=True)
        ]
        self.apis: list[Api] = []
        self.operations: dict[str, ApiTool] = {}
        self._load(afresh=False)
        self._require_consistent()
        self.about = _about(settings, [api.catalogue for api in self.apis])
        forwarded = {name for api in self.apis for name in api.forwarded.values()}
        self.pipeline = Pipeline(self.about.name, settings, self.policy, forwarded)
        private = self.identities.required
        self.dispatcher = Dispatcher(self.about, settings, registry, self.pipeline, private)
        registry.reloads = settings.reload
        self._watching_in = 0

    @cached_property
    def endpoint(self) -> Endpoint:
        return Endpoint(self.dispatcher, self.identities)

    def reload(self) -> None:
        """Swap the tools for those of today's documents, or raise and change nothing."""
        self._load(afresh=True)

    def start(self) -> None:
        """For an ASGI server's lifespan."""
        self.require_confirmable()
        self.watch()

    def require_confirmable(self) -> None:
        if self.settings.confirm:
            tools = [*self.operations.values(), *self.registry.own_tools.values()]
            Rules(self.settings.confirm).require_matches("--confirm", [one.labels for one in tools])

    def watch(self) -> None:
        """With `reload`, follow the documents from a thread of this process."""
        if self.settings.reload and self._watching_in != os.getpid():
            self._watching_in = os.getpid()
            Thread(target=self._follow, daemon=True).start()

    def stop_watching(self) -> None:
        self._watching_in = 0

    def warm_up(self) -> None:
        """Load what the first call would have to wait for."""
        for link in self.links:
            _ = Proxy, link.sender

    async def aclose(self) -> None:
        self.stop_watching()
        await self.pipeline.close()
        for link in self.links:
            await link.close()

    def _load(self, *, afresh: bool) -> None:
        settings, pairs = self.settings, list(zip(self.sources, self.links, strict=True))
        whole = [source.catalogue(link.options, settings, afresh=afresh) for source, link in pairs]
        for link in self.links:
            require_sound(link.options, whole)
        others = [tool.labels for tool in self.registry.own_tools.values()]
        with no_collection():
            catalogues = selected(whole, settings, others)
            apis = [
                Api(one, link, settings) for one, link in zip(catalogues, self.links, strict=True)
            ]
            tools = [ApiTool(one, api) for api in apis for one in api.catalogue.operations]
        operations = {tool.name: tool for tool in tools}
        if len(operations) < len(tools):
            clash = Counter(tool.name for tool in tools).most_common(1)[0][0]
            raise ConfigError(f"two documents both have a tool {clash!r}: choose other prefixes")
        if afresh:
            if self.operations and not operations:
                raise ConfigError("it has no operations")
            labels: list[Labels] = [*others, *(tool.labels for tool in tools)]
            Rules(settings.confirm).require_matches("--confirm", labels)
        require_set_arguments([link.options for link in self.links], whole)
        self.registry.set_api_tools(self._published(operations))
        self.apis, self.operations = apis, operations

    def _published(self, operations: dict[str, ApiTool]) -> list[Tool]:
        if self.settings.mode == "tools" or not self.sources:
            return list(operations.values())
        return search_tools(operations, self.policy)

    def _require_consistent(self) -> None:
        if self.settings.files and not os.path.isdir(self.settings.files):
            raise ConfigError(f"--files {self.settings.files}: there is no such folder")
        variables: dict[str, str] = {}
        for api in self.apis:
            if self.identities.required and "authorization" in api.forwarded.values():
                raise ConfigError(
                    "--forward-header Authorization would pass on the token that callers give "
                    "this server. Take the API's from another header: X-Api-Token:Authorization"
                )
            for name, source in api.credentials.sources.items():
                variable, prefix = api.credentials.variable(name), api.catalogue.prefix
                if variables.setdefault(variable, prefix) != prefix:
                    raise ConfigError(
                        f"{variable} would serve two documents: choose other prefixes"
                    )
                if getattr(source, "exchanges", False) and not self.identities.required:
                    raise ConfigError(f"token exchange for {name} needs callers to authenticate")

    def _follow(self) -> None:
        last_problem = ""
        while self._watching_in:
            readers = [source.reader for source in self.sources if source.reader]
            far = any(reader.is_remote for reader in readers)
            sleep(self.settings.reload_seconds or (60 if far else 1))
            try:
                if self._watching_in and any(reader.has_changed() for reader in readers):
                    self.reload()
                    log.warning("reloaded: %d operations", len(self.operations))
                last_problem = ""
            except OpenApiMcpError as error:
                if last_problem != (last_problem := str(error)):
                    log.error("not reloaded, and the old version is still served: %s", error)
            except Exception:
                log.exception("not reloaded, and the old version is still served")


def _addressed(options: ApiSettings, source: Source) -> ApiSettings:
    """Without `base_url`, an app is called in process, and a client where it points."""
    own = str(source.client.base_url) if source.client else "http://localhost" * bool(source.app)
    return options if options.base_url or not own else replace(options, base_url=own)


def _about(settings: Settings, catalogues: list[Catalogue]) -> About:
    only = catalogues[0] if len(catalogues) == 1 else Catalogue(title="apis" * bool(catalogues))
    slug, title = "", re.sub(r"['\u2019]s\b", "", only.title.lower())
    for word in words(title.encode("ascii", "ignore").decode()):
        if word not in _IDLE_WORDS and (slug or not word.isdigit()):
            if slug and (word.isdigit() or len(slug) + len(word) >= _LONGEST_NAME):
                break
            slug = f"{slug}-{word}".lstrip("-")[:_LONGEST_NAME]
    return About(
        settings.name or slug or "api",
        settings.version or only.version or "1.0.0",
        settings.instructions or cut_at_sentence(only.description, _LONGEST_INSTRUCTIONS),
    )
