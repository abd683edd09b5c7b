"""JSON-RPC's envelope, and MCP's revisions."""

from typing import Any

from msgspec import Struct

from openapi_mcp.errors import INVALID_PARAMS, INVALID_REQUEST, PARSE_ERROR, Refusal
from openapi_mcp.jsontext import UNREADABLE, decode, deeper_than, encode

NATIVE = "2026-07-28"
OLDER = ("2025-11-25", "2025-06-18", "2025-03-26")
STDIO_ONLY = "2024-11-05"
ASSUMED = "2025-03-26"
"""The revision of a request that names none. It is also the only one with batches."""

REVISION = "io.modelcontextprotocol/protocolVersion"
SERVER_INFO = "io.modelcontextprotocol/serverInfo"

type RequestId = str | int
type Params = dict[str, Any]


class Request(Struct):
    id: RequestId | None
    """None for a notification."""
    method: str
    params: Params
    meta: Params
    revision: str = ""
    """Empty if neither the body nor a header names one."""

    def text(self, key: str) -> str:
        if type(value := self.params.get(key)) is not str:
            raise Refusal(INVALID_PARAMS, f"params.{key} must be a string.")
        return value

    def table(self, key: str) -> Params:
        if type(value := self.params.get(key)) is dict:
            return value
        if value is not None:
            raise Refusal(INVALID_PARAMS, f"params.{key} must be an object.")
        return {}


class Reply(Struct):
    body: bytes
    """Empty when nothing is answered."""
    status: int = 200
    refusal: Refusal | None = None


ACCEPTED = Reply(b"", 202)


def parsed(data: bytes, nesting: int) -> Any:
    try:
        message = decode(data)
        if deeper_than(nesting, data):
            raise RecursionError
    except RecursionError:
        raise Refusal(INVALID_REQUEST, f"Nested over {nesting} deep (limits.nesting).") from None
    except UNREADABLE as error:
        raise Refusal(PARSE_ERROR, f"Parse error: {error}") from error
    return message


def id_of(message: Any) -> RequestId | None:
    found = message.get("id") if type(message) is dict else None
    return found if type(found) is int or type(found) is str else None


def request_in(message: Any) -> Request | None:
    """None for a client's response, which a stateless server has no use for."""
    if type(message) is not dict or message.get("jsonrpc") != "2.0":
        raise Refusal(INVALID_REQUEST, 'A message is an object with "jsonrpc": "2.0".')
    method, params, request_id = message.get("method"), message.get("params"), id_of(message)
    if type(method) is not str:
        if method is None and ("result" in message or "error" in message):
            return None
        raise Refusal(INVALID_REQUEST, "method must be a string.")
    if request_id is None and "id" in message:
        raise Refusal(INVALID_REQUEST, "id must be a string or an integer.")
    if type(params) is not dict:
        if params is not None:
            raise Refusal(INVALID_PARAMS, "params must be an object.")
        params = {}
    request = Request(request_id, method, params, {})
    if "_meta" in params:
        request.meta = request.table("_meta")
    return request


def refused(refusal: Refusal, request_id: RequestId | None = None, revision: str = "") -> Reply:
    error: Params = {"code": refusal.code, "message": str(refusal)}
    message = {"jsonrpc": "2.0", "id": request_id, "error": error}
    if refusal.data:
        error["data"] = refusal.data
    if request_id is None and revision >= OLDER[0]:  # these leave out JSON-RPC's null
        del message["id"]
    return Reply(encode(message), refusal.status, refusal)
