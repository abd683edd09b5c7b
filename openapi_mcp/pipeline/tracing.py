"""OpenTelemetry spans, on the application's provider or else on an OTLP exporter."""

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from openapi_mcp.primitives.context import Context
from openapi_mcp.rules import Labels

_PROPAGATOR = TraceContextTextMapPropagator()


class Tracer:
    def __init__(self, server: str) -> None:
        provider = trace.get_tracer_provider()
        if isinstance(provider, trace.ProxyTracerProvider):
            provider = TracerProvider(resource=Resource.create({"service.name": server}))
            provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = provider.get_tracer("openapi_mcp")

    def begin(self, labels: Labels, context: Context) -> trace.Span:
        parent = _PROPAGATOR.extract(context.trace) if context.trace else None
        span = self._tracer.start_span(f"tools/call {labels.name}", parent, trace.SpanKind.SERVER)
        onward: dict[str, str] = {}
        _PROPAGATOR.inject(onward, trace.set_span_in_context(span))
        context.trace = onward or context.trace
        return span

    def end(self, span: trace.Span, tool: str, outcome: str, status: int | None) -> None:
        span.set_attributes({"mcp.method.name": "tools/call", "gen_ai.tool.name": tool})
        span.set_attribute("openapi_mcp.outcome", outcome)
        if status:
            span.set_attribute("http.response.status_code", status)
        if outcome not in ("ok", "replayed", "input_required"):
            span.set_status(trace.StatusCode.ERROR)
        span.end()
