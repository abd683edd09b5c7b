"""A Python function's hints and docstring as a schema, through pydantic."""

import inspect
import typing
from collections.abc import Callable
from typing import Annotated, Any

import docstring_parser
import pydantic
from pydantic.json_schema import GenerateJsonSchema

from openapi_mcp.errors import RegistrationError, ToolError
from openapi_mcp.primitives.context import Context
from openapi_mcp.primitives.handlers import invoke
from openapi_mcp.schemas.keywords import Schema, mapped

NO_SCHEMA = (pydantic.PydanticUserError, pydantic.PydanticUndefinedAnnotation, NameError, TypeError)


class Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.name: str = getattr(function, "__name__", "")
        docstring = docstring_parser.parse(inspect.getdoc(function) or "")
        self.description = (docstring.description or "").strip()
        self._context_names: list[str] = []
        self._names: dict[str, str] = {}
        try:
            hints = typing.get_type_hints(function, include_extras=True)
            self._model = self._arguments_model(hints)
            self.schema = untitled(self._model.model_json_schema(schema_generator=_Strict))
            self.returns = _unaliased(hints.get("return", Any))
        except NO_SCHEMA as error:
            raise self.unfit(error) from error
        for documented in docstring.params:
            if documented.description and documented.arg_name in self.schema["properties"]:
                field = self.schema["properties"][documented.arg_name]
                field.setdefault("description", documented.description)

    def unfit(self, error: Exception) -> RegistrationError:
        reason = str(error).partition("\n")[0].partition(" Set `arbitrary")[0]
        name = getattr(self.function, "__qualname__", self.name)
        return RegistrationError(f"function {name}: a type hint has no JSON Schema: {reason}")

    def bind(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Keyword arguments in the types that the hints name."""
        try:
            model = self._model.model_validate(arguments)
        except pydantic.ValidationError as error:
            faults = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}." for e in error.errors()[:5]]
            raise ToolError("Invalid arguments. " + " ".join(faults)) from error
        return {name: getattr(model, slot) for slot, name in self._names.items()}

    async def call(self, bound: dict[str, Any], context: Context) -> Any:
        given = dict.fromkeys(self._context_names, context)
        return await invoke(self.function, context, **bound, **given)

    def _arguments_model(self, hints: dict[str, Any]) -> type[pydantic.BaseModel]:
        fields: dict[str, Any] = {}
        for name, parameter in inspect.signature(self.function).parameters.items():
            hint = hints.get(name, Any)
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"{parameter} cannot be given by name")
            if _is_context(hint):
                self._context_names.append(name)
                continue
            # Slots of our own, since a model cannot have fields called `schema`, `json` or `_x`.
            slot = f"field{len(fields)}"
            self._names[slot] = name
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[slot] = (Annotated[hint, pydantic.Field(alias=name)], default)
        model: type[pydantic.BaseModel] = pydantic.create_model(
            "Arguments", __config__=pydantic.ConfigDict(extra="forbid"), **fields
        )
        return model


def _unaliased(hint: Any) -> Any:
    """What a `type` statement's name stands for."""
    return _unaliased(hint.__value__) if isinstance(hint, typing.TypeAliasType) else hint


def _is_context(hint: Any) -> bool:
    hint = _unaliased(hint)
    return hint is Context or Context in map(_unaliased, typing.get_args(hint))


class _Strict(GenerateJsonSchema):
    """Fails on a type without a schema even in a union, where pydantic would leave it out."""

    def emit_warning(self, kind: Any, detail: str) -> None:
        if kind == "skipped-choice":
            raise TypeError(detail)


def untitled(schema: Schema) -> Schema:
    """Without pydantic's titles, which repeat the names."""
    bare = mapped(schema, untitled)
    bare.pop("title", None)
    return bare
