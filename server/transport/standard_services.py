"""gRPC's own services: health checking and reflection."""

import threading
from collections.abc import Callable, Sequence

import grpc
from google.protobuf.descriptor import FileDescriptor
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2

from graphferry.server.transport.grpc_methods import GrpcService

HEALTH = "grpc.health.v1.Health"

_REFRESH_S = 0.25
_Status = health_pb2.HealthCheckResponse


class Health(health.HealthServicer):
    """Each service, and the server as a whole under the name "", is serving while `is_ready` says so."""

    def __init__(
        self, server: grpc.Server, services: Sequence[GrpcService], is_ready: Callable[[], bool]
    ) -> None:
        super().__init__()
        names = [service.name for service in services]
        # TensorFlow Serving's probes leave out the package.
        self._names = ["", *names, *(name.rpartition(".")[2] for name in names)]
        self._is_ready = is_ready
        self._was_ready: bool | None = None
        self._refreshing = threading.Lock()
        self._stopped = threading.Event()
        health_pb2_grpc.add_HealthServicer_to_server(self, server)
        self._refresh()
        threading.Thread(target=self._keep_watchers_informed, name="grpc health", daemon=True).start()

    def Check(self, request: health_pb2.HealthCheckRequest, context: grpc.ServicerContext) -> _Status:
        self._refresh()
        return super().Check(request, context)

    def close(self) -> None:
        self._stopped.set()
        self.enter_graceful_shutdown()

    def _keep_watchers_informed(self) -> None:
        while not self._stopped.wait(_REFRESH_S):
            self._refresh()

    def _refresh(self) -> None:
        with self._refreshing:
            is_ready = self._is_ready()
            if is_ready != self._was_ready:
                self._was_ready = is_ready
                for name in self._names:
                    self.set(name, _Status.SERVING if is_ready else _Status.NOT_SERVING)


def add_reflection(server: grpc.Server, services: Sequence[GrpcService]) -> None:
    pool = DescriptorPool()
    for standard in (health_pb2, reflection_pb2):
        pool.AddSerializedFile(standard.DESCRIPTOR.serialized_pb)
    for service in services:
        _add_with_imports(pool, service.schema)
    names = [service.name for service in services]
    reflection.enable_server_reflection([*names, HEALTH, reflection.SERVICE_NAME], server, pool)


def _add_with_imports(pool: DescriptorPool, schema: FileDescriptor) -> None:
    for imported in schema.dependencies:
        _add_with_imports(pool, imported)
    pool.AddSerializedFile(schema.serialized_pb)
