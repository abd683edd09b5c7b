"""The way to the audit log, metrics and spans. None of them sees an argument's value."""

import os
import re
from typing import Any
lazy import asyncio
lazy import atexit
lazy import shutil
lazy import tempfile

from openapi_mcp.errors import ConfigError, Refusal
from openapi_mcp.primitives.context import Context, InputRequired
from openapi_mcp.primitives.result import Result
from openapi_mcp.rules import Labels
from openapi_mcp.settings import Settings
lazy from openapi_mcp.pipeline.audit import AuditLog, Event
lazy from openapi_mcp.pipeline.metrics import Metrics
lazy from openapi_mcp.pipeline.tracing import Tracer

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
        self._events: list[Event] = []
        self._loop: asyncio.AbstractEventLoop | None = None
        self._audit = AuditLog(settings.audit, name) if settings.audit else None
        self.metrics = self._tracer = None
        if settings.metrics:
            if settings.workers > 1:
                _share_metrics()
            self.metrics = Metrics(name)
        if settings.tracing:
            try:
                self._tracer = Tracer(name)
            except ImportError as error:
                advice = "tracing needs the otel extra: pip install '.[otel]' in a clone"
                raise ConfigError(advice) from error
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
        if self._tracer and span and labels:
            self._tracer.end(span, labels.name, outcome, status)
        if self._audit or self.metrics:
            if not self._events or self._loop is None or self._loop.is_closed():
                self._loop = asyncio.get_running_loop()
                self._loop.call_soon(self.flush)
            self._events.append((context, labels, outcome, status, seconds))

    def flush(self) -> None:
        """Once for each turn of the event loop: together, events cost a fraction as much."""
        events, self._events = self._events, []
        if self._audit and events:
            self._audit.write(events)
        if self.metrics:
            self.metrics.record([(one[1].name if one[1] else "", one[2], one[4]) for one in events])


def _share_metrics() -> None:
    """The Prometheus client reads this variable as it is imported."""
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder = tempfile.mkdtemp(prefix="openapi-mcp-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
