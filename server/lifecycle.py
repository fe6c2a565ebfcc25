"""Starting and stopping a server's parts, in order."""

import logging
import re
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Self

from graphferry.errors import GraphferryError
from graphferry.server.protocols.open_inference.service import Service
from graphferry.server.repository.layout import Layout
from graphferry.server.repository.load import Convert, Loader
from graphferry.server.repository.repository import Repository, Scan
from graphferry.server.settings import Settings
from graphferry.server.transport.grpc_server import GrpcServer
from graphferry.server.transport.http_server import HttpServer
from graphferry.server.transport.security import Security

if TYPE_CHECKING:
    from graphferry.server.telemetry.tracing import Tracing

log = logging.getLogger(__name__)


class Server:
    """Serves on threads of its own for the length of a `with` block, which starts with the models loaded.

    `convert(source, out_dir)` exports a model that is not ONNX; `graphferry.export` will do.
    """

    grpc_address: str
    http_address: str

    def __init__(self, settings: Settings, *, convert: Convert | None = None) -> None:
        self._settings = settings
        self._convert = convert

    def __enter__(self) -> Self:
        settings = self._settings
        security = Security(settings)
        with ExitStack() as parts:
            repository = Repository(_scanner(settings, parts), Loader(settings, self._convert))
            tracing = parts.enter_context(closing(_tracing(url))) if (url := settings.otlp_endpoint) else None
            service = Service(repository, settings.model_control, tracing)
            # Listen before loading: a taken port fails at once, and liveness never waits for a model.
            http = parts.enter_context(closing(HttpServer(service, security, settings)))
            grpc = parts.enter_context(closing(GrpcServer(service, security, settings)))
            parts.callback(repository.close)
            parts.callback(self._drain, repository, grpc, http)

            self.grpc_address, self.http_address = grpc.address, http.address
            route = "fast path" if grpc.is_fast else "fallback"
            log.info("listening for gRPC on %s (%s) and HTTP on %s", grpc.address, route, http.address)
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

    def _drain(self, repository: Repository, grpc: GrpcServer, http: HttpServer) -> None:
        deadline = time.monotonic() + self._settings.drain_seconds
        repository.drain()
        grpc.drain(deadline)
        http.drain(deadline)


def _scanner(settings: Settings, parts: ExitStack) -> Scan:
    if not (isinstance(settings.path, str) and re.match(r"\w+://", settings.path)):
        return Layout(Path(settings.path), settings.name).scan
    try:
        from graphferry.server.repository.bucket import Bucket
        from graphferry.server.repository.object_store import ObjectStore
    except ModuleNotFoundError:
        raise GraphferryError("object storage needs `pip install 'graphferry[storage]'`") from None
    return parts.enter_context(closing(Bucket(ObjectStore(settings.path), settings.name))).scan


def _tracing(endpoint: str) -> "Tracing":
    if not endpoint.startswith(("http://", "https://")):
        raise GraphferryError(f"--otlp-endpoint is a URL such as http://localhost:4318, not {endpoint!r}")
    try:
        from graphferry.server.telemetry.tracing import Tracing
    except ModuleNotFoundError:
        raise GraphferryError("tracing needs `pip install 'graphferry[tracing]'`") from None
    return Tracing(endpoint)
