"""The public Server."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from functools import cached_property
from typing import Any, Literal, Self, overload

lazy import httpx

from openapi_mcp.assembly import Assembly
from openapi_mcp.auth.access import Authorizer
from openapi_mcp.auth.identity import Authenticator
from openapi_mcp.catalogue import Catalogue, kept_names
from openapi_mcp.errors import ConfigError, RegistrationError
from openapi_mcp.jsontext import decode, encode
from openapi_mcp.options import resolve
from openapi_mcp.pipeline.once import META_KEY
from openapi_mcp.primitives.context import LOCAL, Caller, Context
from openapi_mcp.primitives.registry import RESOURCE_UPDATED, Registry
from openapi_mcp.primitives.tool import Tool
from openapi_mcp.rules import Effect
from openapi_mcp.settings import Settings
from openapi_mcp.sources import Source, app_source, no_collection, sources_of
lazy from openapi_mcp.primitives.function_tool import FunctionTool
lazy from openapi_mcp.primitives.readable import Completions, Prompt, Resource
lazy from openapi_mcp.running import run
lazy from openapi_mcp.transports.asgi import App
lazy from openapi_mcp.transports.in_process import StreamServer

type Spec = str | os.PathLike[str]
type _Function = Callable[..., Any]


class Server:
    """Tools, resources and prompts, over HTTP, over stdio or in process.

    `options` are those of the command line and the config file, with `_` for `-`.
    """

    def __init__(
        self,
        name: str | None = None,
        version: str | None = None,
        instructions: str | None = None,
        tools: Iterable[Tool] = (),
        *,
        authenticator: Authenticator | None = None,
        authorizer: Authorizer | None = None,
        _sources: list[Source] | None = None,
        _defaults: Mapping[str, Any] | None = None,
        _settings: Settings | None = None,
        **options: Any,
    ) -> None:
        self._sources = _sources or []
        self._defaults = _defaults or {}
        self._options = {"name": name, "version": version, "instructions": instructions, **options}
        self._hooks = authenticator, authorizer
        self._registry = Registry()
        self._assemble(_settings or self._resolved())
        for tool in tools:
            self.add_tool(tool)

    @classmethod
    def from_openapi(
        cls,
        spec: Spec | Sequence[Spec] | Mapping[str, Any] | Any = None,
        *,
        client: httpx.AsyncClient | None = None,
        **options: Any,
    ) -> Self:
        """A server for a path, a URL, a list of those, a dict or a FastAPI app.

        With `client`, the API is called through it: with its auth, its hooks and its mocks.
        """
        if isinstance(spec, Mapping):
            sources = [Source("", spec, client)]
        elif hasattr(spec, "openapi"):
            sources = [app_source(spec, client)]
        else:
            options["spec"] = spec
            own = ("tools", "authenticator", "authorizer")
            settings = resolve({key: one for key, one in options.items() if key not in own})
            sources, options["_settings"] = sources_of(settings, client), settings
        return cls(_sources=sources, **options)

    @classmethod
    def from_catalogues(
        cls,
        catalogues: Iterable[Catalogue],
        defaults: Mapping[str, Any],
        *,
        client: httpx.AsyncClient | None = None,
        **options: Any,
    ) -> Self:
        """For generated modules. `defaults` are options that any other source of options beats."""
        sources = [Source(catalogue.prefix, catalogue, client) for catalogue in catalogues]
        return cls(_sources=sources, _defaults=defaults, **options)

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        return cls(_sources=sources_of(settings), _settings=settings)

    def configure(self, **options: Any) -> None:
        """Change options before serving. Filters given here apply to Python tools too."""
        given = {name: value for name, value in options.items() if value is not None}
        if not given:
            return
        self._options |= given
        self.assembly.stop_watching()
        self._assemble(self._resolved())
        if given.keys() & {"include", "exclude", "read_only", "config"}:
            own = self._registry.own_tools
            everything = [one.labels for one in (*own.values(), *self.assembly.operations.values())]
            for name in own.keys() - kept_names(everything, self.settings):
                self._registry.remove_tool(name)

    @property
    def settings(self) -> Settings:
        return self.assembly.settings

    @property
    def name(self) -> str:
        return self.assembly.about.name

    @property
    def version(self) -> str:
        return self.assembly.about.version

    @property
    def tools(self) -> list[Tool]:
        return list(self._registry.tools.values())

    @property
    def tool_names(self) -> list[str]:
        """The names by which an agent's list of allowed tools knows them."""
        return [f"mcp__{self.name}__{name}" for name in self._registry.tools]

    def get_tool(self, name: str) -> Tool | None:
        return self._registry.tools.get(name)

    def add_tool(self, tool: Tool) -> None:
        self._registry.add_tool(tool)

    def remove_tool(self, name: str) -> None:
        """Withdraw a Python tool."""
        self._registry.remove_tool(name)

    @overload
    def tool[F: _Function](self, function: F, /) -> F: ...

    @overload
    def tool[F: _Function](
        self,
        *,
        name: str | None = None,
        description: str | None = None,
        effect: Effect | None = None,
        tags: Iterable[str] = (),
    ) -> Callable[[F], F]: ...

    def tool(self, function: Any = None, **details: Any) -> Any:
        """Publish a function as a tool, with schemas from its type hints and docstring."""
        return _decorator(function, lambda marked: self.add_tool(FunctionTool(marked, **details)))

    def resource[F: _Function](
        self,
        uri: str,
        *,
        name: str | None = None,
        description: str | None = None,
        mime_type: str | None = None,
        ttl_ms: int = 0,
        cache_scope: Literal["private", "public"] = "private",
        tags: Iterable[str] = (),
        complete: Completions | None = None,
    ) -> Callable[[F], F]:
        """Publish a function as the resource at a URI, or at a template with `{variables}`."""
        if not isinstance(uri, str):
            raise RegistrationError('a resource needs its URI: @server.resource("scheme://…")')
        details = name, description, mime_type, ttl_ms, cache_scope, tags, complete
        decorate: Callable[[F], F] = _decorator(
            None, lambda marked: self._registry.add_resource(Resource(uri, marked, *details))
        )
        return decorate

    @overload
    def prompt[F: _Function](self, function: F, /) -> F: ...

    @overload
    def prompt[F: _Function](
        self,
        *,
        name: str | None = None,
        description: str | None = None,
        tags: Iterable[str] = (),
        complete: Completions | None = None,
    ) -> Callable[[F], F]: ...

    def prompt(self, function: Any = None, **details: Any) -> Any:
        """Publish a function as a prompt. It returns text, content blocks or messages."""
        return _decorator(function, lambda one: self._registry.add_prompt(Prompt(one, **details)))

    def resource_updated(self, uri: str) -> None:
        """Tell those who listen to this resource that it has changed."""
        self._registry.announce(RESOURCE_UPDATED, uri)

    async def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        caller: Caller = LOCAL,
        idempotency_key: str | None = None,
    ) -> dict[str, Any]:
        """The result that `tools/call` would give. A JSON-RPC error is raised as a Refusal."""
        meta = {} if idempotency_key is None else {META_KEY: idempotency_key}
        params = {"name": name, "arguments": dict(arguments or {}), "_meta": meta}
        message = {"jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": params}
        reply = await self.assembly.dispatcher.respond(encode(message), Context(caller))
        if reply.refusal:
            raise reply.refusal
        with no_collection():
            result: dict[str, Any] = decode(reply.body)["result"]
        return result

    async def handle(self, message: Any, *, caller: Caller = LOCAL) -> Any:
        """The answer to one JSON-RPC message, given as data or as text; None for a notification."""
        data = message.encode() if isinstance(message, str) else message
        data = data if isinstance(data, bytes) else encode(data)
        reply = await self.assembly.dispatcher.respond(data, Context(caller))
        return decode(reply.body) if reply.body else None

    def to_dict(self) -> dict[str, Any]:
        tools = [decode(tool.listing) for tool in self.tools]
        return {"type": "sdk", "name": self.name, "version": self.version, "tools": tools}

    def sdk_config(self) -> Any:
        """An entry for the Claude Agent SDK's `mcp_servers`."""
        return {"type": "sdk", "name": self.name, "instance": self._streams()}

    def connect(self) -> AbstractAsyncContextManager[tuple[Any, Any]]:
        """A transport for the official client: `mcp.Client(server.connect())`."""
        return self._streams().connected()

    @cached_property
    def app(self) -> App:
        """The ASGI app: run it, or mount it."""
        return App([self.assembly])

    def run(self, **options: Any) -> None:
        """Serve over HTTP, or with `stdio=True` over stdio, until told to stop."""
        self.configure(**options)
        run([self.assembly])

    def reload(self) -> None:
        """Read the documents again and swap the tools, or raise and change nothing."""
        self.assembly.reload()

    async def aclose(self) -> None:
        """Wait for writes in flight, then close connections."""
        await self.assembly.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _resolved(self) -> Settings:
        return resolve(self._options, self._defaults, [one.prefix for one in self._sources])

    def _assemble(self, settings: Settings) -> None:
        self.assembly = Assembly(settings, self._sources, self._registry, *self._hooks)
        if "app" in vars(self):
            self.app.servers = [self.assembly]
        if settings.workers == 1:  # workers start watching once they are forked
            self.assembly.watch()

    def _streams(self) -> StreamServer:
        try:
            return StreamServer(lambda: self.assembly.dispatcher)
        except ImportError as error:
            raise ConfigError(
                "this needs the sdk extra: pip install '.[sdk]' in a clone"
            ) from error


def _decorator(function: Any, register: Callable[[Any], None]) -> Any:
    """For use both as `@mark` and as `@mark(...)`. The function itself stays as it is."""
    if function is not None and not callable(function):
        raise RegistrationError(f"{function!r} is not a function; give a name as name=…")

    def decorate(marked: Any) -> Any:
        register(marked)
        return marked

    return decorate if function is None else decorate(function)
