"""What each RPC means, whichever way the call came in."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from graphferry.protos import inference as pb
from graphferry.server import messages
from graphferry.server.datatypes import Array
from graphferry.server.repository import Repository
from graphferry.server.signature import TensorSpec
from graphferry.server.status import Refusal, as_refusal
from graphferry.server.worker import Job

_PLATFORM = "onnxruntime_onnx"

Reply = Callable[[bytes | Refusal], None]
Cancel = Callable[[], None]


class Service:
    """Methods are named after their RPCs, and raise `Refusal` for a status other than OK."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository

    def ServerLive(self, request: pb.ServerLiveRequest) -> pb.ServerLiveResponse:
        return pb.ServerLiveResponse(live=True)

    def ServerReady(self, request: pb.ServerReadyRequest) -> pb.ServerReadyResponse:
        return pb.ServerReadyResponse(ready=self._repository.is_ready)

    def ServerMetadata(self, request: pb.ServerMetadataRequest) -> pb.ServerMetadataResponse:
        return pb.ServerMetadataResponse(
            name="graphferry", version=version("graphferry"), extensions=["model_configuration"]
        )

    def ModelReady(self, request: pb.ModelReadyRequest) -> pb.ModelReadyResponse:
        return pb.ModelReadyResponse(ready=self._repository.is_model_ready(request.name, request.version))

    def ModelMetadata(self, request: pb.ModelMetadataRequest) -> pb.ModelMetadataResponse:
        worker = self._repository.worker(request.name, request.version)
        signature = worker.model.signature
        return pb.ModelMetadataResponse(
            name=worker.name,
            versions=[worker.version],
            platform=_PLATFORM,
            inputs=map(_metadata, signature.inputs.values()),
            outputs=map(_metadata, signature.outputs.values()),
        )

    def ModelConfig(self, request: pb.ModelConfigRequest) -> pb.ModelConfigResponse:
        worker = self._repository.worker(request.name, request.version)
        signature = worker.model.signature
        config = pb.ModelConfig(
            name=worker.name,
            platform=_PLATFORM,
            backend="onnxruntime",
            input=[
                pb.ModelInput(**_config(spec), optional=spec.optional) for spec in signature.inputs.values()
            ],
            output=[pb.ModelOutput(**_config(spec)) for spec in signature.outputs.values()],
        )
        return pb.ModelConfigResponse(config=config)

    def start_inference(self, payload: bytes, reply: Reply) -> Cancel:
        """Queue a serialized ModelInfer request, without waiting; the model's thread calls `reply` once.

        If this raises, `reply` is never called. Call what it returns when the caller has gone.
        """
        request = messages.Request(payload)
        worker = self._repository.worker(request.model_name, request.model_version)
        feeds, outputs = request.read(worker.model.signature)
        response = pb.ModelInferResponse(model_name=worker.name, model_version=worker.version, id=request.id)

        def finish(result: list[Array] | Refusal) -> None:
            if isinstance(result, Refusal):
                return reply(result)
            try:
                answer = messages.write_response(response, outputs, result)
            except Exception as error:
                return reply(as_refusal(error))
            return reply(answer)

        job = Job(feeds, outputs, len(payload), finish)
        worker.submit(job)
        return job.interrupt.set


def _metadata(spec: TensorSpec) -> pb.ModelMetadataResponse.TensorMetadata:
    return pb.ModelMetadataResponse.TensorMetadata(
        name=spec.name, datatype=spec.datatype.name, shape=spec.advertised_shape
    )


def _config(spec: TensorSpec) -> dict[str, Any]:
    return {"name": spec.name, "data_type": spec.datatype.config_name, "dims": spec.advertised_shape}
