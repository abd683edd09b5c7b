"""The seam between building requests and sending them."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from msgspec import Struct

from openapi_mcp.errors import OpenApiMcpError


class Request(Struct):
    method: str
    url: str
    """Already encoded: a sender changes nothing in it."""
    headers: dict[str, str]
    body: bytes | None = None
    repeatable: bool = False
    secrets: tuple[str, ...] = ()
    scope: Mapping[str, Any] | None = None
    """The ASGI scope of the MCP request that this one serves."""

    def add_query(self, encoded: str) -> None:
        self.url += f"{'&' if '?' in self.url else '?'}{encoded}"

    def add_cookie(self, pair: str) -> None:
        earlier = self.headers.get("cookie")
        self.headers["cookie"] = f"{earlier}; {pair}" if earlier else pair


class HeaderList(Protocol):
    """Headers whose names are looked up in any case."""

    def get(self, name: str, default: str, /) -> str: ...

    def items(self) -> Iterable[tuple[str, str]]: ...

    def getall(self, name: str, default: list[str], /) -> list[str]: ...


class SendFailure(OpenApiMcpError):
    """No whole response came. The message never holds a URL's query."""

    def __init__(self, message: str, *, sent: bool = True, passing: bool = True) -> None:
        super().__init__(message)
        self.sent = sent
        """False only if the API surely received nothing."""
        self.passing = passing
        """Whether another try may go better."""


class Response:
    """Filled in as it arrives, so that what came before a deadline is not lost."""

    status = 0
    headers: HeaderList
    ending = ""
    """Why the body is not whole, if it is not."""

    def __init__(self, limit: int) -> None:
        self.chunks: list[bytes] = []
        self._limit = self._room = limit

    def add(self, chunk: bytes) -> None:
        self._room -= len(chunk)
        if self._room < 0:
            reason = f"the answer is larger than {self._limit:,} bytes (limits.answer_size)"
            raise SendFailure(reason, passing=False)
        self.chunks.append(chunk)

    @property
    def body(self) -> bytes:
        return b"".join(self.chunks)


class Sender(Protocol):
    async def send(self, request: Request, response: Response) -> None:
        """Send once, with no redirect followed and no cookie kept, or raise SendFailure."""

    async def close(self) -> None: ...
