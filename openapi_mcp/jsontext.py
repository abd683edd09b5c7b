"""JSON in and out with every number exact."""

from decimal import Decimal
from typing import Any

import msgspec

_LARGEST_EXPONENT = 4000  # 1e999999999 is short to write and slow to compute with
_EXACT_FLOATS_END = 2.0**53


def number(text: str) -> float | Decimal:
    """A float where one holds the number exactly, and otherwise a Decimal."""
    value = float(text)
    if len(text) < 16 and 1e-300 < abs(value) < _EXACT_FLOATS_END:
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


def deeper_than(limit: int, value: Any, source: bytes) -> bool:
    """Whether `value`, decoded from `source`, nests more than `limit` containers."""
    if len(source) <= 2 * limit or source.count(b"{") + source.count(b"[") <= limit:
        return False
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(limit):
        level = [
            member
            for node in level
            for member in (node.values() if type(node) is dict else node)
            if type(member) is dict or type(member) is list
        ]
        if not level:
            return False
    return True


def pointer_tokens(pointer: str) -> list[str]:
    """The keys that a JSON Pointer (RFC 6901) names."""
    return [token.replace("~1", "/").replace("~0", "~") for token in pointer.split("/")[1:]]
