"""What must be remembered between calls: counts and claims, each for a limited time."""

from typing import Protocol

from openapi_mcp.errors import OpenApiMcpError


class StoreUnavailable(OpenApiMcpError):
    """The store cannot be reached, or is full."""


class Store(Protocol):
    async def count(self, key: str, seconds: float) -> tuple[int, float]:
        """Count one more in a window that opens at the first; give the count and the time left."""

    async def claim(self, key: str, value: bytes, seconds: float) -> bytes | None:
        """Set the key if it is free. If it is not, give what it holds."""

    async def put(self, key: str, value: bytes, seconds: float) -> None: ...

    async def drop(self, key: str) -> None: ...

    async def close(self) -> None: ...
