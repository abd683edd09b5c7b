"""A tool made from a typed Python function."""

from collections.abc import Callable, Iterable
from typing import Any

from pydantic import TypeAdapter

from openapi_mcp.jsontext import dumps
from openapi_mcp.primitives.context import Context
from openapi_mcp.primitives.handlers import result_of
from openapi_mcp.primitives.result import Result, text_block
from openapi_mcp.primitives.signature import NO_SCHEMA, Signature, untitled
from openapi_mcp.primitives.tool import Tool
from openapi_mcp.rules import Effect
from openapi_mcp.schemas.keywords import Schema, resolved
from openapi_mcp.schemas.publishing import Publisher

_UNSTRUCTURED = (
    *(Any, None, type(None), str, bytes, dict, list, dict[str, Any]),
    *(list[Any], list[dict], list[dict[str, Any]]),  # type: ignore[type-arg]
)
"""Return hints that promise nothing, and so may stand for content blocks."""


class FunctionTool(Tool):
    def __init__(
        self,
        function: Callable[..., Any],
        name: str | None = None,
        description: str | None = None,
        effect: Effect | None = None,
        tags: Iterable[str] = (),
    ) -> None:
        self._signature = signature = Signature(function)
        self._returns: TypeAdapter[Any] | None = None
        self._wraps = False
        super().__init__(
            signature.name if name is None else name,
            signature.description if description is None else description,
            _published(signature.schema),
            function,
            output_schema=self._output_schema(),
            effect=effect,
            tags=tags,
        )

    def validate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return self._signature.bind(super().validate(arguments))

    async def handle(self, arguments: dict[str, Any], context: Context) -> Result:
        value = await self._signature.call(arguments, context)
        if self._returns is None:
            return result_of(value)
        checked = self._returns.validate_python(value)
        data = self._returns.dump_python(checked, mode="json", by_alias=True)
        text = data if isinstance(data, str) else dumps(data)
        return Result([text_block(text)], {"result": data} if self._wraps else data)

    def _output_schema(self) -> Schema | None:
        hint = self._signature.returns
        if hint in _UNSTRUCTURED or "mcp_types" in repr(hint):
            return None
        try:
            self._returns = TypeAdapter(hint)
            schema = untitled(self._returns.json_schema(mode="serialization"))
        except NO_SCHEMA as error:
            raise self._signature.unfit(error) from error
        definitions = schema.pop("$defs", {})
        schema = resolved(schema, definitions)
        if schema.get("type") != "object":
            self._wraps = True
            schema = {"type": "object", "properties": {"result": schema}, "required": ["result"]}
        return Publisher(definitions).publish(schema)


def _published(schema: Schema) -> Schema:
    root = {key: value for key, value in schema.items() if key != "$defs"}
    return Publisher(schema.get("$defs", {})).publish(root)
