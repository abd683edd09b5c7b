"""Running an event loop, and feeding it from something that blocks."""

import asyncio
import sys
from collections.abc import Callable, Coroutine
from queue import SimpleQueue
from threading import Thread
from typing import Any

lazy import uvloop


def run_loop[T](main: Coroutine[Any, Any, T]) -> T:
    if sys.platform == "win32":
        return asyncio.run(main)
    return uvloop.run(main)


class BlockingSource[T]:
    """Calls `read` on a daemon thread. An executor's thread would hold up the exit."""

    def __init__(self, read: Callable[[], T | None], loop: asyncio.AbstractEventLoop) -> None:
        self._read = read
        self._loop = loop
        self._wanted: SimpleQueue[asyncio.Future[T | None]] = SimpleQueue()
        Thread(target=self._work, daemon=True).start()

    def next(self) -> asyncio.Future[T | None]:
        """What `read` gives, or None if it fails."""
        future: asyncio.Future[T | None] = self._loop.create_future()
        self._wanted.put(future)
        return future

    def _work(self) -> None:
        while True:
            future = self._wanted.get()
            try:
                value = self._read()
            except OSError:
                value = None
            if not future.cancelled():
                self._loop.call_soon_threadsafe(_settle, future, value)


def _settle[T](future: asyncio.Future[T], value: T) -> None:
    if not future.done():
        future.set_result(value)
