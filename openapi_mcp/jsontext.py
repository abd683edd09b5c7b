"""JSON in and out with every number exact."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import msgspec

_LARGEST_EXPONENT = 4000  # 1e999999999 is short to write and slow to compute with
_EXACT_FLOATS_END = 2.0**53
_AS_SQUARE = bytes.maketrans(b"{}", b"[]")
_NOT_MARKS = bytes(range(256)).translate(None, b'{}[]"')
_SAMPLE_SIZE = 256
_NO_SPACING = re.compile(rb'(?:[^\s"]++|"(?:[^"\\]++|\\.?)*+"?)*+')
_checked = msgspec.json.Decoder(msgspec.Raw).decode


def number(text: str) -> float | Decimal:
    """A float where one holds the number exactly, and otherwise a Decimal."""
    value = float(text)
    if len(text) < 16 and (1e-300 < abs(value) < _EXACT_FLOATS_END or text == "0.0"):
        return value
    exact = Decimal(text)
    if abs(exact.adjusted()) > _LARGEST_EXPONENT:
        raise ValueError("number out of range")
    return value if abs(value) < _EXACT_FLOATS_END and Decimal(repr(value)) == exact else exact


decode = msgspec.json.Decoder(float_hook=number).decode
encode = msgspec.json.Encoder(decimal_format="number").encode
canonical = msgspec.json.Encoder(decimal_format="number", order="sorted").encode

UNREADABLE = (msgspec.DecodeError, ValueError, ArithmeticError, RecursionError)
"""What `decode` raises."""


def dumps(value: Any) -> str:
    return encode(value).decode()


def compact(data: bytes) -> bytes:
    """JSON on one line, with no number touched. Raises what `decode` raises.

    Checking takes half as long as rewriting, so a long text that begins without spacing is only
    checked: its writer is unlikely to add any later, and a stray space does no harm.
    """
    if len(data) > 16 * _SAMPLE_SIZE and _NO_SPACING.fullmatch(data, 0, _SAMPLE_SIZE):
        data = data.rstrip(b" \t\r\n")
        if b"\n" not in data and b"\r" not in data:
            _checked(data)
            return data
    return msgspec.json.format(data, indent=-1)


def thawed(value: Any) -> Any:
    """A copy in which every mapping is a dict, as decoded JSON has it. A frozendict is none."""
    if isinstance(value, Mapping):
        return {key: thawed(member) for key, member in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(thawed, value))
    return value


def deeper_than(limit: int, data: bytes) -> bool:
    """Whether valid JSON nests more than `limit` containers. Walking its value is far slower."""
    if len(data) <= 2 * limit:
        return False
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = data.translate(_AS_SQUARE, _NOT_MARKS)
    brackets = marks.translate(None, b'"')
    if len(brackets) <= 2 * limit:
        return False
    if marks.count(b'""') * 2 != len(marks) - len(brackets):  # some are inside strings
        brackets = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    # Each pass takes away the innermost level.
    return all(brackets := brackets.replace(b"[]", b"") for _ in range(limit))


def pointer_tokens(pointer: str) -> list[str]:
    """The keys that a JSON Pointer (RFC 6901) names."""
    return [token.replace("~1", "/").replace("~0", "~") for token in pointer.split("/")[1:]]
