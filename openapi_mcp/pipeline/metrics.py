"""Prometheus metrics. Labels hold only our own names, so their number is bounded."""

import os
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

_REGISTRY = CollectorRegistry()
_CALLS = Counter(
    "openapi_mcp_calls", "Calls and denials.", ("server", "tool", "outcome"), registry=_REGISTRY
)
_SECONDS = Histogram(
    "openapi_mcp_call_seconds", "The time that calls took.", ("server",), registry=_REGISTRY
)
_counter = cache(_CALLS.labels)


class Metrics:
    def __init__(self, server: str) -> None:
        self._server = server
        self._seconds = _SECONDS.labels(server)

    def record(self, calls: list[tuple[str, str, float]]) -> None:
        """Each call's tool, outcome and seconds."""
        counts: dict[tuple[str, str], int] = {}
        for tool, outcome, seconds in calls:
            counts[tool, outcome] = counts.get((tool, outcome), 0) + 1
            if tool:
                self._seconds.observe(seconds)
        for labels, count in counts.items():
            _counter(self._server, *labels).inc(count)

    def text(self) -> bytes:
        if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            return generate_latest(_REGISTRY)
        every_worker = CollectorRegistry()
        MultiProcessCollector(every_worker)  # type: ignore[no-untyped-call]
        return generate_latest(every_worker)
