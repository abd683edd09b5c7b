"""One message on each line of standard input and output."""

import os
import sys
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache
from typing import Any
lazy import asyncio
lazy import fcntl
lazy import signal

from openapi_mcp.errors import Refusal
from openapi_mcp.protocol.dispatcher import Dispatcher
from openapi_mcp.protocol.messages import refused
from openapi_mcp.transports.connection import Connection
lazy from openapi_mcp.transports.loops import BlockingSource, run_loop

_PIPE_SIZE = 1024 * 1024
_READ_SIZE = 64 * 1024
_LARGE_MESSAGE = 16 * 1024
_QUIET_SECONDS = 0.3


@cache
def claim_output() -> int:
    """Keep standard output for the protocol. Whatever else is printed goes to standard error."""
    output = os.dup(1)
    os.dup2(2, 1)
    if sys.platform == "linux":
        for descriptor in (0, output):
            with suppress(OSError):
                fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _PIPE_SIZE)
    os.set_blocking(output, True)
    return output


class _Lines:
    def __init__(self, longest: int) -> None:
        self._longest = longest
        self._begun: list[bytes] = []
        self._size = 0

    def read(self) -> list[bytes | None] | None:
        """The next whole lines, with None for one that is too long. None at the end of input."""
        if not (chunk := os.read(0, _READ_SIZE)):
            if not self._size:
                return None
            chunk = b"\n"
        *lines, rest = chunk.split(b"\n")
        found: list[bytes | None] = [one if len(one) <= self._longest else None for one in lines]
        if lines and self._size:
            fits = self._size + len(lines[0]) <= self._longest
            found[0] = b"".join([*self._begun, lines[0]]) if fits else None
            self._begun, self._size = [], 0
        self._size += len(rest)
        if rest and self._size <= self._longest:
            self._begun.append(rest)
        return found


class StdioServer:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._output = claim_output()
        self._size = dispatcher.settings.limits.request_size
        self._input = _Lines(self._size)
        self._connection = Connection(dispatcher, self._write)
        self._unread: deque[bytes | None] = deque()
        self._unwritten: list[bytes] = []
        self._loop: asyncio.AbstractEventLoop | None = None
        self._listed = False

    def run(self, warm_up: Callable[[], None], close: Callable[[], Awaitable[None]]) -> None:
        """Serve until the input ends or a signal comes, then finish the calls in flight."""
        first = None
        # A client waits for its tools, which take no event loop; importing one takes longer.
        while not first and not self._listed:
            if self._unread:
                self._listed = b"tools/list" in (self._unread[0] or b"")
                first = self._received(self._unread.popleft())
                self._flush()
            elif (lines := self._input.read()) is None:
                return
            else:
                self._unread += lines
        run_loop(self._serve(first, warm_up, close))

    async def _serve(
        self, first: Any, warm_up: Callable[[], None], close: Callable[[], Awaitable[None]]
    ) -> None:
        self._loop = loop = asyncio.get_running_loop()
        loop.call_later(_QUIET_SECONDS, warm_up)
        self._connection.open()
        if first:
            await self._connection.start(*first)
        reading = loop.create_task(self._read(loop))
        for number in (signal.SIGTERM, signal.SIGINT):
            with suppress(NotImplementedError, ValueError, RuntimeError):
                loop.add_signal_handler(number, reading.cancel)
        await asyncio.wait([reading])
        await self._connection.finish()
        self._flush()
        await close()
        if not reading.cancelled():
            reading.result()

    async def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        source = BlockingSource(self._input.read, loop)
        lines: list[bytes | None] | None = list(self._unread)
        while lines is not None:
            for line in lines:
                if work := self._received(line):
                    await self._connection.start(*work)
            lines = await source.next()

    def _received(self, line: bytes | None) -> Any:
        if line is None:
            message = f"The message is over {self._size:,} bytes (limits.request_size)."
            self._write(refused(Refusal.http(413, message)).body)
        elif line and not line.isspace():
            return self._connection.receive(line.removeprefix(b"\xef\xbb\xbf"))
        return None

    def _write(self, data: bytes) -> None:
        if self._loop and not self._unwritten:
            self._loop.call_soon(self._flush)
        self._unwritten.append(data)
        if len(data) > _LARGE_MESSAGE:  # the client can read it while the next is made
            self._flush()

    def _flush(self) -> None:
        if self._unwritten:
            data = memoryview(b"\n".join([*self._unwritten, b""]))
            self._unwritten.clear()
            with suppress(BrokenPipeError, ConnectionResetError):  # the input ends next
                while data:
                    data = data[os.write(self._output, data) :]
