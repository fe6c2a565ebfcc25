"""gRPC's own services: health checking and reflection."""

import threading

import grpc
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2

from graphferry.protos import inference
from graphferry.server.repository.repository import Repository

INFERENCE = "inference.GRPCInferenceService"
HEALTH = "grpc.health.v1.Health"

_REFRESH_S = 0.25
_Status = health_pb2.HealthCheckResponse


class Health(health.HealthServicer):
    """The server as a whole and the inference service are serving while the repository is ready."""

    def __init__(self, server: grpc.Server, repository: Repository) -> None:
        super().__init__()
        self._repository = repository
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
            if (is_ready := self._repository.is_ready) != self._was_ready:
                self._was_ready = is_ready
                for service in ("", INFERENCE):
                    self.set(service, _Status.SERVING if is_ready else _Status.NOT_SERVING)


def add_reflection(server: grpc.Server) -> None:
    pool = DescriptorPool()
    for schema in (inference, health_pb2, reflection_pb2):
        pool.AddSerializedFile(schema.DESCRIPTOR.serialized_pb)
    reflection.enable_server_reflection([INFERENCE, HEALTH, reflection.SERVICE_NAME], server, pool)
