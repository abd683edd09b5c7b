"""The store that the settings name, and what must be refused without a shared one."""

from zlib import crc32
lazy import hashlib

from openapi_mcp.errors import ConfigError
from openapi_mcp.settings import Settings
from openapi_mcp.stores import Store
from openapi_mcp.stores.memory import MemoryStore
lazy from openapi_mcp.stores.redis import RedisStore

NEEDS_STORE = 'several workers need a shared store for this: set store = "redis://…"'


class SharedState:
    def __init__(self, name: str, settings: Settings) -> None:
        self.local = MemoryStore(settings.limits.store_size)
        self.store: Store = _redis(settings.store) if settings.store else self.local
        self.is_whole = bool(settings.store) or settings.workers == 1
        """Whether every worker sees the same store."""
        self._prefix = f"openapi-mcp:{crc32(f'{name} {settings.path}'.encode()):08x}"

    def key(self, purpose: str, name: str) -> str:
        return f"{self._prefix}:{purpose}:{name}"

    async def close(self) -> None:
        await self.store.close()


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _redis(url: str) -> Store:
    try:
        return RedisStore(url)
    except ImportError as error:
        raise ConfigError(
            "store needs the redis extra: pip install '.[redis]' in a clone"
        ) from error
