"""The check of routing headers against the body, so that a gateway and we read one request."""

import json
from decimal import Decimal
from typing import Any
lazy from binascii import a2b_base64

import msgspec

from openapi_mcp.errors import HEADER_MISMATCH, Refusal
from openapi_mcp.jsontext import UNREADABLE, decode, dumps, encode
from openapi_mcp.primitives.context import Headers
from openapi_mcp.protocol.messages import NATIVE, REVISION, Request
from openapi_mcp.schemas.mirroring import Mirrors
from openapi_mcp.text import clip

VERSION_HEADER = b"mcp-protocol-version"
_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
_NATIVE = NATIVE.encode()


def is_routing_header(name: bytes) -> bool:
    return name in (VERSION_HEADER, b"mcp-method", b"mcp-name") or name.startswith(b"mcp-param-")


def check_headers(request: Request, headers: Headers, mirrors: Mirrors, strict: bool) -> None:
    version, declared = headers.get(VERSION_HEADER), request.meta.get(REVISION)
    required = request.id is not None and (strict or version == _NATIVE)
    if version is None:
        if required and request.method != "initialize":
            raise _mismatch("the MCP-Protocol-Version header is missing")
    elif declared is not None and (version == _NATIVE or declared == NATIVE):
        _compare("MCP-Protocol-Version", version, declared, False)
    required = required and version == _NATIVE
    _compare("Mcp-Method", headers.get(b"mcp-method"), request.method, required)
    name = request.params.get(_NAMED_BY[request.method]) if request.method in _NAMED_BY else None
    _compare("Mcp-Name", headers.get(b"mcp-name"), name, required, may_be_encoded=True)
    for header, keys in mirrors.items():
        value = _at(request.params, ("arguments", *keys))
        _compare(header.title(), headers.get(header.encode()), value, required, may_be_encoded=True)


def check_keys(data: bytes, message: Any, mirrors: Mirrors) -> None:
    """Refuse a repeated JSON key among the mirrored fields: a gateway may read the other copy."""
    written = encode(message)
    if written == data or written == msgspec.json.format(data, indent=-1):
        return
    pairs = json.loads(data, object_pairs_hook=tuple, parse_int=str, parse_float=str)
    paths = [("method",), ("params", "name"), ("params", "uri"), ("params", "_meta", REVISION)]
    for path in [*paths, *(("params", "arguments", *keys) for keys in mirrors.values())]:
        node = pairs
        for key in path:
            found = [value for name, value in node if name == key] if type(node) is tuple else []
            if len(found) > 1:
                raise _mismatch(f"the JSON key {key!r} is repeated")
            node = found[0] if found else None


def repeated(name: bytes) -> Refusal:
    return _mismatch(f"the {name.decode('latin-1').title()} header is repeated")


def _compare(
    name: str, header: bytes | None, value: Any, required: bool, *, may_be_encoded: bool = False
) -> None:
    if header is None:
        if required and value is not None:
            raise _mismatch(f"the {name} header is missing")
        return
    try:
        text = header.strip(b" \t").decode("ascii")
        if may_be_encoded and text.startswith("=?base64?") and text.endswith("?="):
            text = a2b_base64(text[9:-2], strict_mode=True).decode()
    except ValueError:
        raise _mismatch(f"the {name} header is neither plain ASCII nor valid base64") from None
    if text != value and not _stands_for(text, value):
        raise _mismatch(f"{name} says {clip(text)!r}, and the body {clip(dumps(value))}")


def _stands_for(text: str, value: Any) -> bool:
    if type(value) is bool:
        return text == dumps(value)
    try:
        number = decode(text)
    except UNREADABLE:
        return False
    return {type(value), type(number)} <= {int, float, Decimal} and number == value


def _at(value: Any, keys: tuple[str, ...]) -> Any:
    for key in keys:
        value = value.get(key) if type(value) is dict else None
    return value


def _mismatch(problem: str) -> Refusal:
    return Refusal(HEADER_MISMATCH, f"Header mismatch: {problem}.")
