"""Starting and stopping a server's parts, in order."""

import logging
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import TYPE_CHECKING, Self

from graphferry.errors import GraphferryError
from graphferry.extras import missing_extra
from graphferry.scratch import clear_abandoned
from graphferry.server.core.memory import Budget
from graphferry.server.core.traffic import Traffic
from graphferry.server.machine import usable_memory
from graphferry.server.protocols.discovery import Endpoints, all_endpoints
from graphferry.server.protocols.dispatch import Dispatcher
from graphferry.server.protocols.tf_serving.warm_up import replay
from graphferry.server.repository.cache import Cache
from graphferry.server.repository.exporting import BuildPipeline, Convert, Exporter
from graphferry.server.repository.opening import open_repository
from graphferry.server.repository.prepare import Preparer
from graphferry.server.repository.registrations import Registrations
from graphferry.server.repository.repository import Repository
from graphferry.server.repository.workspace import Workspace
from graphferry.server.settings import Settings
from graphferry.server.telemetry.metrics import CONTENT_TYPE, Metrics
from graphferry.server.transport.grpc_server import GrpcServer
from graphferry.server.transport.http_routes import Route
from graphferry.server.transport.http_server import HttpServer
from graphferry.server.transport.http_threads import Report
from graphferry.server.transport.security import Security
from graphferry.server.workers.pool import Pool

if TYPE_CHECKING:
    from graphferry.server.telemetry.tracing import Tracing

log = logging.getLogger(__name__)

Port = GrpcServer | HttpServer


class Server:
    """Serves on threads of its own for the length of a `with` block, which starts with the models loaded.

    `convert(source, out_dir)` exports a model that is not ONNX; `graphferry.export` will do.
    `build_pipeline(source, out_dir)` is tried first. It returns False for a model that has no YAML file.
    """

    grpc_address: str
    http_address: str

    def __init__(
        self,
        settings: Settings,
        *,
        convert: Convert | None = None,
        build_pipeline: BuildPipeline | None = None,
    ) -> None:
        self._settings = settings
        self._convert = convert
        self._build_pipeline = build_pipeline

    def __enter__(self) -> Self:
        settings = self._settings
        security = Security(settings)
        registrations = Registrations(settings.plugins)
        cache = Cache.of(settings)
        memory = Budget(settings.memory_bytes or usable_memory())
        clear_abandoned()  # A server that was killed may have left an export or a download.
        with ExitStack() as parts:
            parts.callback(clear_abandoned)  # So may a worker that this one kills.
            workspace = parts.enter_context(closing(Workspace()))
            traffic = Traffic(memory, settings.max_queued_bytes)
            pool = parts.enter_context(closing(Pool(settings, memory, lambda: traffic.held)))
            exporter = Exporter(
                pool, self._convert, self._build_pipeline, bool(settings.op_libraries), registrations, cache
            )
            preparer = Preparer(exporter, workspace, will_reopen=not pool.is_in_process)
            repository = open_repository(settings, preparer, pool, memory, replay, parts)
            tracing = None
            if settings.otlp_endpoint:
                tracing = parts.enter_context(closing(_tracing(settings.otlp_endpoint)))
            dispatcher = Dispatcher(repository, traffic, tracing, settings.tf_serving.http_answer_seconds)
            endpoints = all_endpoints(dispatcher, settings)
            metrics = Metrics([dispatcher.snapshot, repository.snapshot, pool.snapshot])
            scrapes = Report(metrics.render, CONTENT_TYPE, dispatcher.traffic)
            endpoints = _with_metrics(endpoints, scrapes, settings.tf_serving.metrics_path)

            ports: list[Port] = []
            parts.callback(_close, ports)
            parts.callback(repository.close)
            parts.callback(pool.close)  # which ends the runs and loads that the repository would wait for
            parts.callback(self._drain, repository, ports)
            if settings.tf_serving.loads_before_listening:  # its callers take an open port for a ready server
                repository.start(settings.poll_seconds)
                self._listen(ports, endpoints, security, dispatcher)
            else:  # A taken port fails at once, and liveness never waits for a model.
                self._listen(ports, endpoints, security, dispatcher)
                repository.start(settings.poll_seconds)
            if repository.is_ready:
                log.info("ready")
            else:
                log.warning("not ready: serving only the models that loaded")
            self._parts = parts.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        log.info("stopping, after the calls already accepted")
        self._parts.close()

    def _listen(
        self, ports: list[Port], endpoints: Endpoints, security: Security, dispatcher: Dispatcher
    ) -> None:
        """Each port joins `ports` as it opens, so that it is closed even if the next one fails."""
        settings = self._settings
        shared = security, dispatcher.unrouted, dispatcher.traffic, settings
        self.http_address = ""
        if settings.tf_serving.has_http_port:
            ports.append(http := HttpServer(endpoints.http_routes, *shared))
            self.http_address = http.address
        ports.append(
            grpc := GrpcServer(endpoints.grpc_services, *shared, lambda: dispatcher.repository.is_ready)
        )
        self.grpc_address = grpc.addresses[0]
        log.info(
            "listening for gRPC on %s (%s) and HTTP on %s",
            " and ".join(grpc.addresses),
            "fast path" if grpc.is_fast else "fallback",
            self.http_address or "no port",
        )

    def _drain(self, repository: Repository, ports: list[Port]) -> None:
        deadline = time.monotonic() + self._settings.drain_seconds
        repository.drain(deadline)
        for port in reversed(ports):  # HTTP answers health checks to the last
            port.drain(deadline)


def _close(ports: list[Port]) -> None:
    with ExitStack() as stack:
        for port in ports:
            stack.callback(port.close)


def _with_metrics(endpoints: Endpoints, scrapes: Report, other_path: str | None) -> Endpoints:
    if any(route.path == other_path for route in endpoints.http_routes):
        raise GraphferryError(f"metrics cannot be served at {other_path}, which has another use")
    routes = [Route("GET", path, scrapes.answer) for path in {"/metrics", other_path or "/metrics"}]
    return replace(endpoints, http_routes=[*endpoints.http_routes, *routes])


def _tracing(endpoint: str) -> "Tracing":
    if not endpoint.startswith(("http://", "https://")):
        raise GraphferryError(f"--otlp-endpoint is a URL such as http://localhost:4318, not {endpoint!r}")
    try:
        from graphferry.server.telemetry.tracing import Tracing
    except ModuleNotFoundError:
        raise missing_extra("tracing", "OpenTelemetry", "tracing") from None
    return Tracing(endpoint)
