"""Schemas in a shape that can be compared, however they were spelt."""

from collections.abc import Callable
from typing import Any

from openapi_mcp.jsontext import canonical
from openapi_mcp.schemas.keywords import (
    ANNOTATIONS,
    LIST,
    MAP,
    SUBSCHEMAS,
    Definitions,
    Schema,
    definition_name,
    own_types,
)

_MOST_FORMS = 2000
_WORDING = ANNOTATIONS - {"format"}
_UNORDERED = ("required", "enum", "type")
_DEPENDENT = (
    ("properties", "additionalProperties", "patternProperties", "unevaluatedProperties"),
    ("items", "prefixItems", "unevaluatedItems"),
    ("if", "then", "else"),
    ("contains", "minContains", "maxContains"),
)
"""Keywords whose meaning depends on the others beside them."""


class TooComplex(Exception):
    pass


class Forms:
    """A schema as exactly equivalent alternatives, each an `enum` or of one type."""

    def __init__(self, definitions: Definitions) -> None:
        self.definitions = definitions
        self._known: dict[int, tuple[Schema, list[Schema]]] = {}

    def of(self, schema: Schema) -> list[Schema]:
        if id(schema) not in self._known:
            self._known[id(schema)] = (
                schema,
                [one for form in self._opened(schema) for one in _by_type(form)],
            )
        return self._known[id(schema)][1]

    def _opened(self, schema: Schema) -> list[Schema]:
        own = {
            k: v
            for k, v in schema.items()
            if k not in ("$ref", "anyOf", "allOf") and k not in _WORDING
        }
        if "const" in own:
            value = own.pop("const")
            own["enum"] = [
                one for one in own.get("enum", [value]) if canonical(one) == canonical(value)
            ]
        factors = [self._opened(part) for part in schema.get("allOf", ())]
        if name := definition_name(schema):
            factors.append(self._opened(self.definitions[name]))
        if "anyOf" in schema:
            factors.append([form for branch in schema["anyOf"] for form in self._opened(branch)])
        forms = [own]
        for factor in factors:
            if len(forms) * len(factor) > _MOST_FORMS:
                raise TooComplex
            forms = [_both(first, second) for first in forms for second in factor]
        return forms


def sameness(old: Definitions, new: Definitions) -> Callable[[Any, Any], bool]:
    """A test of whether two schemas differ only in wording, order and the names of definitions."""
    settled: dict[tuple[int, int], tuple[bool, Any, Any]] = {}

    def same(ours: Any, theirs: Any) -> bool:
        visited: dict[tuple[int, int], tuple[bool, Any, Any]] = {}
        waiting = [(ours, theirs)]
        while waiting:
            first, second = waiting.pop()
            first, second = _target(first, old), _target(second, new)
            key = id(first), id(second)
            if key in visited or (key in settled and settled[key][0]):
                continue
            visited[key] = True, first, second
            if key in settled or (pairs := _paired(first, second)) is None:
                settled[key] = False, first, second
                return False
            waiting += pairs
        settled.update(visited)
        return True

    return same


def _target(schema: Any, definitions: Definitions) -> Any:
    for _ in range(64):
        if not isinstance(schema, dict) or schema.keys() - ANNOTATIONS != {"$ref"}:
            break
        schema = definitions[definition_name(schema)]
    return schema


def _paired(first: Any, second: Any) -> list[tuple[Any, Any]] | None:
    """The subschemas to compare next, or None if these two differ already."""
    if not isinstance(first, dict) or not isinstance(second, dict):
        return [] if first is second else None
    keywords = first.keys() - _WORDING
    if keywords != second.keys() - _WORDING:
        return None
    pairs: list[tuple[Any, Any]] = []
    for keyword in keywords:
        ours, theirs, shape = first[keyword], second[keyword], SUBSCHEMAS.get(keyword)
        if keyword == "$ref":
            pairs.append(({"$ref": ours}, {"$ref": theirs}))
        elif shape is MAP and ours.keys() == theirs.keys():
            pairs += [(ours[name], theirs[name]) for name in ours]
        elif shape is LIST and len(ours) == len(theirs):
            pairs += zip(ours, theirs, strict=True)
        elif shape and shape not in (MAP, LIST):
            pairs.append((ours, theirs))
        elif shape or _plain(keyword, ours) != _plain(keyword, theirs):
            return None
    return pairs


def _plain(keyword: str, value: Any) -> Any:
    if keyword in _UNORDERED and isinstance(value, list):
        return sorted(map(canonical, value))
    return canonical(value)


def _both(first: Schema, second: Schema) -> Schema:
    """What satisfies both. Where keywords cannot be merged, `second` stays whole under `allOf`."""
    both = first | second
    for keyword in first.keys() & second.keys():
        ours, theirs = first[keyword], second[keyword]
        if keyword in ("required", "allOf"):
            both[keyword] = [*ours, *theirs]
        elif keyword == "properties":
            shared = {n: {"allOf": [ours[n], theirs[n]]} for n in ours.keys() & theirs.keys()}
            both[keyword] = ours | theirs | shared
        elif keyword == "type":
            types = _with_integer(own_types(first)) & _with_integer(own_types(second))
            both[keyword] = sorted(types)
        elif canonical(ours) != canonical(theirs):
            return _apart(first, second)
    for group in _DEPENDENT:
        ours, theirs = first.keys() & group, second.keys() & group
        if ours and theirs and (ours | theirs) - {"properties"} and len(ours | theirs) > 1:
            return _apart(first, second)
    return both


def _apart(first: Schema, second: Schema) -> Schema:
    typed = {"type": second["type"]} if "type" in second else {}
    return typed | first | {"allOf": [*first.get("allOf", ()), second]}


def _with_integer(types: frozenset[str]) -> frozenset[str]:
    return types | {"integer"} if "number" in types else types


def _by_type(form: Schema) -> list[Schema]:
    if "enum" in form:
        return [form] if form["enum"] and own_types(form) else []
    types = own_types(form) - ({"integer"} if "number" in own_types(form) else set())
    finite: dict[str, Schema] = {"boolean": {"enum": [True, False]}, "null": {"enum": [None]}}
    return [form | {"type": kind} | finite.get(kind, {}) for kind in sorted(types)]
