"""A rate for each caller, in windows of a minute."""

from math import ceil

from openapi_mcp.errors import Refusal
from openapi_mcp.primitives.context import Context
from openapi_mcp.settings import DEFAULT_RATE, Settings
from openapi_mcp.stores import StoreUnavailable
from openapi_mcp.stores.opening import SharedState

_WINDOW_SECONDS = 60


class RateLimit:
    def __init__(self, settings: Settings, state: SharedState) -> None:
        rate = settings.limits.rate
        self.counts_local_callers = bool(rate)
        self._rate = DEFAULT_RATE if rate is None else rate
        self._share = max(self._rate // settings.workers, 1)
        self._state = state

    async def admit(self, context: Context) -> None:
        if not self._rate or not (context.remote or self.counts_local_callers):
            return
        state = self._state
        key = state.key("rate", context.caller.name)
        try:
            count, left = await state.store.count(key, _WINDOW_SECONDS)
            allowed = self._rate if state.is_whole else self._share
        except StoreUnavailable:  # each worker holds to its share until the store is back
            count, left = await state.local.count(key, _WINDOW_SECONDS)
            allowed = self._share
        if count > allowed:
            message = f"Over {self._rate} calls a minute (limits.rate)."
            raise Refusal.http(429, message, retryAfter=max(ceil(left), 1))
