"""What each RPC means, whichever way the call came in."""

from collections.abc import Callable, Iterable
from functools import partial
from importlib.metadata import version
from time import monotonic_ns
from typing import TYPE_CHECKING

from grpc import StatusCode

from graphferry.protos import inference as pb
from graphferry.server.core.batcher import Job, Reply, Retired
from graphferry.server.core.statistics import Statistics
from graphferry.server.core.status import StatusError, as_status, invalid, quote
from graphferry.server.protocols.open_inference import descriptions
from graphferry.server.protocols.open_inference.messages import read_request
from graphferry.server.repository.repository import Repository

if TYPE_CHECKING:
    from graphferry.server.telemetry.tracing import Tracing

Cancel = Callable[[], None]
Metadata = Iterable[tuple[str, str | bytes]]

_EXTENSIONS = ["binary_tensor_data", "model_configuration", "model_repository", "statistics"]


class Service:
    """Methods are named after their RPCs, and raise `StatusError` for a status other than OK."""

    def __init__(self, repository: Repository, model_control: bool, tracing: "Tracing | None") -> None:
        self.repository = repository
        self.unrouted = Statistics()  # of the calls that reached no model
        self._model_control = model_control
        self._tracing = tracing

    def start_inference(self, payload: bytes, reply: Reply, metadata: Metadata = ()) -> Cancel:
        """Queue a serialized ModelInfer request, without waiting. Call the result if the caller leaves."""
        arrived = monotonic_ns()
        while True:
            statistics, answer = self.unrouted, reply
            try:
                header, request_id, raw = read_request(payload)
                batcher = self.repository.batcher(header.model_name, header.model_version)
                statistics = batcher.statistics
                if self._tracing:
                    answer = self._tracing.traced(reply, batcher.name, batcher.version, metadata)
                plan = header.plan(batcher.signature)
                contents = header.contents(plan, raw)
                size = len(payload) if raw else len(payload) + sum(map(len, contents))  # typed ones unpack
                job = Job(plan, contents, request_id, size, answer, arrived)
                batcher.submit(job)
                return partial(batcher.cancel, job)
            except Retired:  # in the meantime, so its successor is already in place
                continue
            except Exception as error:
                refusal = as_status(error)
            statistics.count_failure(refusal.code, arrived)
            answer(refusal)
            return lambda: None

    def ServerLive(self, request: pb.ServerLiveRequest) -> pb.ServerLiveResponse:
        return pb.ServerLiveResponse(live=True)

    def ServerReady(self, request: pb.ServerReadyRequest) -> pb.ServerReadyResponse:
        return pb.ServerReadyResponse(ready=self.repository.is_ready)

    def ServerMetadata(self, request: pb.ServerMetadataRequest) -> pb.ServerMetadataResponse:
        return pb.ServerMetadataResponse(
            name="graphferry", version=version("graphferry"), extensions=_EXTENSIONS
        )

    def ModelReady(self, request: pb.ModelReadyRequest) -> pb.ModelReadyResponse:
        return pb.ModelReadyResponse(ready=self.repository.is_model_ready(request.name, request.version))

    def ModelMetadata(self, request: pb.ModelMetadataRequest) -> pb.ModelMetadataResponse:
        batcher = self.repository.batcher(request.name, request.version)
        served = [batcher] if request.version else self.repository.model(request.name).batchers()
        return descriptions.metadata(batcher, [each.version for each in served])

    def ModelConfig(self, request: pb.ModelConfigRequest) -> pb.ModelConfigResponse:
        return pb.ModelConfigResponse(
            config=descriptions.config(self.repository.batcher(request.name, request.version))
        )

    def ModelStatistics(self, request: pb.ModelStatisticsRequest) -> pb.ModelStatisticsResponse:
        if not request.name:
            batchers = [each for model in self.repository.models.values() for each in model.batchers()]
        else:
            named = self.repository.batcher(request.name, request.version)
            batchers = [named] if request.version else self.repository.model(request.name).batchers()
        return pb.ModelStatisticsResponse(model_stats=map(descriptions.statistics, batchers))

    def RepositoryIndex(self, request: pb.RepositoryIndexRequest) -> pb.RepositoryIndexResponse:
        _check_repository(request.repository_name)
        entries = (entry for model in self.repository.models.values() for entry in descriptions.index(model))
        return pb.RepositoryIndexResponse(
            models=(e for e in entries if e.state == "READY" or not request.ready)
        )

    def RepositoryModelLoad(self, request: pb.RepositoryModelLoadRequest) -> pb.RepositoryModelLoadResponse:
        self._check_control(request.repository_name, set(request.parameters))
        self.repository.load(request.model_name)
        return pb.RepositoryModelLoadResponse()

    def RepositoryModelUnload(
        self, request: pb.RepositoryModelUnloadRequest
    ) -> pb.RepositoryModelUnloadResponse:
        self._check_control(
            request.repository_name, set(request.parameters) - {"unload_dependents"}
        )  # none has any
        self.repository.unload(request.model_name)
        return pb.RepositoryModelUnloadResponse()

    def _check_control(self, repository_name: str, parameters: set[str]) -> None:
        if not self._model_control:
            raise StatusError(
                StatusCode.PERMISSION_DENIED, "loading and unloading need the server's --model-control"
            )
        _check_repository(repository_name)
        if parameters:
            raise invalid(
                f"the parameter {quote(min(parameters))} is not supported: models come from the repository"
            )


def _check_repository(name: str) -> None:
    if name:
        raise invalid(f"there is no repository {quote(name)}; expected no name, since there is only one")
