"""The audit log, and the way to metrics and spans. None of them sees an argument's value."""

from __future__ import annotations

import os
import re
from datetime import UTC, datetime
from typing import Any

from openapi_mcp.errors import ConfigError, Refusal
from openapi_mcp.jsontext import encode
from openapi_mcp.lazy import asyncio, log
from openapi_mcp.primitives.context import Context, InputRequired
from openapi_mcp.primitives.result import Result
from openapi_mcp.rules import Labels
from openapi_mcp.settings import Settings

_TRACEPARENT = re.compile(
    r"(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}"
)
_TRACESTATE = re.compile(r"[ -~]{1,512}")
_REFUSALS = {401: "unauthenticated", 403: "denied", 429: "rate_limited", 503: "overloaded"}


def outcome_of(ending: Result | BaseException | None) -> tuple[str, int | None]:
    """How a call ended, with the API's status or that of our refusal."""
    if isinstance(ending, Result):
        return "replayed" if ending.replayed else ending.outcome, ending.status
    if isinstance(ending, Refusal):
        return _REFUSALS.get(ending.status, "refused"), ending.status
    if isinstance(ending, InputRequired):
        return "input_required", None
    if isinstance(ending, asyncio.CancelledError):
        return "cancelled", None
    return "ok" if ending is None else "error", None


class Observers:
    def __init__(self, name: str, settings: Settings) -> None:
        self._name = name
        self._audit = _AuditLog(settings.audit) if settings.audit else None
        self.metrics = self._tracer = None
        if settings.metrics:
            if settings.workers > 1:
                _share_metrics()
            from openapi_mcp.pipeline.metrics import Metrics

            self.metrics = Metrics(name)
        if settings.tracing:
            try:
                from openapi_mcp.pipeline.tracing import Tracer
            except ImportError as error:
                advice = "tracing needs the otel extra: pip install '.[otel]' in a clone"
                raise ConfigError(advice) from error
            self._tracer = Tracer(name)
        self.active = bool(self._audit or self.metrics or self._tracer)

    def begin(self, labels: Labels, context: Context) -> Any:
        """Take up the caller's trace, for the API's sake too, and give the span if there is one."""
        if "traceparent" in context.meta or (context.headers and b"traceparent" in context.headers):
            source = context.meta.get if "traceparent" in context.meta else context.header
            parent, state = str(source("traceparent")), str(source("tracestate") or "")
            if _TRACEPARENT.fullmatch(parent):
                context.trace = {"traceparent": parent}
                context.trace |= {"tracestate": state} if _TRACESTATE.fullmatch(state) else {}
        return self._tracer and self._tracer.begin(labels, context)

    def record(
        self,
        context: Context,
        labels: Labels | None,
        outcome: str,
        status: int | None,
        seconds: float = 0,
        span: Any = None,
    ) -> None:
        """`labels` is None for a request that was turned away before it named anything of ours."""
        name = labels.name if labels else ""
        if self._audit:
            client = context.scope.get("client") if context.scope else None
            line = {
                "time": datetime.now(UTC),
                "server": self._name,
                "caller": context.caller.name or None,
                "address": client[0] if client else None,
                labels.kind if labels else "tool": name or None,
                "outcome": outcome,
                "status": status,
                "ms": int(seconds * 1e5) / 100,
            }
            self._audit.write(encode(line) + b"\n")
        if self.metrics:
            self.metrics.record(name, outcome, seconds)
        if self._tracer and span:
            self._tracer.end(span, name, outcome, status)

    def close(self) -> None:
        if self._audit:
            self._audit.flush()


def _share_metrics() -> None:
    """The Prometheus client reads this variable as it is imported."""
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        import atexit
        import shutil
        import tempfile

        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder = tempfile.mkdtemp(prefix="openapi-mcp-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)


class _AuditLog:
    """Whole lines, appended once for each turn of the event loop, so that workers can share it."""

    def __init__(self, target: str) -> None:
        self._target = target
        self._lines: list[bytes] = []
        self._loop: asyncio.AbstractEventLoop | None = None
        try:
            self._append(b"")
        except OSError as error:
            raise ConfigError(f"cannot write the audit log {target}: {error.strerror}") from error

    def write(self, line: bytes) -> None:
        loop = asyncio.get_running_loop()
        if not self._lines or loop is not self._loop:
            self._loop = loop
            loop.call_soon(self.flush)
        self._lines.append(line)

    def flush(self) -> None:
        lines, self._lines = self._lines, []
        try:
            self._append(b"".join(lines))
        except OSError as error:
            log().error("cannot write the audit log (%s): %s", error.strerror, b"".join(lines))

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
