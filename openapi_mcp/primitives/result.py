"""What a tool call gives, before any revision's framing."""

from typing import Any, Literal
lazy from base64 import b64encode

from msgspec import Struct

DEEPEST_STRUCTURE = 120
"""A client loses a whole message that its parser finds too deep: 200 in pydantic, 128 in serde."""

type Block = dict[str, Any]

type Outcome = Literal["ok", "error", "unknown", "not_done", "invalid"]
"""`error` is a final failure. `unknown` may have taken effect; the last two surely did not."""


class Result(Struct):
    content: list[Block]
    structured: Any = None
    outcome: Outcome = "ok"
    status: int | None = None
    """The API's HTTP status."""
    replayed: bool = False

    @classmethod
    def failure(cls, message: str, outcome: Outcome = "error") -> Result:
        return cls([text_block(message)], None, outcome)

    def to_wire(self) -> dict[str, Any]:
        wire: dict[str, Any] = {"content": self.content, "isError": self.outcome != "ok"}
        if self.structured is not None:
            wire["structuredContent"] = self.structured
        return wire


def text_block(text: str) -> Block:
    return {"type": "text", "text": text}


def resource_contents(uri: str, data: str | bytes, media_type: str) -> Block:
    held = {"text": data} if isinstance(data, str) else {"blob": b64encode(data).decode()}
    return {"uri": uri, "mimeType": media_type, **held}


def is_block(value: Any) -> bool:
    if not isinstance(value, dict) or not isinstance(kind := value.get("type"), str):
        return False
    needs = _BLOCK_KEYS.get(kind)
    return needs is not None and needs <= value.keys() <= needs | _OPTIONAL_KEYS


_BLOCK_KEYS = {
    "text": {"type", "text"},
    "image": {"type", "data", "mimeType"},
    "audio": {"type", "data", "mimeType"},
    "resource": {"type", "resource"},
    "resource_link": {"type", "uri", "name"},
}
_OPTIONAL_KEYS = {"annotations", "_meta", "mimeType", "title", "description", "size", "icons"}
