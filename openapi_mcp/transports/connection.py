"""A two-way channel with many requests in flight: stdio, or streams in this process."""

from collections.abc import Callable
lazy import asyncio

from openapi_mcp.primitives.context import Context, notification
from openapi_mcp.protocol.dispatcher import CANCELLED, Dispatcher
from openapi_mcp.protocol.messages import Reply, Request, RequestId


class Connection:
    def __init__(self, dispatcher: Dispatcher, write: Callable[[bytes], None]) -> None:
        self._dispatcher = dispatcher
        self._write = write
        self._most = dispatcher.settings.limits.in_flight
        self._tasks: dict[Context, tuple[asyncio.Task[None], Request | list[bytes]]] = {}
        self._waiting: asyncio.Future[None] | None = None
        self._follows_lists = False
        self._loop: asyncio.AbstractEventLoop | None = None
        self.on_cancelled: Callable[[RequestId], None] | None = None

    def receive(self, data: bytes) -> tuple[Request | list[bytes], Context] | None:
        """Answer now if that needs no waiting. Otherwise give what to `start`."""
        context = Context(notify=self._write)
        received = self._dispatcher.receive(data, context)
        if not isinstance(received, Reply):
            return received, context
        self._follows_lists |= context.follows_lists
        if received.body:
            self._write(received.body)
        return None

    def open(self) -> None:
        """Call this on the event loop, before `start`."""
        self._loop = asyncio.get_running_loop()
        self._dispatcher.registry.listeners.add(self._changed)

    async def start(self, request: Request | list[bytes], context: Context) -> None:
        """Returns once the work has begun, so a full connection stops reading: back-pressure."""
        if isinstance(request, Request) and request.method == CANCELLED and request.id is None:
            self._cancel(request.params.get("requestId"))
            return
        loop = self._loop or asyncio.get_running_loop()
        while len(self._tasks) >= self._most:
            self._waiting = loop.create_future()
            await self._waiting
        self._tasks[context] = loop.create_task(self._answer(request, context)), request

    async def finish(self) -> None:
        """End this connection's subscriptions, and wait for its calls."""
        self._dispatcher.registry.listeners.discard(self._changed)
        await asyncio.sleep(0)
        for _, request in self._tasks.values():
            if isinstance(request, Request) and request.method == "subscriptions/listen":
                self._dispatcher.methods.subscriptions.end(request)
        if self._tasks:
            await asyncio.wait([task for task, _ in self._tasks.values()])

    async def _answer(self, request: Request | list[bytes], context: Context) -> None:
        try:
            if body := (await self._dispatcher.answer(request, context)).body:
                self._write(body)
        finally:
            del self._tasks[context]
            if self._waiting and not self._waiting.done():
                self._waiting.set_result(None)

    def _changed(self, method: str, uri: str) -> None:
        if self._follows_lists and not uri and self._loop and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._write, notification(method, {}))

    def _cancel(self, request_id: object) -> None:
        for task, request in self._tasks.values():
            if isinstance(request, Request) and request.id is not None and request.id == request_id:
                # After the task's first step, or a write would be dropped without a trace.
                task.get_loop().call_soon(task.cancel)
                if self.on_cancelled:
                    self.on_cancelled(request.id)
