"""A response as a tool's result, judged by its own Content-Type."""

import re
from base64 import b64encode
from email.message import Message
from http.client import responses as reasons
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec

from openapi_mcp.catalogue import Operation
from openapi_mcp.jsontext import UNREADABLE, compact, decode, deeper_than, encode
from openapi_mcp.media import charset_of, essence, kind_of
from openapi_mcp.network import public_form
from openapi_mcp.primitives.result import (
    DEEPEST_STRUCTURE,
    Block,
    Result,
    resource_contents,
    text_block,
)
from openapi_mcp.upstream.files import Folder
from openapi_mcp.upstream.masking import MASK, masked
from openapi_mcp.upstream.messages import Request, Response
from openapi_mcp.upstream.paging import Pager
from openapi_mcp.upstream.streams import stream_items
lazy from openapi_mcp.upstream.budget import cut
lazy from openapi_mcp.upstream.selecting import selection

type Facts = dict[str, Any]

_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_LARGEST_BLOCK_BESIDE_FOLDER = 750_000
_FACT_HEADERS = {
    "location": "location",
    "etag": "etag",
    "retry-after": "retry_after",
    **dict.fromkeys(("x-total-count", "total-count", "x-total", "x-wp-total"), "total_count"),
}
_UNTOUCHED = (401, 408, 429, 503)
"""Statuses by which an API says that it did nothing, and may be asked again."""
_MASKED_NOTE = f"A secret in this answer is replaced with {MASK}."
_CUT_NOTE = (
    "Cut to the result budget. For more, repeat the call with `rest`, or select fewer fields."
)
_top_level = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class ResultReader:
    def __init__(
        self, operation: Operation, pager: Pager, budget: int | None, folder: Folder | None
    ) -> None:
        self._pager = pager
        self._is_read = operation.effect == "read"
        self._budget = budget if self._is_read else None
        self._folder = folder
        self._headers = [*({n: n for n in operation.answer_headers} | _FACT_HEADERS).items()]

    def result(self, request: Request, response: Response, arguments: dict[str, Any]) -> Result:
        status, headers = response.status, response.headers
        media_type = headers.get("content-type", "")
        facts: Facts = {
            key: value for name, key in self._headers if (value := headers.get(name, ""))
        }
        if facts.get("total_count", "").isdecimal():
            facts["total_count"] = int(facts["total_count"][:30])
        body = _in_utf8(response.body, media_type)
        if request.secrets and (clean := masked(body, request.secrets)) is not body:
            body, facts["masked"] = clean, _MASKED_NOTE
        data = _json_in(body, media_type, response, facts)
        if status < 300 and (self._pager.reads_body or headers.get("link", "")):
            facts |= self._pager.facts(arguments, request.url, headers, data)
        if status != 200 or not body:
            facts = {"status": status, **facts}
        if data and status < 300 and (arguments.get("_select") or self._budget):
            data = self._narrowed(data, arguments.get("_select", ""), facts)
        if deeper_than(DEEPEST_STRUCTURE, data):
            body, data = data, b""
        if data:
            result = _json_result(data, _clean(facts, request))
        else:
            result = self._other_result(body, media_type, facts, request, response)
        result.status = status
        return result if status < 300 or status == 304 else _failed(result, status)

    def _narrowed(self, data: bytes, expression: str, facts: Facts) -> bytes:
        try:
            if expression:
                chosen, problem = selection(expression, data)
                if chosen is None:
                    facts["select"] = problem
                # A write cannot be repeated with a better expression, so its answer is kept.
                data = chosen or (b"null" if self._is_read else data)
            return self._within(self._budget, data, expression, facts) if self._budget else data
        except UNREADABLE:
            facts["select"] = "The answer cannot be taken apart, so here is all of it."
            return data

    def _within(self, budget: int, data: bytes, expression: str, facts: Facts) -> bytes:
        def excess(candidate: bytes) -> int:
            return len(_wrapped(candidate, encode(facts)).decode()) - budget

        room, shown = budget - len(_CUT_NOTE) - len(encode(facts)) - 120, data
        for _ in range(4):
            if excess(shown) <= 0 or ("cut" in facts and room <= 0):
                break
            room -= excess(shown) if "cut" in facts else 0
            value, note = cut(decode(data), room, expression)
            facts["cut"] = {**note, "note": _CUT_NOTE}
            shown = encode(value)
        return shown

    def _other_result(
        self, body: bytes, media_type: str, facts: Facts, request: Request, response: Response
    ) -> Result:
        if not body:
            return _json_result(b"{}", _clean(facts, request))
        text, name = _text_in(body, media_type), _attachment_name(response)
        shown = essence(media_type) in _IMAGES and len(body) < _LARGEST_BLOCK_BESIDE_FOLDER
        if self._folder and response.status < 300 and (name or (text is None and not shown)):
            name = name or unquote(urlsplit(request.url).path)
            body = body if "masked" in facts else response.body  # in its own charset
            try:
                path = self._folder.save(name, essence(media_type), body)
            except OSError as error:
                facts["not_saved"] = error.strerror
            else:
                saved = {"path": path, "size": len(body), "type": essence(media_type)}
                return _json_result(encode(saved), _clean(facts, request))
        if text is None:
            blocks = [_binary_block(body, essence(media_type), public_form(request.url))]
            notes = [text_block(_wrapped(b"{}", _clean(facts, request)).decode())] if facts else []
            return Result(blocks + notes)
        if self._budget and len(text) > self._budget:
            shown_text = text[: max(self._budget - len(encode(facts)) - 150, 0)]
            shown_text = shown_text[: shown_text.rfind("\n") + 1] or shown_text
            note = "Cut to the result budget: ask for less."
            facts["cut"] = {"shown": len(shown_text), "of": len(text), "note": note}
            text = shown_text
        if not facts:
            return Result([text_block(text)])
        encoded = _clean(facts, request)
        whole = msgspec.Raw(_wrapped(encode(text), encoded))
        return Result([text_block(text), text_block(_wrapped(b"{}", encoded).decode())], whole)


def _in_utf8(body: bytes, media_type: str) -> bytes:
    charset = charset_of(media_type)
    if charset != "utf-8" and kind_of(media_type) != "bytes":
        try:
            return body.decode(charset).encode()
        except LookupError, ValueError:
            pass
    return body


def _json_in(body: bytes, media_type: str, response: Response, facts: Facts) -> bytes:
    """The body as compact JSON in valid UTF-8, with no number touched; empty if it is none."""
    kind = kind_of(media_type) if media_type else "json"
    try:
        if kind == "json":
            data = compact(body.removeprefix(b"\xef\xbb\xbf"))
        elif kind in ("events", "lines"):
            ending = response.ending
            facts["stream"] = f"cut short: {ending}" if ending else "complete"
            data = stream_items(kind, body, whole=not ending)
        else:
            return b""
        return data if data.isascii() or data.decode() else b""
    except UNREADABLE:
        return b""


def _text_in(body: bytes, media_type: str) -> str | None:
    if media_type and kind_of(media_type) in ("bytes", "multipart"):
        return None
    # A stray byte in declared text is spelt out, so the text can be read and nothing is lost.
    text = body.decode("utf-8-sig", "backslashreplace" if media_type else "replace")
    return None if "\0" in text or (not media_type and "\ufffd" in text) else text


def _attachment_name(response: Response) -> str:
    if not (disposition := response.headers.get("content-disposition", "")):
        return ""
    message = Message()
    message["content-disposition"] = disposition
    return message.get_filename("") if message.get_content_disposition() != "inline" else ""


def _binary_block(body: bytes, media_type: str, url: str) -> Block:
    if media_type in _IMAGES or media_type.startswith("audio/"):
        return {"type": media_type[:5], "data": b64encode(body).decode(), "mimeType": media_type}
    held = resource_contents(url, body, media_type or "application/octet-stream")
    return {"type": "resource", "resource": held}


def _clean(facts: Facts, request: Request) -> bytes:
    """The facts as JSON without secrets, or nothing if there are none."""
    if not facts:
        return b""
    try:
        data = encode(facts)
    except UnicodeEncodeError:  # a header that is not UTF-8
        data = encode({key: _legible(value) for key, value in facts.items()})
    if request.secrets and (clean := masked(data, request.secrets)) is not data:
        said = "masked" in facts
        return clean if said else b'%s,"masked":%s}' % (clean[:-1], encode(_MASKED_NOTE))
    return data


def _legible(value: Any) -> Any:
    return re.sub("[\ud800-\udfff]", "\ufffd", value) if isinstance(value, str) else value


def _wrapped(data: bytes, facts: bytes) -> bytes:
    # From the right, the search skips ahead by the underscore; from the left, by every quote.
    may_clash = data.rfind(b'_response"') >= 0
    if data[0] != ord("{") or (may_clash and "_response" in _top_level(data)):
        return b'{"result":%s%s}' % (data, b',"_response":' + facts if facts else b"")
    if not facts:
        return data
    return b'%s%s"_response":%s}' % (memoryview(data)[:-1], b"," * (len(data) > 2), facts)


def _json_result(data: bytes, facts: bytes) -> Result:
    whole = _wrapped(data, facts)
    return Result([{"type": "text", "text": whole.decode()}], msgspec.Raw(whole))


def _failed(result: Result, status: int) -> Result:
    lead = f"The API answered {status} {reasons.get(status, '')}".rstrip()
    if status < 400:
        lead += ", a redirect that is not followed, since it leaves the API's origin"
    first = result.content[0]
    if first["type"] == "text":
        first["text"] = f"{lead}: {first['text']}"
    else:
        result.content.insert(0, text_block(lead))
    result.outcome = "not_done" if status in _UNTOUCHED else "error"
    return result
