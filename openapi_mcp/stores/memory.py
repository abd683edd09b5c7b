"""The store of a single process."""

from time import monotonic

from openapi_mcp.stores import StoreUnavailable

_ENTRY_OVERHEAD = 300
_SWEEP_SECONDS = 10


class MemoryStore:
    def __init__(self, size: int) -> None:
        self._room = size
        self._counts: dict[str, tuple[int, float]] = {}
        self._values: dict[str, tuple[bytes, float]] = {}
        self._next_sweep = 0.0

    async def count(self, key: str, seconds: float) -> tuple[int, float]:
        now = self._now()
        count, end = self._counts.get(key, (0, 0.0))
        if end <= now:
            count, end = 0, now + seconds
        self._counts[key] = count + 1, end
        return count + 1, end - now

    async def claim(self, key: str, value: bytes, seconds: float) -> bytes | None:
        now = self._now()
        held, end = self._values.get(key, (None, 0.0))
        if end > now:
            return held
        # Forgetting a key early could let a write run twice, so a full store takes no new one.
        if self._room <= 0:
            raise StoreUnavailable("the store is full (limits.store_size)")
        await self.put(key, value, seconds)
        return None

    async def put(self, key: str, value: bytes, seconds: float) -> None:
        self._forget(key)
        self._values[key] = value, monotonic() + seconds
        self._room -= len(value) + _ENTRY_OVERHEAD

    async def drop(self, key: str) -> None:
        self._forget(key)

    async def close(self) -> None:
        """There is no connection to close."""

    def _forget(self, key: str) -> None:
        if entry := self._values.pop(key, None):
            self._room += len(entry[0]) + _ENTRY_OVERHEAD

    def _now(self) -> float:
        """The time, after clearing out what has expired by it, now and then."""
        now = monotonic()
        if now >= self._next_sweep:
            self._next_sweep = now + _SWEEP_SECONDS
            self._counts = {key: entry for key, entry in self._counts.items() if entry[1] > now}
            for key in [key for key, (_, end) in self._values.items() if end <= now]:
                self._forget(key)
        return now
