"""The one kind of tool, whether an API operation or a Python function stands behind it."""

import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

lazy import jsonschema_rs

from openapi_mcp.errors import RegistrationError
from openapi_mcp.jsontext import decode, encode, thawed
from openapi_mcp.primitives.context import Context
from openapi_mcp.primitives.result import Result
from openapi_mcp.rules import Effect, Labels
from openapi_mcp.schemas.keywords import Schema, walk
from openapi_mcp.schemas.mirroring import KEYWORD, Mirrors, mirrors_of
lazy from openapi_mcp.deadlines import Deadline
lazy from openapi_mcp.log import log
lazy from openapi_mcp.primitives.handlers import invoke, result_of
lazy from openapi_mcp.schemas.checking import Checker

MAY_HAVE_HAPPENED = "It may have happened all the same: check before you try again."
MOST_TOOLS = 128
"""What the strictest client takes."""
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_HINTS = {
    "read": {"readOnlyHint": True},
    "write": {"readOnlyHint": False, "destructiveHint": False},
    "destructive": {"readOnlyHint": False, "destructiveHint": True},
}


class Tool:
    """A tool whose `handler(arguments)` is sync or async.

    `effect` tells clients whether a call changes anything. Without it the tool counts as a write
    and clients assume the worst.
    """

    guarded = True
    """Whether access rules and confirmations apply to this tool itself."""
    hints: dict[str, bool] | None = None

    def __init__(
        self,
        name: str,
        description: str,
        input_schema: Mapping[str, Any],
        handler: Callable[..., Any],
        *,
        output_schema: Mapping[str, Any] | None = None,
        effect: Effect | None = None,
        tags: Iterable[str] = (),
    ) -> None:
        self.name = name
        self.description = description
        self.input_schema: Schema = thawed(input_schema)
        self.handler = handler
        self.output_schema: Schema | None = thawed(output_schema)
        if effect is not None and effect not in _HINTS:
            raise self.unfit(f"effect must be one of {', '.join(_HINTS)}")
        self.labels = Labels(name, "tool", effect or "write", tags=tuple(tags))
        self.hints = hints_for(effect) if effect else None

    def unfit(self, problem: str) -> RegistrationError:
        function = getattr(self.handler, "__qualname__", repr(self.handler))
        return RegistrationError(f"tool {self.name!r} (function {function}): {problem}")

    def verify(self) -> None:
        """Fail now on whatever a client would refuse later."""
        if not isinstance(self.name, str) or not _NAME.fullmatch(self.name):
            raise self.unfit("a name is 1 to 64 of the characters A-Z, a-z, 0-9, _ and -")
        if not callable(self.handler):
            raise self.unfit("the handler is not callable")
        for label, schema in (("input", self.input_schema), ("output", self.output_schema)):
            if schema is None and label == "output":
                continue
            if not isinstance(schema, dict) or schema.get("type") != "object":
                raise self.unfit(f'the {label} schema must have "type": "object"')
            try:
                jsonschema_rs.validator_for(schema, offline=True)
            except (ValueError, jsonschema_rs.ReferencingError) as error:
                reason = str(error).partition("\n")[0]
                raise self.unfit(f"the {label} schema is not valid: {reason}") from error
        if sum(KEYWORD in node for node in walk(self.input_schema)) != len(self.mirrors):
            raise self.unfit(
                f"{KEYWORD} takes a header name that is used once, on a string, integer or "
                "boolean that is reached through `properties` alone"
            )

    def to_dict(self) -> dict[str, Any]:
        """The tool as `tools/list` shows it."""
        shown = {
            "name": self.name,
            "description": self.description,
            "inputSchema": self.input_schema,
        }
        if self.output_schema:
            shown["outputSchema"] = self.output_schema
        if self.hints:
            shown["annotations"] = self.hints
        return shown

    @cached_property
    def listing(self) -> bytes:
        return encode(self.to_dict())

    @cached_property
    def mirrors(self) -> Mirrors:
        return mirrors_of(self.input_schema)

    @cached_property
    def checker(self) -> Checker:
        return checker_for(self.input_schema)

    @cached_property
    def _output_checker(self) -> Checker:
        return checker_for(self.output_schema or {})

    def target(self, arguments: dict[str, Any], context: Context) -> tuple[Tool, dict[str, Any]]:
        """The tool and arguments that a call is really for. Search mode's tools stand in front."""
        return self, arguments

    def validate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return self.checker.arguments(arguments)

    def output_faults(self, result: Result) -> list[str]:
        if not self.output_schema or result.outcome != "ok":
            return []
        if result.structured is None:
            return ["It has no structured content."]
        return self._output_checker.faults(decode(encode(result.structured)))

    def run(self, arguments: dict[str, Any], context: Context) -> Awaitable[Result]:
        return self._handled_in_time(arguments, context)

    async def _handled_in_time(self, arguments: dict[str, Any], context: Context) -> Result:
        try:
            with Deadline(context.deadline) as clock:
                result = await self.handle(arguments, context)
        except TimeoutError:
            if not clock.expired:
                raise
            late = f"{self.name} did not finish in time."
            if self.labels.effect == "read":
                return Result.failure(late, "not_done")
            return Result.failure(f"{late} {MAY_HAVE_HAPPENED}", "unknown")
        if self.output_faults(result):
            log.error("tool %s returned something that its output schema refuses", self.name)
            return Result.failure(f"{self.name} ran, but its result breaks its output schema.")
        return result

    async def handle(self, arguments: dict[str, Any], context: Context) -> Result:
        value = await invoke(self.handler, context, arguments)
        return result_of(value, has_schema=bool(self.output_schema))


def hints_for(effect: Effect) -> dict[str, bool]:
    return _HINTS[effect]


def checker_for(schema: Schema, keep_nulls: Iterable[str] = ()) -> Checker:
    return Checker(schema, frozenset(keep_nulls))
