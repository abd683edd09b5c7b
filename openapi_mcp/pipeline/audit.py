"""The audit log: whole JSON lines, appended in one write, so that workers can share a file."""

import os
from datetime import UTC, datetime

from openapi_mcp.errors import ConfigError
from openapi_mcp.jsontext import encode
from openapi_mcp.primitives.context import Context
from openapi_mcp.rules import Labels
lazy from openapi_mcp.log import log

type Event = tuple[Context, Labels | None, str, int | None, float]
"""A call or a denial, with its outcome, status and seconds."""


class AuditLog:
    def __init__(self, target: str, server: str) -> None:
        self._target = target
        self._server = server
        try:
            self._append(b"")
        except OSError as error:
            raise ConfigError(f"cannot write the audit log {target}: {error.strerror}") from error

    def write(self, events: list[Event]) -> None:
        now, lines = datetime.now(UTC), []
        for context, labels, outcome, status, seconds in events:
            client = context.scope.get("client") if context.scope else None
            line = {
                "time": now,
                "server": self._server,
                "caller": context.caller.name or None,
                "address": client[0] if client else None,
                labels.kind if labels else "tool": labels.name if labels else None,
                "outcome": outcome,
                "status": status,
                "ms": int(seconds * 1e5) / 100,
            }
            lines.append(encode(line))
        data = b"\n".join([*lines, b""])
        try:
            self._append(data)
        except OSError as error:
            log.error("cannot write the audit log (%s): %s", error.strerror, data.decode())

    def _append(self, data: bytes) -> None:
        if self._target == "stderr":
            os.write(2, data)
            return
        # Opened each time, so that log rotation needs no signal.
        descriptor = os.open(self._target, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            os.write(descriptor, data)
        finally:
            os.close(descriptor)
