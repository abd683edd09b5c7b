"""The four tools of search mode. Their size does not depend on the API's."""

from collections.abc import Callable
from functools import cached_property
from threading import Lock
from typing import Any
lazy import asyncio

from openapi_mcp.auth.access import Policy
from openapi_mcp.errors import ToolError
from openapi_mcp.jsontext import dumps
from openapi_mcp.primitives.context import Context
from openapi_mcp.primitives.result import Result, text_block
from openapi_mcp.primitives.tool import Tool
from openapi_mcp.rules import Effect
from openapi_mcp.schemas.keywords import Definitions, Schema, alternatives, own_types
from openapi_mcp.search.shapes import Shapes
from openapi_mcp.text import clip, cut_at_sentence, did_you_mean
from openapi_mcp.upstream.tool import ApiTool
lazy from openapi_mcp.search.ranking import Ranker

type Arguments = dict[str, Any]

_DEFAULT_LIMIT = 10
_MOST_OPTIONAL = 12
_MOST_VALUES = 8
_NAME = {"type": "string", "description": "An operation's name, from search_operations."}
_QUERY = {
    "type": "string",
    "minLength": 1,
    "maxLength": 2000,
    "description": "What you want to do.",
}
_LIMIT = {"type": "integer", "minimum": 1, "maximum": 50, "default": _DEFAULT_LIMIT}
_CALL = {
    "name": {**_NAME, "x-mcp-header": "Operation"},
    "arguments": {
        "type": "object",
        "additionalProperties": True,
        "description": "The operation's arguments. Add `_select`, a JMESPath expression, to get "
        "only a part of a JSON answer.",
    },
}


def search_tools(operations: dict[str, ApiTool], policy: Policy) -> list[Tool]:
    directory = _Directory(operations, policy)
    titles = dict.fromkeys(tool.api.catalogue.title for tool in operations.values())
    subject = clip(", ".join(filter(None, titles)) or "the API", 200)
    search = (
        f"Find operations of {subject} for a task, best first. Each comes with its arguments "
        "(`?` marks an optional one), which is enough for a simple call. Start here."
    )
    describe = "An operation's whole description, its input schema, and an outline of its answer."
    read = "Call an operation whose effect is `read`. It changes nothing."
    write = "Call any operation, including those that create, change or delete."
    return [
        _Lookup("search_operations", search, {"query": _QUERY, "limit": _LIMIT}, directory.search),
        _Lookup("describe_operation", describe, {"name": _NAME}, directory.describe),
        _Relay("call_read_operation", read, "read", directory),
        _Relay("call_operation", write, "destructive", directory),
    ]


class _Lookup(Tool):
    guarded = False

    def __init__(self, name: str, about: str, fields: Schema, handler: Callable[..., Any]) -> None:
        super().__init__(name, about, _closed(fields), handler, effect="read")

    async def handle(self, arguments: Arguments, context: Context) -> Result:
        try:
            found = await self.handler(arguments, context)
        except ToolError as error:
            return Result.failure(str(error), "invalid")
        return Result([text_block(dumps(found))], found)


class _Relay(Tool):
    """Stands in front of the real operation, to which every step of the pipeline applies."""

    guarded = False

    def __init__(self, name: str, about: str, effect: Effect, directory: _Directory) -> None:
        super().__init__(name, about, _closed(_CALL), directory.named, effect=effect)

    def target(self, arguments: Arguments, context: Context) -> tuple[Tool, Arguments]:
        arguments = self.validate(arguments)
        tool = self.handler(arguments["name"], context, "call")
        if self.labels.effect == "read" and tool.labels.effect != "read":
            raise ToolError(f"{tool.name} changes something: call it with call_operation.")
        return tool, arguments.get("arguments", {})


class _Directory:
    def __init__(self, operations: dict[str, ApiTool], policy: Policy) -> None:
        self._by_name = operations
        self._tools = list(operations.values())
        self._policy = policy
        self._ranker: Ranker | None = None
        self._lock = Lock()

    def named(self, name: str, context: Context, action: str) -> ApiTool:
        """For a call the pipeline decides who may; to describe is to list."""
        tool = self._by_name.get(name)
        if tool and (action == "call" or self._shows(tool, context)):
            return tool
        known = [one.name for one in self._tools if self._shows(one, context)]
        hint = did_you_mean(name, known) or " Use search_operations."
        raise ToolError(f"There is no operation {clip(name)!r}.{hint}")

    async def search(self, arguments: Arguments, context: Context) -> Arguments:
        ranker = self._ranker or await asyncio.to_thread(self._built)
        numbers = ranker.ranked(
            arguments["query"],
            arguments.get("limit", _DEFAULT_LIMIT),
            lambda number: self._shows(self._tools[number], context),
        )
        return {"operations": [_hit(self._tools[number]) for number in numbers]}

    async def describe(self, arguments: Arguments, context: Context) -> Arguments:
        tool = self.named(arguments["name"], context, "list")
        await asyncio.to_thread(self._built)
        answer = self._shapes[tool.api.catalogue.prefix].sketch(tool.name)
        found = {
            **_heading(tool),
            "description": tool.operation.text,
            "inputSchema": tool.input_schema,
        }
        return found if answer is None else found | {"response": answer}

    def _shows(self, tool: ApiTool, context: Context) -> bool:
        return not self._policy.restricts or self._policy.allows(
            context.caller, "list", tool.labels
        )

    @cached_property
    def _shapes(self) -> dict[str, Shapes]:
        catalogues = {tool.api.catalogue.prefix: tool.api.catalogue for tool in self._tools}
        return {prefix: Shapes(one.outlines()) for prefix, one in catalogues.items()}

    def _built(self) -> Ranker:
        """The index waits for the first search, so that the server starts as fast as any."""
        with self._lock:
            if self._ranker is None:
                prefixes = [tool.api.catalogue.prefix for tool in self._tools]
                entries = [
                    (tool.operation, tool.api.definitions, self._shapes[prefix])
                    for tool, prefix in zip(self._tools, prefixes, strict=True)
                ]
                self._ranker = Ranker(entries, prefixes)
            return self._ranker


def _closed(fields: Schema) -> Schema:
    first = [next(iter(fields))]
    return {
        "type": "object",
        "properties": fields,
        "required": first,
        "additionalProperties": False,
    }


def _heading(tool: ApiTool) -> Arguments:
    one = tool.operation
    return {"name": one.name, "method": one.method, "path": one.path, "effect": one.effect}


def _hit(tool: ApiTool) -> Arguments:
    schema, definitions = tool.whole_schema, tool.api.definitions
    fields, required = schema["properties"], schema.get("required", ())
    optional = [name for name in fields if name not in required and name != "_select"]
    shown = [f"{name}: {_type(fields[name], definitions)}" for name in required]
    shown += [f"{name}?: {_type(fields[name], definitions)}" for name in optional[:_MOST_OPTIONAL]]
    if len(optional) > _MOST_OPTIONAL:
        shown.append(f"and {len(optional) - _MOST_OPTIONAL} more")
    summary = cut_at_sentence(tool.operation.text.partition("\n")[0], 160)
    return {**_heading(tool), "summary": summary, "arguments": ", ".join(shown)}


def _type(field: Schema, definitions: Definitions, depth: int = 1) -> str:
    forms: list[str] = []
    for one in alternatives(field, definitions):
        if 0 < len(one.get("enum", ())) <= _MOST_VALUES:
            forms += map(dumps, one["enum"])
        elif "items" in one and depth:
            forms.append(f"[{_type(one['items'], definitions, 0)}]")
        elif 0 < len(one.get("properties", ())) <= _MOST_VALUES and depth:
            forms.append("{" + ", ".join(one["properties"]) + "}")
        else:
            forms += sorted(own_types(one)) if "type" in one else ["any"]
    return clip("|".join(dict.fromkeys(forms)), 160)
