"""What each MCP method does. Those that only list answer at once; the others give an awaitable."""

from collections.abc import Awaitable, Callable, Iterable

from msgspec import Raw, Struct

from openapi_mcp.errors import INVALID_PARAMS, RESOURCE_NOT_FOUND, Refusal
from openapi_mcp.pipeline import Pipeline
from openapi_mcp.primitives.context import Context
from openapi_mcp.primitives.registry import Registry
from openapi_mcp.primitives.result import Result
from openapi_mcp.primitives.tool import Tool
from openapi_mcp.protocol.messages import NATIVE, OLDER, STDIO_ONLY, Params, Request
from openapi_mcp.protocol.subscriptions import Subscriptions
from openapi_mcp.rules import Labels
from openapi_mcp.settings import Settings
from openapi_mcp.text import clip, did_you_mean
lazy from openapi_mcp.primitives.readable import Prompt, Resource

LISTING_TTL_MS = 300_000
type Method = Callable[[Request, Context], Params | Awaitable[Params | Result]]
type _Offered = Tool | Prompt | Resource


class About(Struct, frozen=True):
    name: str
    version: str
    instructions: str = ""


class Methods:
    def __init__(
        self,
        about: About,
        settings: Settings,
        registry: Registry,
        pipeline: Pipeline,
        private: bool,
    ) -> None:
        """`private` is whether callers authenticate."""
        self.info = {"name": about.name, "version": about.version}
        self.subscriptions = Subscriptions(registry, settings.limits)
        self._instructions = {"instructions": about.instructions} if about.instructions else {}
        self._strict = settings.strict
        self._registry = registry
        self._pipeline = pipeline
        self._policy = pipeline.policy
        scope = "private" if private or self._policy.restricts else "public"
        self._caching = {"ttlMs": LISTING_TTL_MS, "cacheScope": scope}
        shared: dict[str, Method] = {
            "server/discover": self._discover,
            "tools/list": self._list_tools,
            "tools/call": self._call_tool,
            "resources/list": self._list_resources,
            "resources/templates/list": self._list_templates,
            "resources/read": self._read_resource,
            "prompts/list": self._list_prompts,
            "prompts/get": self._get_prompt,
            "completion/complete": self._complete,
        }
        self._native = shared | {"subscriptions/listen": self._listen}
        self._older = shared | {"initialize": self._initialize, "ping": lambda *_: {}}

    def find(self, request: Request) -> Method | None:
        method = (self._native if request.revision == NATIVE else self._older).get(request.method)
        family = request.method.partition("/")[0]
        if family in ("resources", "prompts", "completion"):
            offered = self._capabilities()
            return method if family in offered or f"{family}s" in offered else None
        return method

    def revisions(self, context: Context) -> tuple[str, ...]:
        if self._strict:
            return (NATIVE,)
        return (NATIVE, *OLDER) if context.headers is not None else (NATIVE, *OLDER, STDIO_ONLY)

    def _capabilities(self, native: bool = True, connected: bool = False) -> Params:
        """Older revisions hear of changes only over a lasting connection, and only of lists."""
        registry = self._registry
        changing = {"listChanged": True} if (native or connected) and registry.can_change else {}
        offered: Params = {}
        if registry.tools or registry.reloads or not (registry.resources or registry.prompts):
            offered["tools"] = changing
        if registry.resources:
            offered["resources"] = changing | ({"subscribe": True} if native else {})
        if registry.prompts:
            offered["prompts"] = changing
        if any(
            one.completions for one in (*registry.resources.values(), *registry.prompts.values())
        ):
            offered["completions"] = {}
        return offered

    def _discover(self, request: Request, context: Context) -> Params:
        request.revision = NATIVE  # the only one that has this result
        found = {
            "supportedVersions": self.revisions(context),
            "capabilities": self._capabilities(),
        }
        return found | self._instructions | self._caching

    def _initialize(self, request: Request, context: Context) -> Params:
        asked = request.params.get("protocolVersion")
        context.follows_lists = context.headers is None and context.notify is not None
        return {
            "protocolVersion": asked if asked in self.revisions(context)[1:] else OLDER[0],
            "capabilities": self._capabilities(False, context.follows_lists),
            "serverInfo": self.info,
            **self._instructions,
        }

    def _visible[T: _Offered](self, offered: Iterable[T], context: Context) -> list[T]:
        if not self._policy.restricts:
            return list(offered)
        allows, caller = self._policy.allows, context.caller
        return [one for one in offered if not one.guarded or allows(caller, "list", one.labels)]

    def _page(self, key: str, items: object, request: Request) -> Params:
        if request.params.get("cursor"):
            raise Refusal(INVALID_PARAMS, "Every list is one page, so no cursor is valid.")
        return {key: items, **self._caching} if request.revision == NATIVE else {key: items}

    def _list_tools(self, request: Request, context: Context) -> Params:
        tools = self._visible(self._registry.tools.values(), context)
        return self._page("tools", [Raw(tool.listing) for tool in tools], request)

    def _list_resources(self, request: Request, context: Context) -> Params:
        found = self._visible(self._registry.resources.values(), context)
        return self._page(
            "resources", [one.to_dict() for one in found if not one.variables], request
        )

    def _list_templates(self, request: Request, context: Context) -> Params:
        found = self._visible(self._registry.resources.values(), context)
        templates = [one.to_dict() for one in found if one.variables]
        return self._page("resourceTemplates", templates, request)

    def _list_prompts(self, request: Request, context: Context) -> Params:
        found = self._visible(self._registry.prompts.values(), context)
        return self._page("prompts", [one.to_dict() for one in found], request)

    def _named[T: _Offered](self, kind: str, table: dict[str, T], name: str, context: Context) -> T:
        if name in table:
            return table[name]
        known = [one.labels.name for one in self._visible(table.values(), context)]
        message = f"Unknown {kind} {clip(name)!r}.{did_you_mean(name, known)}"
        self._pipeline.observers.record(context, None, "refused", None)
        raise Refusal(INVALID_PARAMS, message, status=200)

    def _call_tool(self, request: Request, context: Context) -> Awaitable[Result]:
        tool = self._named("tool", self._registry.tools, request.text("name"), context)
        return self._pipeline.call(tool, request.table("arguments"), context)

    async def _read_resource(self, request: Request, context: Context) -> Params:
        uri = request.text("uri")
        if resource := self._registry.find_resource(uri):
            read = resource.read
            labels = resource.labels_at(uri)
            if found := await self._pipeline.serve(labels, context, lambda: read(uri, context)):
                return found | resource.caching if request.revision == NATIVE else found
        code = INVALID_PARAMS if request.revision == NATIVE else RESOURCE_NOT_FOUND
        raise Refusal(code, "Resource not found.", status=200, data={"uri": uri})

    def _get_prompt(self, request: Request, context: Context) -> Awaitable[Params]:
        prompt = self._named("prompt", self._registry.prompts, request.text("name"), context)
        arguments = request.table("arguments")
        return self._pipeline.serve(prompt.labels, context, lambda: prompt.get(arguments, context))

    async def _complete(self, request: Request, context: Context) -> Params:
        reference, argument = request.table("ref"), request.table("argument")
        subject: Prompt | Resource
        if reference.get("type") == "ref/prompt":
            subject = self._named(
                "prompt", self._registry.prompts, str(reference.get("name")), context
            )
        else:
            resources = self._registry.resources
            subject = self._named("resource", resources, str(reference.get("uri")), context)
        name, typed = argument.get("name"), argument.get("value")
        others = request.table("context").get("arguments") or {}
        if type(name) is not str or type(typed) is not str or type(others) is not dict:
            raise Refusal(INVALID_PARAMS, "params.argument needs a name and a value, as strings.")
        completion = await self._pipeline.serve(
            subject.labels, context, lambda: subject.complete(name, typed, others, context)
        )
        return {"completion": completion}

    async def _listen(self, request: Request, context: Context) -> Params:
        def may_read(labels: Labels) -> bool:
            return self._policy.allows(context.caller, "call", labels)

        registry, offered = self._registry, self._capabilities()
        for kind in ("tools", "prompts", "resources") if self._policy.restricts else ():
            if not self._visible(getattr(registry, kind).values(), context):
                offered.pop(kind, None)
        agreed = self.subscriptions.agreed(request, offered, may_read)
        return await self.subscriptions.listen(request, agreed, context)
