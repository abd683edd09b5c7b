"""Who is calling, and what a handler can do towards them."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct

from openapi_mcp.errors import INVALID_PARAMS, Refusal
from openapi_mcp.jsontext import encode, thawed
from openapi_mcp.schemas.keywords import Schema
lazy from openapi_mcp.schemas.checking import Checker

type Headers = Mapping[bytes, bytes]
"""A request's HTTP headers, by lower-case name."""

CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"


class Caller(Struct, frozen=True):
    """Who made a request. Rate limits, approvals and idempotency keys belong to the name."""

    name: str
    scopes: frozenset[str] = frozenset()
    claims: Mapping[str, Any] = frozendict()


LOCAL = Caller("local")
"""A caller on this machine, where nobody authenticates: stdio, in process, or loopback."""


class InputRequired(BaseException):
    """Ends a round of a request that needs the client's input. No `except Exception` stops it."""

    def __init__(self, requests: dict[str, dict[str, Any]]) -> None:
        self.requests = requests


class Context:
    """One request. Annotate a handler's parameter with this class to be given it."""

    # Most requests need none of these, and so pay nothing for them.
    answers: Mapping[str, Any] = frozendict()
    """What the client has answered in this round and earlier ones."""
    round_id = ""
    """Unique to the signed state that this round carried, if it carried one."""
    deadline = 0.0
    follows_lists = False
    """Set by an older revision's `initialize`, on a connection that can tell of changes."""
    trace: Mapping[str, str] = frozendict()
    scope: Mapping[str, Any] | None = None
    """The ASGI scope, over HTTP."""

    def __init__(
        self,
        caller: Caller = LOCAL,
        headers: Headers | None = None,
        meta: dict[str, Any] | None = None,
        notify: Callable[[bytes], object] | None = None,
        remote: bool = False,
    ) -> None:
        self.caller = caller
        self.headers = headers
        self.meta = meta or {}
        self.notify = notify
        self.remote = remote

    @property
    def capabilities(self) -> dict[str, Any]:
        """What the client says that it can do, such as `elicitation` or `sampling`."""
        declared = self.meta.get(CAPABILITIES)
        return declared if isinstance(declared, dict) else {}

    def header(self, name: str) -> str | None:
        value = self.headers.get(name.lower().encode()) if self.headers else None
        return None if value is None else value.decode(errors="replace")

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Tell the client how far the work is, if it asked to be told."""
        if self.notify and (token := self.meta.get("progressToken")) is not None:
            given = {"progressToken": token, "progress": done, "total": total, "message": message}
            params = {key: value for key, value in given.items() if value is not None}
            self.notify(notification("notifications/progress", params))

    def ask(self, message: str, schema: Schema, *, key: str = "") -> dict[str, Any] | None:
        """The user's answer to a form, or None if they decline.

        The first time, this ends the handler and sends the question. The handler then runs again
        from its start with the answer in hand, so ask before you act.
        """
        key, schema = key or message, thawed(schema)
        params = {"mode": "form", "message": message, "requestedSchema": schema}
        question = {key: {"method": "elicitation/create", "params": params}}
        answer = self.request_input(question)[key]
        if answer.get("action") in ("decline", "cancel"):
            return None
        content = answer.get("content") or {}
        if answer.get("action") != "accept" or not isinstance(content, dict):
            raise Refusal(INVALID_PARAMS, f"inputResponses.{key} is not an elicitation result")
        if Checker(schema).faults(content):
            self.answers = {name: one for name, one in self.answers.items() if name != key}
            raise InputRequired(question)
        return content

    def request_input(self, requests: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        """The client's result for each MCP input request, all asked in one round. See `ask`."""
        if missing := {key: one for key, one in requests.items() if key not in self.answers}:
            raise InputRequired(missing)
        return {key: self.answers[key] for key in requests}


def notification(method: str, params: dict[str, Any]) -> bytes:
    return encode({"jsonrpc": "2.0", "method": method, "params": params})
