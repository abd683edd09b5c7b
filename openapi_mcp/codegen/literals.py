"""Data as Python source that ruff's formatter leaves alone at any line length from 79 up.

Text can only ever become the inside of a string literal.
"""

import re
from functools import cache, lru_cache
from typing import Any
from unicodedata import ucd_3_2_0

from msgspec import NODEFAULT, Struct, structs

from openapi_mcp.errors import DocumentError

_WIDTH = 79
_MOST_NESTING = 190  # Python's parser stops at 200 brackets
_NEEDS_A_LOOK = re.compile(r"[^ -\[\]-~]")
_SHORT_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}


class Lazy(Struct):
    """Written as a function that gives the value."""

    value: Any


def source(lead: str, value: Any) -> str:
    lines: list[str] = []
    _write(lines, 0, lead, value, "")
    return "\n".join(lines)


def _write(lines: list[str], depth: int, lead: str, value: Any, tail: str) -> None:
    if depth > _MOST_NESTING:
        raise DocumentError("a schema is nested too deeply to be written as Python")
    if isinstance(value, Lazy):
        lead, value = f"{lead}lambda: ", value.value
    indent = "    " * depth
    flat = _flat(value, _WIDTH - len(indent) - _width(lead) - len(tail))
    opener, members, closer = ("", [], "") if flat else _parts(value)
    if not members:
        lines.append(indent + lead + (flat or opener + closer or _scalar(value)) + tail)
        return
    # The comma of a one-item tuple does not tell the formatter to keep it open. A comment does.
    lone = (
        type(value) is tuple
        and len(value) == 1
        and _flat(value, 1000)
        and not _is_opened(value[0], depth + 1)
    )
    lines.append(indent + lead + opener + ("  # one item" if lone else ""))
    for member_lead, member in members:
        _write(lines, depth + 1, member_lead, member, ",")
    lines.append(indent + closer + tail)


def _is_opened(value: Any, depth: int) -> bool:
    return bool(_parts(value)[1]) and not _flat(value, _WIDTH - 4 * depth - 1)


def _flat(value: Any, room: int) -> str:
    """The value on one line, or "" if it does not fit."""
    if not isinstance(value, dict | list | tuple | Struct):
        text = "" if type(value) is str and len(value) > room else _scalar(value)
        return text if _width(text) <= room else ""
    if isinstance(value, Lazy) or (not isinstance(value, Struct) and len(value) * 3 > room):
        return ""
    opener, members, closer = _parts(value)
    closer = ",)" if type(value) is tuple and len(value) == 1 else closer
    room -= len(opener) + len(closer) - 2 * bool(members)
    texts = []
    for lead, member in members:
        if not (text := _flat(member, room - _width(lead) - 2)):
            return ""
        texts.append(lead + text)
        room -= _width(texts[-1]) + 2
    return opener + ", ".join(texts) + closer if room >= 0 else ""


def _parts(value: Any) -> tuple[str, list[tuple[str, Any]], str]:
    if isinstance(value, dict):
        return "{", [(f"{_string(key)}: ", member) for key, member in value.items()], "}"
    if isinstance(value, list | tuple):
        opener, closer = ("[", "]") if isinstance(value, list) else ("(", ")")
        return opener, [("", member) for member in value], closer
    if isinstance(value, Struct):
        given = [(name, getattr(value, name), usual) for name, usual in _defaults(type(value))]
        members = [(f"{name}=", member) for name, member, usual in given if member != usual]
        return f"static.{type(value).__name__}(", members, ")"
    return "", [], ""


@cache
def _defaults(kind: type[Struct]) -> list[tuple[str, Any]]:
    return [
        (one.name, one.default if one.default_factory is NODEFAULT else one.default_factory())
        for one in structs.fields(kind)
    ]


def _scalar(value: Any) -> str:
    if isinstance(value, str):
        return _string(value)
    if value is None or type(value) in (bool, int, float):
        return repr(value).replace("e+", "e")
    raise TypeError(f"{type(value).__name__} has no literal")


@lru_cache(maxsize=20_000)
def _string(text: str) -> str:
    quote = "'" if text.count('"') > text.count("'") else '"'
    return quote + _NEEDS_A_LOOK.sub(_character, text).replace(quote, f"\\{quote}") + quote


def _character(found: re.Match[str]) -> str:
    """What is plainly visible stays. The old Unicode table makes that the same on any Python."""
    character = found[0]
    if character in _SHORT_ESCAPES:
        return _SHORT_ESCAPES[character]
    visible = (
        ucd_3_2_0.category(character)[0] in "LNPS" and character not in "\u115f\u1160\u3164\uffa0"
    )
    return character if visible else ascii(character)[1:-1]


def _width(text: str) -> int:
    """At least the columns that the text takes."""
    return len(text) if text.isascii() else len(text.encode())
