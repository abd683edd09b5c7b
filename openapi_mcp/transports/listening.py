"""A socket, uvicorn on it, and workers."""

import asyncio
import errno
import os
import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any
lazy import resource
lazy from multiprocessing import get_context
lazy from multiprocessing.connection import wait

import uvicorn

from openapi_mcp.errors import ConfigError
from openapi_mcp.settings import Settings
from openapi_mcp.transports.loops import run_loop
lazy from openapi_mcp.log import log

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_IDLE_SECONDS = 75
"""Longer than the proxies in front keep a connection, so that they are the ones to close it."""
_SPARE_SECONDS = 5
_LAST_REQUEST_SECONDS = 1


def bound(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=4096)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise ConfigError(f"port {port} is in use. Choose another with --port") from error
        reason = (error.strerror or "").partition(" (")[0]
        raise ConfigError(f"cannot listen on {host}:{port}: {reason}. Check --host") from error


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def serve(
    app: Any, listener: socket.socket, settings: Settings, stopping: Callable[[], None]
) -> None:
    """Until SIGTERM or SIGINT; then `stopping` is called, and the calls in flight finish."""
    config = uvicorn.Config(
        app,
        lifespan="on",
        ws="none",
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=settings.allow_anonymous or settings.jwt is not None,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=int(settings.timeout) + _SPARE_SECONDS,
        backlog=4096,
    )

    def work() -> None:
        server = _Graceful(config, stopping)
        for number in _STOP_SIGNALS:  # uvicorn raises the signal again once it has stopped
            with suppress(ValueError):
                signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        run_loop(server.serve([listener]))

    _raise_file_limit()
    if settings.workers == 1:
        work()
    else:
        _supervise(work, settings.workers, listener)


class _Graceful(uvicorn.Server):
    """Serves whoever has connected. uvicorn resets those whose request it has not yet read."""

    def __init__(self, config: uvicorn.Config, stopping: Callable[[], None]) -> None:
        super().__init__(config)
        self._stopping = stopping

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._stopping()
        queued = self._stop_listening(*sockets or ())
        for connection in queued:
            await asyncio.get_running_loop().connect_accepted_socket(self._protocol, connection)
        if queued or self.server_state.connections:
            self.config.timeout_lame_duck = _LAST_REQUEST_SECONDS
        await super().shutdown()

    def _stop_listening(self, listener: socket.socket) -> list[socket.socket]:
        """Gives the connections in the port's queue, which closing it would reset."""
        queued = []
        with listener.dup() as last, suppress(OSError):  # BlockingIOError ends the queue
            for server in self.servers:
                server.close()
            listener.close()
            last.setblocking(False)
            for _ in range(self.config.backlog):
                queued.append(last.accept()[0])
        return queued

    def _protocol(self) -> asyncio.Protocol:
        make: Callable[..., asyncio.Protocol] = self.config.http_protocol_class
        return make(self.config, self.server_state, self.lifespan.state)


def _supervise(work: Callable[[], None], count: int, listener: socket.socket) -> None:
    """Forked workers share the compiled document and the signing key. One that dies is replaced."""
    if not hasattr(os, "fork"):
        raise ConfigError("--workers needs fork, which this system lacks. Run several servers")
    workers: list[Any] = []
    stopped: list[int] = []
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda number, _: stopped.append(number))
    while not stopped:
        alive = [worker for worker in workers if worker.is_alive()]
        if len(alive) < len(workers):
            log.error("a worker died, and is replaced")
            time.sleep(0.5)
        fresh = [get_context("fork").Process(target=work) for _ in range(count - len(alive))]
        for worker in fresh:
            worker.start()
        workers = alive + fresh
        wait([worker.sentinel for worker in workers], 0.1)
    listener.close()
    for worker in workers:
        worker.terminate()
    for worker in workers:
        worker.join()


def _raise_file_limit() -> None:
    """Each call in flight holds two sockets, and 1,024 files is a usual soft limit."""
    with suppress(ImportError, ValueError, OSError):
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65536)), hard))
