"""Which keywords hold schemas, and the walks that are built on that one table."""

from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any

type Schema = dict[str, Any]
type Definitions = Mapping[str, Schema]

DEFS = "#/$defs/"
ONE, LIST, MAP = "one", "list", "map"
SUBSCHEMAS = {
    "items": ONE,
    "additionalProperties": ONE,
    "unevaluatedProperties": ONE,
    "unevaluatedItems": ONE,
    "propertyNames": ONE,
    "contains": ONE,
    "not": ONE,
    "if": ONE,
    "then": ONE,
    "else": ONE,
    "allOf": LIST,
    "anyOf": LIST,
    "oneOf": LIST,
    "prefixItems": LIST,
    "properties": MAP,
    "patternProperties": MAP,
    "dependentSchemas": MAP,
    "$defs": MAP,
}
ANNOTATIONS = frozenset(
    {"description", "default", "format", "deprecated", "readOnly", "writeOnly", "x-mcp-header"}
    | {"contentMediaType", "contentEncoding"}
)
ALL_TYPES = frozenset({"null", "boolean", "integer", "number", "string", "array", "object"})
_TYPE_NAMES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    Decimal: "number",
    str: "string",
    list: "array",
    dict: "object",
}


def type_of(value: Any) -> str:
    return _TYPE_NAMES.get(type(value), "string")


def mapped(schema: Schema, change: Callable[[Schema], Schema]) -> Schema:
    """A copy with `change` applied to each direct subschema. Boolean subschemas stay."""
    copy = schema.copy()
    for keyword, value in schema.items():
        shape = SUBSCHEMAS.get(keyword)
        if shape is None:
            continue
        if shape is MAP:
            copy[keyword] = {k: change(v) if type(v) is dict else v for k, v in value.items()}
        elif type(value) is list:
            copy[keyword] = [change(v) if type(v) is dict else v for v in value]
        elif type(value) is dict:
            copy[keyword] = change(value)
    return copy


def walk(schema: Schema) -> Iterator[Schema]:
    """The schema and every schema inside it, without following references."""
    waiting = [schema]
    while waiting:
        node = waiting.pop()
        yield node
        for keyword, value in node.items():
            if shape := SUBSCHEMAS.get(keyword):
                members = value.values() if shape is MAP else value if shape is LIST else [value]
                waiting.extend(member for member in members if type(member) is dict)


def definition_name(schema: Schema) -> str:
    """The definition that a schema refers to, or ""."""
    reference: str = schema.get("$ref", "")
    return reference[len(DEFS) :] if reference.startswith(DEFS) else ""


def reachable(schemas: list[Schema], definitions: Definitions) -> dict[str, Schema]:
    """The definitions that these schemas need, at any remove."""
    found: dict[str, Schema] = {}
    waiting = list(schemas)
    while waiting:
        for node in walk(waiting.pop()):
            if (name := definition_name(node)) in definitions and name not in found:
                found[name] = definitions[name]
                waiting.append(found[name])
    return found


def standalone(schema: Schema, definitions: Definitions) -> Schema:
    needed = reachable([schema], definitions)
    return {**schema, "$defs": needed} if needed else schema


def resolved(schema: Schema, definitions: Definitions) -> Schema:
    """A schema with the references at its top replaced by their targets."""
    seen = set()
    while (name := definition_name(schema)) in definitions and name not in seen:
        seen.add(name)
        schema = {**definitions[name], **{k: v for k, v in schema.items() if k != "$ref"}}
    return schema


def alternatives(schema: Any, definitions: Definitions) -> list[Schema]:
    """The plain schemas that a value may be meant for: references followed, unions opened.

    Together they admit at least what the schema admits.
    """
    found: list[Schema] = []
    seen: set[tuple[str, int]] = set()
    waiting: list[tuple[Any, Schema]] = [(schema, {})]
    while waiting:
        node, outer = waiting.pop()
        if type(node) is not dict:
            found += [outer] if node else []
            continue
        if (name := definition_name(node)) and (name, len(outer)) in seen:
            continue
        seen.add((name, len(outer)))
        node = resolved(node, definitions)
        branches = node.get("anyOf") or node.get("oneOf") or node.get("allOf", [])[:1]
        here = {**outer, **node} if outer else node
        if "properties" in outer and "properties" in node:
            here["properties"] = outer["properties"] | node["properties"]
        if branches:
            kept = ("type", "properties", "items", "additionalProperties")
            inherited = {key: here[key] for key in kept if key in here}
            waiting.extend((branch, inherited) for branch in reversed(branches))
        else:
            found.append(here)
    return found


def own_types(schema: Schema) -> frozenset[str]:
    """The types that a schema's `type`, `enum` or `const` admits."""
    if "type" in schema:
        named = schema["type"]
        return frozenset([named] if isinstance(named, str) else named)
    if "enum" in schema or "const" in schema:
        return frozenset(map(type_of, schema.get("enum", [schema.get("const")])))
    return ALL_TYPES


def types_of(schema: Any, definitions: Definitions) -> frozenset[str]:
    return frozenset().union(*map(own_types, alternatives(schema, definitions)))
