"""`--confirm`: the user's approval of one call with these arguments."""

import json
import os
from typing import Any

import msgspec

from openapi_mcp.errors import INVALID_PARAMS, ConfigError, Refusal, ToolError
from openapi_mcp.jsontext import encode
from openapi_mcp.primitives.context import Context
from openapi_mcp.primitives.tool import Tool
from openapi_mcp.rules import Rules
from openapi_mcp.settings import Settings
from openapi_mcp.stores import StoreUnavailable
from openapi_mcp.stores.opening import NEEDS_STORE, SharedState

_KEY = "confirm"
_FORM = {"type": "object", "properties": {}}
_LONGEST_VALUE = 4000


class Confirmations:
    def __init__(self, settings: Settings, state: SharedState) -> None:
        self.rules = Rules(settings.confirm) if settings.confirm else None
        self._state = state
        self._seconds = settings.limits.input_seconds
        if self.rules and not state.is_whole:
            raise ConfigError(f"--confirm: an approval is good for one call, and {NEEDS_STORE}")

    def obtained(self, tool: Tool, arguments: dict[str, Any], context: Context) -> bool:
        """Whether the call needs approval and has it. If it lacks it, this asks or refuses.

        The signed state binds the answer to the caller and the arguments.
        """
        if not (self.rules and tool.guarded and self.rules.match(tool.labels)):
            return False
        if not context.round_id:  # an answer counts only to a question that we asked
            context.answers = {}
        where = f" ({tool.labels.method} {tool.labels.path})" if tool.labels.path else ""
        lines = [f"{_shown(name)}: {_shown(value)}" for name, value in arguments.items()]
        message = "\n".join([f"Allow {tool.name}{where}?", *lines])
        if context.ask(message, _FORM, key=_KEY) is None:
            raise ToolError("The user did not approve this call, so it was not made.")
        return True

    async def spend(self, context: Context) -> None:
        key = self._state.key("approval", context.round_id)
        try:
            used = await self._state.store.claim(key, os.urandom(16), self._seconds)
        except StoreUnavailable as error:
            raise Refusal.http(503, f"No approval can be taken: {error}.", retryAfter=1) from error
        if used:
            raise Refusal(INVALID_PARAMS, "This approval has been used. Call afresh for another.")


def _shown(value: Any) -> str:
    """JSON in which no character is invisible, and no value crowds the others out."""
    text = msgspec.json.format(encode(value), indent=0).decode()
    more = f"… ({len(text):,} characters in all)" if len(text) > _LONGEST_VALUE else ""
    visible = (one if one.isprintable() else json.dumps(one)[1:-1] for one in text[:_LONGEST_VALUE])
    return "".join(visible) + more
