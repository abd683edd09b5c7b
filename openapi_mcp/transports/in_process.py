"""The bridge to the official SDK's message streams, for its client and the Claude Agent SDK."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from mcp import types
from mcp.shared.message import SessionMessage
from pydantic import TypeAdapter

from openapi_mcp.protocol.dispatcher import Dispatcher
from openapi_mcp.transports.connection import Connection

_MESSAGE: TypeAdapter[Any] = TypeAdapter(types.JSONRPCMessage)


class StreamServer:
    """What the Claude Agent SDK takes as an `instance`."""

    def __init__(self, dispatcher: Callable[[], Dispatcher]) -> None:
        self._dispatcher = dispatcher

    def create_initialization_options(self) -> None:
        """There is no session to set up."""

    async def run(self, read: Any, write: Any, options: Any = None, **_: Any) -> None:
        """Answer the messages of one stream on the other, until the first ends."""
        outbox: asyncio.Queue[Any] = asyncio.Queue()
        unanswered: dict[Any, Any] = {}
        connection = Connection(self._dispatcher(), outbox.put_nowait)
        connection.on_cancelled = lambda request_id: outbox.put_nowait(
            unanswered.pop(request_id, 0)
        )

        connection.open()

        async def deliver() -> None:
            while (item := await outbox.get()) is not None:
                if isinstance(item, bytes):
                    message = _MESSAGE.validate_json(item)
                    unanswered.pop(getattr(message, "id", None), None)
                    with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
                        await write.send(SessionMessage(message))
                elif item:
                    await item()

        async with read, write, asyncio.TaskGroup() as tasks:
            tasks.create_task(deliver())
            async for item in read:
                if isinstance(item, Exception):
                    continue
                if callback := getattr(item.metadata, "on_request_unanswered", None):
                    unanswered[item.message.id] = callback
                data = item.message.model_dump_json(by_alias=True, exclude_unset=True)
                if work := connection.receive(data.encode()):
                    await connection.start(*work)
            await connection.finish()
            outbox.put_nowait(None)

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[tuple[Any, Any]]:
        """A transport for `mcp.Client`."""
        to_server, from_client = anyio.create_memory_object_stream[Any](math.inf)
        to_client, from_server = anyio.create_memory_object_stream[Any](math.inf)
        serving = asyncio.create_task(self.run(from_client, to_client))
        try:
            async with to_server, from_server:
                yield from_server, to_server
        finally:
            await serving
