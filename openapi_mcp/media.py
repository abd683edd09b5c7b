"""What a media type means for a request body or an answer."""

import re
from functools import lru_cache
from typing import Literal

type Kind = Literal["json", "form", "multipart", "lines", "events", "text", "bytes"]

_LINES = re.compile(r".*/(x-)?(nd-?json|jsonl|json-?lines|json-seq|stream\+json)|.*\+json-seq")
_JSON = re.compile(r".*[/+](x-)?json|application/x-amz-json-.*")
_TEXT = re.compile(
    r"text/.*|.*[/+](x-)?(xml|ya?ml|toml|csv|sql|graphql|javascript|jwt|sdp|markdown|sh|pem-file)"
)
_CHARSET = re.compile(r";\s*charset\s*=\s*\"?([\w.:-]+)", re.IGNORECASE)


def essence(media_type: str) -> str:
    """The type without its parameters."""
    return media_type.partition(";")[0].strip().lower()


@lru_cache(maxsize=512)
def kind_of(media_type: str) -> Kind:
    name = essence(media_type)
    if _LINES.fullmatch(name):
        return "lines"
    if _JSON.fullmatch(name):
        return "json"
    if name == "application/x-www-form-urlencoded":
        return "form"
    if name.startswith("multipart/"):
        return "multipart"
    if name == "text/event-stream":
        return "events"
    return "text" if _TEXT.fullmatch(name) else "bytes"


@lru_cache(maxsize=512)
def charset_of(media_type: str) -> str:
    found = _CHARSET.search(media_type)
    return found[1].lower() if found else "utf-8"
