"""An event stream or JSON Lines answer as one JSON array."""

import re
from typing import Any

import msgspec

from openapi_mcp.jsontext import UNREADABLE, encode


def stream_items(kind: str, body: bytes, *, whole: bool) -> bytes:
    """Of a stream that is not `whole`, the last, unfinished item is left out."""
    lines = re.sub(rb"\r\n?", b"\n", body.removeprefix(b"\xef\xbb\xbf"))
    if kind == "events":
        *blocks, last = lines.split(b"\n\n")
        return encode(list(filter(None, map(_event, [*blocks, last] if whole else blocks))))
    is_sequence = lines.startswith(b"\x1e")  # RFC 7464, whose items may span lines
    *items, last = lines.split(b"\x1e" if is_sequence else b"\n")
    if whole or (is_sequence and last.endswith(b"\n")):
        items.append(last)
    return encode([_value(item) for item in items if item.strip()])


def _event(block: bytes) -> dict[str, Any]:
    event: dict[str, Any] = {}
    data = []
    for line in block.split(b"\n"):
        field, _, value = line.partition(b":")
        if field == b"data":
            data.append(value.removeprefix(b" "))
        elif field in (b"event", b"id"):
            event[field.decode()] = value.removeprefix(b" ").decode(errors="replace")
    return event | {"data": _value(b"\n".join(data))} if data else event


def _value(text: bytes) -> Any:
    try:
        return msgspec.Raw(msgspec.json.format(text.decode(), indent=-1))
    except UNREADABLE:
        return text.decode(errors="replace")
