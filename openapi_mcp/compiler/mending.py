"""The keywords that hold plain values: kept if sound, mended if the meaning is clear."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

lazy import jsonschema_rs

from openapi_mcp.jsontext import UNREADABLE, canonical, decode, deeper_than, dumps, encode
from openapi_mcp.schemas.keywords import ALL_TYPES, Schema, own_types, type_of

BROKEN = sentinel("BROKEN")

_DEEPEST_VALUE = 32  # a client loses the whole list of tools if its parser finds one too deep
_TYPE_SYNONYMS = {
    **{name: name for name in ALL_TYPES},
    **{"int": "integer", "long": "integer", "int32": "integer", "int64": "integer"},
    **{"float": "number", "double": "number", "decimal": "number", "bool": "boolean"},
    **{"str": "string", "date": "string", "datetime": "string", "file": "string", "none": "null"},
}
_PLAIN_PATTERN = re.compile(
    r"\^?(?:(?:[\w /:@,=-]|\\[dws./-]|\.|\[\^?(?:a-z|A-Z|a-f|A-F|0-9|1-9|\\[dw.-]|[\w.:/ ])+-?\])"
    r"(?:[*+?]|\{\d{1,3}\})?)*+\$?"
)
"""Patterns so simple that loading the validator to try them would be wasted time."""
_PATTERN_PARTS = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]")


def _number(value: Any) -> Any:
    if type(value) is str:
        value = _unquoted(value)
    return value if type(value) in (int, float) else BROKEN


def _count(value: Any) -> Any:
    value = _number(value)
    whole = value is not BROKEN and value >= 0 and value == int(value)
    return min(int(value), 2**53) if whole else BROKEN


def _positive(value: Any) -> Any:
    value = _number(value)
    return value if value is not BROKEN and value > 0 else BROKEN


def _exclusive(value: Any) -> Any:
    return value if type(value) is bool else _number(value)


def _flag(value: Any) -> Any:
    return value if type(value) is bool else {"true": True, "false": False}.get(str(value), BROKEN)


def _string(value: Any) -> Any:
    return value if type(value) is str else BROKEN


def _names(value: Any) -> Any:
    return list(dict.fromkeys(map(str, value))) if type(value) is list else BROKEN


def _names_by_name(value: Any) -> Any:
    lists = {key: _names(names) for key, names in value.items()} if type(value) is dict else None
    return BROKEN if lists is None or BROKEN in lists.values() else lists


def _types(value: Any) -> Any:
    written = value if type(value) is list else [value]
    names = list(dict.fromkeys(_TYPE_SYNONYMS.get(str(name).lower()) for name in written))
    if not names or None in names or value is None:
        return BROKEN
    return names[0] if len(names) == 1 else names


def _value(value: Any) -> Any:
    is_deep = type(value) in (list, dict) and deeper_than(_DEEPEST_VALUE, encode(value))
    return BROKEN if is_deep else value


def _values(value: Any) -> Any:
    return _value(value) if type(value) is list and value else BROKEN


def pattern(value: Any) -> Any:
    return _usable_pattern(value) if type(value) is str else BROKEN


MENDERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("minimum", "maximum"), _number),
    **dict.fromkeys(("exclusiveMinimum", "exclusiveMaximum"), _exclusive),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems"), _count),
    **dict.fromkeys(("minProperties", "maxProperties", "minContains", "maxContains"), _count),
    **dict.fromkeys(("uniqueItems", "deprecated", "readOnly", "writeOnly"), _flag),
    **dict.fromkeys(("format", "contentMediaType", "contentEncoding"), _string),
    **dict.fromkeys(("default", "const"), _value),
    "multipleOf": _positive,
    "required": _names,
    "dependentRequired": _names_by_name,
    "type": _types,
    "enum": _values,
    "pattern": pattern,
}


@lru_cache(maxsize=4096)
def _usable_pattern(written: str) -> Any:
    if _PLAIN_PATTERN.fullmatch(written):
        return written
    bare = written[1:-1] if written.startswith("/^") and written.endswith("/") else written
    for candidate in (bare, _PATTERN_PARTS.sub(_escaped, bare)):
        try:
            jsonschema_rs.Draft202012Validator({"pattern": candidate})
        except ValueError:
            continue
        return candidate
    return BROKEN


def _escaped(part: re.Match[str]) -> str:
    """Escape the hyphen beside a class, which lenient engines read as itself."""
    if part[0].startswith("["):
        return re.sub(r"(?<=\\[wds])-(?!\])|(?<![\\\[])-(?=\\[wds])", r"\\-", part[0])
    return part[0]


def settle_bounds(schema: Schema) -> None:
    """Draft 4's `exclusiveMinimum: true` in today's form."""
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if type(schema.get(flag)) is bool and schema.pop(flag) and bound in schema:
            schema[flag] = schema.pop(bound)


def settle_enum(schema: Schema) -> None:
    """Make the values agree with the type: YAML makes numbers of unquoted strings, for one."""
    values, types = schema["enum"], own_types(schema)
    if not all(type(value) is str for value in values) or "string" not in types:
        if "array" in types and not any(type(value) is list for value in values):
            del schema["enum"]  # the items' values, written one level too high
            schema["items"] = {"enum": values} | schema.get("items", {})
            settle_enum(schema["items"])
            return
        values = list({canonical(v): v for v in (_as(types, v) for v in values)}.values())
        named = {"number" if "number" in types and type(v) is int else type_of(v) for v in values}
        if None in values and "null" not in types and len(values) > 1:
            schema["type"] = [*sorted(types), "null"]
        if not named - {"null"} <= types or not named & types:
            schema.pop("type", None)
    else:
        values = list(dict.fromkeys(values))
    schema["enum"] = values


def _as(types: frozenset[str], value: Any) -> Any:
    if type(value) is float and value.is_integer() and "string" not in types:
        return int(value)
    if value is None or type_of(value) in types or (type(value) is int and "number" in types):
        return value
    if type(value) is str:
        return _unquoted(value)
    return dumps(value) if "string" in types and not isinstance(value, dict | list) else value


def _unquoted(text: str) -> Any:
    try:
        value = decode(text)
    except UNREADABLE:
        return text
    return value if type(value) in (int, float, bool) else text
