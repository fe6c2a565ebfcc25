"""Starting and stopping a server's parts, in order."""

import logging
from contextlib import ExitStack, closing
from typing import Self

from graphferry.server.cores import usable_cores
from graphferry.server.grpc_endpoint import GrpcEndpoint
from graphferry.server.http_endpoint import HttpEndpoint
from graphferry.server.layout import find_models
from graphferry.server.repository import Convert, Repository
from graphferry.server.service import Service
from graphferry.server.settings import Settings
from graphferry.server.worker import MAX_CALLS

log = logging.getLogger(__name__)

_DRAIN_TIMEOUT_S = 25  # Kubernetes kills a pod 30 s after asking it to stop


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
        sources = find_models(settings.path, settings.name)
        repository = Repository(
            sources, settings.device, settings.threads or usable_cores(), settings.op_libraries, self._convert
        )
        with ExitStack() as parts:
            # Listen before loading: a taken port fails at once, and liveness never waits for a model.
            http = parts.enter_context(closing(HttpEndpoint(repository, settings)))
            grpc = GrpcEndpoint(Service(repository), settings, max_waiting_calls=MAX_CALLS * len(sources))
            # These run last to first.
            parts.callback(grpc.close)
            parts.callback(repository.close)
            parts.callback(grpc.drain, _DRAIN_TIMEOUT_S)
            parts.callback(repository.drain)

            self.grpc_address, self.http_address = grpc.address, http.address
            route = "fast path" if grpc.is_fast else "fallback"
            log.info("listening for gRPC on %s (%s) and HTTP on %s", grpc.address, route, http.address)
            repository.load()
            if repository.is_ready:
                log.info("ready")
            else:
                log.warning("not ready: serving only the models that loaded")
            self._parts = parts.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        log.info("stopping, after the calls already accepted")
        self._parts.close()
