"""The protocol's gRPC service."""

from functools import partial

from graphferry.protos import inference as pb
from graphferry.server.protocols.dispatch import Dispatcher
from graphferry.server.protocols.open_inference.messages import GrpcRequest
from graphferry.server.protocols.open_inference.service import Service
from graphferry.server.protocols.open_inference.streams import InferStream
from graphferry.server.transport.grpc_methods import GrpcService, Inference, InferenceStream, Method, Unary


def grpc_service(service: Service, dispatcher: Dispatcher) -> GrpcService:
    start = partial(dispatcher.start, GrpcRequest)
    methods: dict[str, Method] = {
        "ModelInfer": Inference(start),
        "ModelStreamInfer": InferenceStream(partial(InferStream, start)),
        "ServerLive": Unary(pb.ServerLiveRequest, service.ServerLive, is_public=True),
        "ServerReady": Unary(pb.ServerReadyRequest, service.ServerReady, is_public=True),
        "ModelReady": Unary(pb.ModelReadyRequest, service.ModelReady, is_public=True),
        "ServerMetadata": Unary(pb.ServerMetadataRequest, service.ServerMetadata),
        "ModelMetadata": Unary(pb.ModelMetadataRequest, service.ModelMetadata),
        "ModelConfig": Unary(pb.ModelConfigRequest, service.ModelConfig),
        "ModelStatistics": Unary(pb.ModelStatisticsRequest, service.ModelStatistics),
        "RepositoryIndex": Unary(pb.RepositoryIndexRequest, service.RepositoryIndex),
        "RepositoryModelLoad": Unary(
            pb.RepositoryModelLoadRequest, service.RepositoryModelLoad, is_slow=True
        ),
        "RepositoryModelUnload": Unary(
            pb.RepositoryModelUnloadRequest, service.RepositoryModelUnload, is_slow=True
        ),
    }
    return GrpcService("inference.GRPCInferenceService", methods, pb.DESCRIPTOR)
