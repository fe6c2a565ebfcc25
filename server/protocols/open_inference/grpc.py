"""The protocol's gRPC service."""

from functools import partial

from graphferry.protos import inference as pb
from graphferry.server.core.job import Cancel, Metadata, Reply
from graphferry.server.protocols.dispatch import Dispatcher
from graphferry.server.protocols.large_requests import start_aside
from graphferry.server.protocols.open_inference import wire
from graphferry.server.protocols.open_inference.messages import BulkRequest, GrpcRequest
from graphferry.server.protocols.open_inference.service import Service
from graphferry.server.protocols.open_inference.streams import InferStream, WatchedAside
from graphferry.server.transport.grpc_methods import GrpcService, Inference, InferenceStream, Method, Unary


def grpc_service(service: Service, dispatcher: Dispatcher) -> GrpcService:
    aside = WatchedAside()

    def start(payload: bytes, reply: Reply[bytes], metadata: Metadata) -> Cancel:
        parts = wire.split_quickly(payload)
        if parts or len(payload) <= wire.QUICK_BYTES:
            return dispatcher.start(partial(GrpcRequest, parts), payload, reply, metadata)
        return start_aside(aside, dispatcher, BulkRequest, payload, reply, metadata)

    methods: dict[str, Method] = {
        "ModelInfer": Inference(start),
        "ModelStreamInfer": InferenceStream(start, partial(InferStream, dispatcher.repository)),
        "ServerLive": Unary(pb.ServerLiveRequest, service.ServerLive, is_public=True),
        "ServerReady": Unary(pb.ServerReadyRequest, service.ServerReady, is_public=True),
        "ModelReady": Unary(pb.ModelReadyRequest, service.ModelReady, is_public=True),
        "ServerMetadata": Unary(pb.ServerMetadataRequest, service.ServerMetadata),
        "ModelMetadata": Unary(pb.ModelMetadataRequest, service.ModelMetadata),
        "ModelConfig": Unary(pb.ModelConfigRequest, service.ModelConfig),
        "ModelStatistics": Unary(pb.ModelStatisticsRequest, service.ModelStatistics, is_slow=True),
        "RepositoryIndex": Unary(pb.RepositoryIndexRequest, service.RepositoryIndex, is_slow=True),
        "RepositoryModelLoad": Unary(
            pb.RepositoryModelLoadRequest, service.RepositoryModelLoad, is_slow=True
        ),
        "RepositoryModelUnload": Unary(
            pb.RepositoryModelUnloadRequest, service.RepositoryModelUnload, is_slow=True
        ),
    }
    return GrpcService("inference.GRPCInferenceService", methods, pb.DESCRIPTOR)
