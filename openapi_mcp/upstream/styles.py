"""A value in the text that its parameter's style gives it (RFC 6570, as OpenAPI uses it)."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any
from urllib.parse import quote

from openapi_mcp.catalogue import Parameter
from openapi_mcp.jsontext import dumps
from openapi_mcp.media import kind_of

type Escape = Callable[[str], str]

_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
_is_unreserved = re.compile(r"[A-Za-z0-9._~-]*").fullmatch
_LONE_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")


def escaped(text: str) -> str:
    return text if _is_unreserved(text) else quote(text, safe="")


def _reserved_in_query(text: str) -> str:
    return quote(_LONE_PERCENT.sub("%25", text), safe="%:/?@!$'()*,;")


def _reserved_in_path(text: str) -> str:
    return quote(_LONE_PERCENT.sub("%25", text), safe="%:/@!$'()*,")


def scalar(value: Any) -> str:
    """A value that a style cannot take apart any further. What is nested is JSON."""
    if type(value) is str:
        return value
    if type(value) in (float, Decimal):
        return format(Decimal(str(value)), "f")
    return "" if value is None else dumps(value)


def in_media_type(media_type: str, value: Any) -> str:
    return dumps(value) if kind_of(media_type) == "json" else scalar(value)


def delimiter_of(wire: Parameter) -> str:
    return _DELIMITERS.get(wire.style, ",")


def path_text(wire: Parameter, value: Any) -> str:
    escape = _reserved_in_path if wire.allow_reserved else escaped
    if wire.style == "matrix":
        pairs = pairs_of(wire, value, escaped, escape)
        return "".join(f";{key}={text}" if text else f";{key}" for key, text in pairs)
    if wire.style == "label":
        return "." + _joined(wire, value, escape, "." if wire.explode else ",")
    return _joined(wire, value, escape, _separator(wire, escaped))


def header_text(wire: Parameter, value: Any) -> str:
    return _joined(wire, value, str, delimiter_of(wire))


def query_pairs(wire: Parameter, value: Any) -> list[tuple[str, str]]:
    return pairs_of(wire, value, escaped, _reserved_in_query if wire.allow_reserved else escaped)


def pairs_of(
    wire: Parameter, value: Any, escape_key: Escape = str, escape: Escape = str
) -> list[tuple[str, str]]:
    """The names and values in a query, a cookie or a form."""
    name = escape_key(wire.name)
    if wire.media_type:
        return [(name, escape(in_media_type(wire.media_type, value)))]
    if type(value) is not list and type(value) is not dict:
        return [(name, escape(scalar(value)))]
    if wire.style == "deepObject":
        return [(escape_key(key), escape(text)) for key, text in _deep(wire.name, value)]
    if not wire.explode:
        return [(name, _joined(wire, value, escape, _separator(wire, escape_key)))]
    if isinstance(value, list):
        return [(name, escape(scalar(item))) for item in value]
    return [
        (escape_key(key), escape(scalar(item)))
        for key, member in value.items()
        for item in (member if type(member) is list else [member])
    ]


def _separator(wire: Parameter, escape: Escape) -> str:
    return escape(_DELIMITERS[wire.style]) if wire.style in _DELIMITERS else ","


def _joined(wire: Parameter, value: Any, escape: Escape, separator: str) -> str:
    if wire.media_type:
        return escape(in_media_type(wire.media_type, value))
    if type(value) is list:
        return separator.join([escape(scalar(item)) for item in value])
    if type(value) is dict:
        between = "=" if wire.explode else separator
        return separator.join([escape(k) + between + escape(scalar(v)) for k, v in value.items()])
    return escape(scalar(value))


def _deep(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """Brackets at every level. An empty value is how such APIs are told to clear a field."""
    if not isinstance(value, dict | list):
        yield name, scalar(value)
    elif not value:
        yield name, ""
    else:
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _deep(f"{name}[{key}]", member)
