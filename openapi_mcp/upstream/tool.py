"""An operation as a tool. Listing one loads nothing that only calls need."""

from collections.abc import Awaitable
from functools import cached_property
from typing import Any

from openapi_mcp.catalogue import Catalogue, Operation
from openapi_mcp.errors import ConfigError, ToolError
from openapi_mcp.jsontext import dumps
from openapi_mcp.primitives.context import Context
from openapi_mcp.primitives.result import Result
from openapi_mcp.primitives.tool import Tool, checker_for, hints_for
from openapi_mcp.schemas.keywords import Schema, standalone
from openapi_mcp.settings import ApiSettings
from openapi_mcp.text import cut_at_sentence, did_you_mean
from openapi_mcp.upstream.api import Api
lazy from openapi_mcp.schemas.checking import Checker
lazy from openapi_mcp.upstream.proxy import Proxy
lazy from openapi_mcp.upstream.selecting import compiled

LONGEST_DESCRIPTION = 1024
_SELECT = {"type": "string", "description": "JMESPath over the answer, to get only a part of it."}


class ApiTool(Tool):
    def __init__(self, operation: Operation, api: Api) -> None:
        self.name = operation.name
        self.operation = operation
        self.api = api
        self.labels = operation.labels
        self.hints = hints_for(operation.effect)
        self.description = cut_at_sentence(operation.text, LONGEST_DESCRIPTION)
        self.fixed = self._fixed() if api.options.fixed else {}
        """The operator's values, by argument. The model sees none of them."""

    @cached_property
    def whole_schema(self) -> Schema:
        """What is enforced: the operation's schema as this server's options change it."""
        schema, hidden = self.operation.schema, self.hidden
        fields = schema["properties"]
        if hidden:
            fields = {name: field for name, field in fields.items() if name not in hidden}
            required = [name for name in schema.get("required", ()) if name not in hidden]
            schema = {k: v for k, v in schema.items() if k != "required"}
            schema |= {"required": required} if required else {}
        if self.operation.answers_json and not self.api.settings.output_schemas:
            fields = {**fields, "_select": _SELECT}
        return {**schema, "properties": fields}

    @cached_property
    def input_schema(self) -> Schema:  # type: ignore[override]
        return self.api.publisher.publish(self.whole_schema)

    @cached_property
    def output_schema(self) -> Schema | None:  # type: ignore[override]
        schema = self.operation.output_schema
        return schema and self.api.publisher.publish(schema)

    @cached_property
    def checker(self) -> Checker:
        operation, keep_nulls = self.operation, []
        if operation.effect != "read":
            keep_nulls += [
                n for n, wire in operation.parameters.items() if wire.location == "query"
            ]
        if operation.method == "PATCH" and operation.body:
            keep_nulls += operation.body.fields or ()
        return checker_for(standalone(self.whole_schema, self.api.definitions), keep_nulls)

    @cached_property
    def _output_checker(self) -> Checker:
        return checker_for(standalone(self.operation.output_schema or {}, self.api.definitions))

    @cached_property
    def proxy(self) -> Proxy:
        return Proxy(self)

    def validate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if self.hidden and (given := self.hidden & arguments.keys()):
            raise ToolError(f"Invalid arguments. {min(given)} is set by the server: leave it out.")
        arguments = self.checker.arguments(arguments)
        if arguments.get("_select"):
            if "_select" not in self.whole_schema["properties"]:
                raise ToolError("Invalid arguments. This tool takes no _select.")
            compiled(arguments["_select"])
        return arguments

    def run(self, arguments: dict[str, Any], context: Context) -> Awaitable[Result]:
        return self.proxy.run(arguments, context)

    @cached_property
    def hidden(self) -> set[str]:
        """The arguments that the operator fills."""
        api = self.api
        if not (api.headers or api.forwarded):
            return set(self.fixed)
        return set(self.fixed) | {
            name
            for name, wire in self.operation.parameters.items()
            if wire.location == "header" and wire.name.lower() in (*api.headers, *api.forwarded)
        }

    def field_checker(self, name: str) -> Checker:
        schema = {"type": "object", "properties": {name: self.operation.schema["properties"][name]}}
        return checker_for(standalone(schema, self.api.definitions))

    def _fixed(self) -> dict[str, Any]:
        given = self.api.options.fixed
        found: dict[str, Any] = {}
        for name, original in self.operation.original_names().items():
            if (key := name if name in given else original) in given:
                checker = self.field_checker(name)
                value = given[key] if isinstance(given[key], str) else dumps(given[key])
                found |= checker.read({name: value})
                if faults := checker.faults({name: found[name]}):
                    raise ConfigError(f"--set {key} does not suit {self.name}: {faults[0]}")
        return found


def require_set_arguments(apis: list[ApiSettings], whole: list[Catalogue]) -> None:
    if wanted := {name for api in apis for name in api.fixed}:
        named = [one.original_names() for catalogue in whole for one in catalogue.operations]
        known = {name for names in named for pair in names.items() for name in pair}
        for name in wanted - known:
            raise ConfigError(
                f"--set: no tool has an argument {name!r}.{did_you_mean(name, known)}"
            )
