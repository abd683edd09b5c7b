"""Idempotency keys: the same caller, key and arguments get the first result again."""

import os
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from time import monotonic
from typing import Any
lazy import asyncio

import msgspec

from openapi_mcp.errors import Refusal
from openapi_mcp.jsontext import canonical, encode
from openapi_mcp.primitives.context import Context
from openapi_mcp.primitives.result import Outcome, Result
from openapi_mcp.primitives.tool import MAY_HAVE_HAPPENED, Tool
from openapi_mcp.settings import Settings
from openapi_mcp.stores import StoreUnavailable
from openapi_mcp.stores.opening import NEEDS_STORE, SharedState, digest

META_KEY = "openapi-mcp/idempotencyKey"
_LONGEST_KEY = 255
_POLL_SECONDS = 0.02


class _Record(msgspec.Struct):
    call: str
    claim: str = ""
    """Set while the first call is running."""
    content: list[Any] = []
    structured: msgspec.Raw = msgspec.Raw(b"null")
    outcome: Outcome = "unknown"
    status: int | None = None

    def result(self) -> Result:
        structured = None if self.structured == msgspec.Raw(b"null") else self.structured
        return Result(self.content, structured, self.outcome, self.status, replayed=True)


def key_of(context: Context) -> str | None:
    """From the header, or from `_meta` where there are no headers."""
    if context.headers and b"idempotency-key" in context.headers:
        return context.header("idempotency-key")
    return str(context.meta[META_KEY]) if META_KEY in context.meta else None


class Idempotency:
    def __init__(self, settings: Settings, state: SharedState, forwarded: Collection[str]) -> None:
        self._limits = settings.limits
        self._state = state
        self._forwarded = forwarded

    async def once(
        self,
        key: str,
        tool: Tool,
        arguments: dict[str, Any],
        context: Context,
        run: Callable[[], Awaitable[Result]],
    ) -> Result:
        if not 0 < len(key) <= _LONGEST_KEY:
            raise Refusal.http(400, f"An Idempotency-Key has 1 to {_LONGEST_KEY} characters.")
        if not self._state.is_whole:
            raise Refusal.http(400, f"Idempotency-Key is refused: {NEEDS_STORE}.")
        owner = [context.caller.name, *map(context.header, sorted(self._forwarded)), key]
        slot = self._state.key("once", digest(encode(owner)))
        claim = _Record(digest(canonical([tool.name, arguments])), os.urandom(8).hex())
        try:
            if earlier := await self._earlier(slot, claim, context):
                return earlier
        except StoreUnavailable as error:
            if tool.labels.effect == "read":
                return await run()
            message = f"The call was not made, since its key cannot be kept: {error}."
            raise Refusal.http(503, message, retryAfter=1) from error
        result = None
        try:
            result = await run()
        finally:
            with suppress(StoreUnavailable):  # the claim then stands, and keeps a repeat out
                await self._settle(slot, claim.call, result)
        return result

    async def _earlier(self, slot: str, claim: _Record, context: Context) -> Result | None:
        """The first call's result, once it has one; None if this call is the first."""
        seconds, pause = self._limits.idempotency_seconds, _POLL_SECONDS
        while held := await self._state.store.claim(slot, encode(claim), seconds):
            record = msgspec.json.decode(held, type=_Record)
            if record.call != claim.call:
                message = "This Idempotency-Key was used with another tool or other arguments."
                raise Refusal.http(422, message)
            if not record.claim:
                return record.result()
            if monotonic() + pause >= context.deadline:
                late = f"The first call with this key has not finished. {MAY_HAVE_HAPPENED}"
                return Result.failure(late, "unknown")
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, 0.25)
        return None

    async def _settle(self, slot: str, call: str, result: Result | None) -> None:
        if result is None or result.outcome in ("not_done", "invalid"):
            return await self._state.store.drop(slot)
        structured = msgspec.Raw(encode(result.structured))
        record = _Record(call, "", result.content, structured, result.outcome, result.status)
        if len(data := encode(record)) > self._limits.idempotency_size:
            note = (
                f"This call was made before (outcome: {result.outcome}), and is not made again. "
                "Its result was too large to keep (limits.idempotency_size)."
            )
            data = encode(_Record(call, "", Result.failure(note).content, outcome="error"))
        return await self._state.store.put(slot, data, self._limits.idempotency_seconds)
