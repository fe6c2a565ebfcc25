"""An OpenTelemetry span for each inference call. This module needs the `tracing` extra."""

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from graphferry.server.core.job import Answer, Metadata, Reply
from graphferry.server.core.status import StatusError

_EXPORT_TIMEOUT_S = 3  # a collector that is down must not hold up the exit


class Tracing:
    def __init__(self, endpoint: str) -> None:
        resource = Resource.create({"service.name": "graphferry"}).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        url = endpoint.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
        self._provider.add_span_processor(
            BatchSpanProcessor(OTLPSpanExporter(url, timeout=_EXPORT_TIMEOUT_S))
        )
        self._tracer = self._provider.get_tracer("graphferry")
        self._propagator = TraceContextTextMapPropagator()

    def traced(self, reply: Reply[Answer], model: str, version: str, metadata: Metadata) -> Reply[Answer]:
        """Open a span under the caller's, and return a reply that also ends it."""
        parent = self._propagator.extract({key: value for key, value in metadata if isinstance(value, str)})
        attributes = {"graphferry.model": model, "graphferry.version": version}
        span = self._tracer.start_span(f"infer {model}", parent, SpanKind.SERVER, attributes)

        def finish(answer: Answer | StatusError) -> None:
            if isinstance(answer, StatusError):
                span.set_attribute("graphferry.status", answer.code.name)
                span.set_status(StatusCode.ERROR, str(answer))
            else:
                span.set_attribute("graphferry.status", "OK")
            span.end()
            reply(answer)

        return finish

    def close(self) -> None:
        self._provider.shutdown()
