"""From the whole schema to one that clients load and that stays small.

References are inlined while the schema is small, then kept in `$defs`, then cut by depth.
"""

from collections import deque
from contextlib import suppress
from functools import partial

from openapi_mcp.jsontext import encode
from openapi_mcp.schemas.keywords import (
    ALL_TYPES,
    ANNOTATIONS,
    SUBSCHEMAS,
    Definitions,
    Schema,
    definition_name,
    mapped,
    own_types,
    resolved,
    types_of,
)
from openapi_mcp.text import cut_at_sentence

MOST_NODES = 400
MOST_BYTES = 64_000
_MOST_REFERENCE_HOPS = 32
_SMALL_DEFINITION = 160
_WHOLE = 1000
_DEPTHS = (_WHOLE, 12, 9, 7, 6, 5, 4, 3, 2, 1)
_DESCRIPTION_LIMITS = (400, 120, 40)
_NEEDS_WORK = frozenset({*SUBSCHEMAS, "$ref", "pattern"})

type _Needs = list[tuple[str, int]]
"""Definitions that a rendered schema refers to, each with the depth left at that place."""


class _TooLarge(Exception):
    pass


class Publisher:
    """Publishes the schemas of one catalogue, and shares the work on their definitions."""

    def __init__(self, definitions: Definitions) -> None:
        self._definitions = definitions
        self._inlined: dict[str, tuple[Schema, int] | None] = {}
        self._rendered: dict[tuple[str, int], tuple[Schema, _Needs, int]] = {}
        self._nodes = self._hops = 0

    def publish(self, schema: Schema) -> Schema:
        self._nodes = self._hops = 0
        with suppress(_TooLarge):
            inlined = self._inline(schema)
            if len(encode(inlined)) <= MOST_BYTES:
                return inlined
        # Each argument shows its own type and allowed values, even to a client that drops $defs.
        opened = mapped(schema, lambda argument: resolved(argument, self._definitions))
        for depth in _DEPTHS:
            with suppress(_TooLarge):
                return self._with_definitions(opened, depth)
        return self._abridged(self._render(opened, 1, []))

    def _inline(self, schema: Schema) -> Schema:
        self._nodes += 1
        if "type" in schema and _NEEDS_WORK.isdisjoint(schema):
            return schema
        if "$ref" not in schema:
            return _portable(mapped(schema, self._inline))
        target = self._inline_definition(definition_name(schema))
        if self._nodes > MOST_NODES:
            raise _TooLarge
        return target | {key: value for key, value in schema.items() if key != "$ref"}

    def _inline_definition(self, name: str) -> Schema:
        if name not in self._inlined:
            outer, self._nodes = self._nodes, 0
            self._hops += 1
            if self._hops > _MOST_REFERENCE_HOPS:
                raise _TooLarge
            self._inlined[name] = None  # stays so if it is recursive or too large
            self._inlined[name] = self._inline(self._definitions[name]), self._nodes
            self._nodes = outer
            self._hops -= 1
        if (entry := self._inlined[name]) is None:
            raise _TooLarge
        self._nodes += entry[1]
        return entry[0]

    def _with_definitions(self, schema: Schema, depth: int) -> Schema:
        needs: _Needs = []
        root = self._render(schema, depth, needs)
        size, definitions, waiting = len(encode(root)), {}, deque(needs)
        while waiting and size <= MOST_BYTES:
            name, left = waiting.popleft()
            if name not in definitions:
                definitions[name], more, added = self._render_definition(name, left)
                size += added
                waiting.extend(more)
        if size > MOST_BYTES:
            raise _TooLarge
        return {**root, "$defs": dict(sorted(definitions.items()))} if definitions else root

    def _render_definition(self, name: str, depth: int) -> tuple[Schema, _Needs, int]:
        if (name, depth) not in self._rendered:
            needs: _Needs = []
            schema = self._render(self._definitions[name], depth, needs)
            self._rendered[name, depth] = schema, needs, len(encode(schema)) + len(name) + 4
        return self._rendered[name, depth]

    def _render(self, schema: Schema, depth: int, needs: _Needs) -> Schema:
        if depth == 0:
            return self._stub(schema)
        if name := definition_name(schema):
            target = self._definitions[name]
            if _NEEDS_WORK.isdisjoint(target) and len(encode(target)) <= _SMALL_DEFINITION:
                return _portable(resolved(schema, self._definitions))
            needs.append((name, depth))
            return schema
        below = depth if depth == _WHOLE else depth - 1
        return _portable(mapped(schema, lambda member: self._render(member, below, needs)))

    def _stub(self, schema: Schema) -> Schema:
        """A schema without what lies inside it. It admits all that the whole one does."""
        whole = resolved(schema, self._definitions)
        stub = {key: value for key, value in whole.items() if key not in _NEEDS_WORK}
        if (types := types_of(whole, self._definitions)) not in (ALL_TYPES, frozenset()):
            stub["type"] = next(iter(types)) if len(types) == 1 else sorted(types)
        if "array" in types and "type" in stub:
            items = resolved(whole.get("items") or {}, self._definitions)
            scalar = _NEEDS_WORK.isdisjoint(items.keys() - {"pattern"})
            stub["items"] = self._stub(items) if scalar and "prefixItems" not in whole else {}
        return _portable(stub)

    def _abridged(self, schema: Schema) -> Schema:
        """For arguments that are too large even without their insides: shorten their words."""
        for limit in _DESCRIPTION_LIMITS:
            schema = mapped(schema, partial(_shorter, limit=limit))
            if len(encode(schema)) <= MOST_BYTES:
                break
        return schema


def _shorter(schema: Schema, limit: int) -> Schema:
    short = mapped(schema, lambda member: _shorter(member, limit))
    if "description" in short:
        short["description"] = cut_at_sentence(short["description"], limit)
    if len(short.get("enum", ())) > 4 * limit:
        short["examples"] = short.pop("enum")[:10]
    return short


def _portable(schema: Schema) -> Schema:
    """Mend, in place, what some client refuses although it is valid."""
    if "type" not in schema:
        if "properties" in schema:
            schema["type"] = "object"
        elif "items" in schema:
            schema["type"] = "array"
        elif len(types := own_types(schema)) == 1:
            (schema["type"],) = types
            if "array" in types:
                schema["items"] = {}
    if "\\p{" in schema.get("pattern", "").lower():
        del schema["pattern"]
    items = schema.get("items")
    if type(items) is dict and type(items.get("type")) is list:
        schema["items"] = _one_type_each(items)
    return schema


def _one_type_each(schema: Schema) -> Schema:
    notes = {key: value for key, value in schema.items() if key in ANNOTATIONS}
    rest = {key: value for key, value in schema.items() if key not in ANNOTATIONS}
    types = [name for name in schema["type"] if name != "null"]
    if len(types) > 1 and not _NEEDS_WORK.isdisjoint(rest):  # copies would multiply its size
        del rest["type"]
        bare: list[Schema] = [
            {"type": name} | ({"items": {}} if name == "array" else {}) for name in types
        ]
        branches = bare + [{"type": "null"}] * ("null" in schema["type"])
        return schema if "anyOf" in rest else notes | rest | {"anyOf": branches}
    branches = [rest | {"type": name} for name in types]
    return notes | {"anyOf": branches + [{"type": "null"}] * ("null" in schema["type"])}
