"""The store that workers and machines share: Redis 7 or Valkey."""

from collections.abc import Awaitable
from time import monotonic
from typing import Any

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import RedisError

from openapi_mcp.errors import ConfigError
from openapi_mcp.stores import StoreUnavailable
lazy from openapi_mcp.log import log

_WAIT_SECONDS = 2
_REST_SECONDS = 1
_AWAY = "the shared store cannot be reached"
_COUNT = """
local count = redis.call('INCR', KEYS[1])
if count == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end
return {count, redis.call('PTTL', KEYS[1])}
"""


class RedisStore:
    def __init__(self, url: str) -> None:
        try:
            pool = BlockingConnectionPool.from_url(
                url,
                timeout=_WAIT_SECONDS,
                socket_timeout=_WAIT_SECONDS,
                socket_connect_timeout=_WAIT_SECONDS,
                retry=Retry(NoBackoff(), 1, (RedisConnectionError,)),
            )
        except ValueError:
            raise ConfigError("store must be a redis://, rediss:// or unix:// URL") from None
        self._redis: Any = Redis.from_pool(pool)
        self._away_until = 0.0

    async def count(self, key: str, seconds: float) -> tuple[int, float]:
        if monotonic() < self._away_until:  # every call counts, and none should wait in vain
            raise StoreUnavailable(_AWAY)
        count, left = await self._ask(self._redis.eval(_COUNT, 1, key, _milliseconds(seconds)))
        return count, left / 1000

    async def claim(self, key: str, value: bytes, seconds: float) -> bytes | None:
        held: bytes | None = await self._ask(
            self._redis.set(key, value, px=_milliseconds(seconds), nx=True, get=True)
        )
        return None if held == value else held  # our own, if the command was sent twice

    async def put(self, key: str, value: bytes, seconds: float) -> None:
        await self._ask(self._redis.set(key, value, px=_milliseconds(seconds)))

    async def drop(self, key: str) -> None:
        await self._ask(self._redis.delete(key))

    async def close(self) -> None:
        await self._redis.aclose()

    async def _ask(self, command: Awaitable[Any]) -> Any:
        try:
            return await command
        except (RedisError, OSError) as error:
            if monotonic() >= self._away_until:
                log.warning("%s: %s", _AWAY, type(error).__name__)
            self._away_until = monotonic() + _REST_SECONDS
            raise StoreUnavailable(_AWAY) from error


def _milliseconds(seconds: float) -> int:
    return max(1, int(seconds * 1000))
