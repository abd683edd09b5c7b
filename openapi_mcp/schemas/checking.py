"""Holding values to a schema, and reading arguments the way models write them."""

import re
from collections.abc import Collection
from decimal import Decimal
from typing import Any

lazy import jsonschema_rs

from openapi_mcp.errors import ToolError
from openapi_mcp.jsontext import UNREADABLE, decode, deeper_than, encode
from openapi_mcp.schemas.explaining import Explainer
from openapi_mcp.schemas.keywords import Schema, alternatives, own_types

_WHOLE_FLOAT = re.compile(rb"\.0+[,\]}]")
_MOST_PARSED_NESTING = 100


class Checker:
    """Checks values against one schema that carries its own `$defs`."""

    def __init__(self, schema: Schema, keep_nulls: Collection[str] = ()) -> None:
        """`keep_nulls` names the arguments for which null must not be read as absent."""
        self._schema = schema
        self._definitions = schema.get("$defs", {})
        self._keep_nulls = keep_nulls
        self._views: dict[tuple[int, ...], _View] = {}
        validator = jsonschema_rs.validator_for(schema, validate_formats=False, offline=True)
        self.accepts = validator.is_valid
        self._explainer = Explainer(schema)

    def faults(self, value: dict[str, Any]) -> list[str]:
        return [] if self.accepts(value) else self._explainer.faults(value)

    def arguments(self, given: dict[str, Any]) -> dict[str, Any]:
        """The arguments as they are meant, or a ToolError that says what is wrong with them."""
        if self.accepts(given):
            text = encode(given)
            return self.read(given) if _WHOLE_FLOAT.search(text) or b"E+" in text else given
        meant = self._without_idle_nulls(self.read(given))
        if faults := self.faults(meant):
            raise ToolError("Invalid arguments. " + " ".join(faults))
        return meant

    def read(self, given: dict[str, Any]) -> dict[str, Any]:
        """JSON strings parsed where no string is admitted, and whole floats made integers."""
        meant: dict[str, Any] = self._read(given, self._view([self._schema]))
        return meant

    def _read(self, value: Any, view: _View) -> Any:
        if view.is_open:
            return value
        if type(value) is str:
            if "string" in view.types:
                return value
            value = _parsed(value)
        if type(value) is dict:
            known = view.members
            return {
                key: item
                if type(item) is int
                else self._read(item, known.get(key) or self._below(view, key))
                for key, item in value.items()
            }
        if type(value) is list:
            width = view.prefix_length
            return [self._read(v, self._below(view, min(i, width))) for i, v in enumerate(value)]
        if type(value) in (float, Decimal) and view.wants_integer and value == int(value):
            return int(value)
        return value

    def _without_idle_nulls(self, arguments: dict[str, Any]) -> dict[str, Any]:
        root, required = self._view([self._schema]), self._schema.get("required", ())
        return {
            name: value
            for name, value in arguments.items()
            if value is not None
            or name in required
            or name in self._keep_nulls
            or name not in root.fields
            or self._below(root, name).admits_null
        }

    def _view(self, schemas: list[Any]) -> _View:
        key = tuple(map(id, schemas))
        if key not in self._views:
            plain = [one for schema in schemas for one in alternatives(schema, self._definitions)]
            self._views[key] = _View(plain)
        return self._views[key]

    def _below(self, view: _View, key: str | int) -> _View:
        slot = key if type(key) is int or key in view.fields else None
        if slot not in view.members:
            kind = "array" if type(key) is int else "object"
            members = [_member(one, key) for one in view.schemas if kind in own_types(one)]
            # A branch that does not name a field has no say where another one does.
            named = [member for member in members if member is not True]
            view.members[slot] = self._view(named or [True])
        return view.members[slot]


class _View:
    """What the schemas that may apply at one place in a value admit together."""

    def __init__(self, schemas: list[Schema]) -> None:
        self.schemas = schemas
        self.types = frozenset().union(*map(own_types, schemas))
        self.is_open = schemas == [{}]
        self.wants_integer = "integer" in self.types and "number" not in self.types
        self.admits_null = any(
            "null" in own_types(one) and None in one.get("enum", [None]) for one in schemas
        )
        self.fields = {name for one in schemas for name in one.get("properties", ())}
        self.prefix_length = max((len(one.get("prefixItems", ())) for one in schemas), default=0)
        self.members: dict[str | int | None, _View] = {}


def _member(schema: Schema, key: str | int) -> Any:
    if isinstance(key, int):
        prefix = schema.get("prefixItems", ())
        return prefix[key] if key < len(prefix) else schema.get("items", True)
    other = True if "patternProperties" in schema else schema.get("additionalProperties") or True
    return schema.get("properties", {}).get(key, other)


def _parsed(text: str) -> Any:
    try:
        value = decode(text)
    except UNREADABLE:
        return text
    too_deep = deeper_than(_MOST_PARSED_NESTING, text.encode())
    return text if too_deep or type(value) is str else value
