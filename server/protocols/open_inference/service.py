"""What each RPC but inference means, whether it came over gRPC or HTTP."""

import threading
from collections.abc import Iterable
from importlib.metadata import version

from grpc import StatusCode

from graphferry.protos import inference as pb
from graphferry.server.core.servable import Servable
from graphferry.server.core.status import StatusError, invalid, quote
from graphferry.server.protocols.open_inference import descriptions, parameters, routing
from graphferry.server.repository.repository import Repository

UNLOAD_DEPENDENTS = "unload_dependents"

_EXTENSIONS = [
    "binary_tensor_data",
    "classification",
    "model_configuration",
    "model_repository",
    "model_repository(unload_dependents)",
    "sequence",
    "statistics",
]


class Service:
    """Methods are named after their RPCs, and raise `StatusError` for a status other than OK."""

    def __init__(self, repository: Repository, model_control: bool) -> None:
        self._repository = repository
        self._model_control = model_control
        # Many threads at work on every model would leave health checks little of the interpreter.
        self._going_through_all = threading.Lock()

    def ServerLive(self, request: pb.ServerLiveRequest) -> pb.ServerLiveResponse:
        return pb.ServerLiveResponse(live=self._repository.is_live)

    def ServerReady(self, request: pb.ServerReadyRequest) -> pb.ServerReadyResponse:
        return pb.ServerReadyResponse(ready=self._repository.is_ready)

    def ServerMetadata(self, request: pb.ServerMetadataRequest) -> pb.ServerMetadataResponse:
        return pb.ServerMetadataResponse(
            name="graphferry", version=version("graphferry"), extensions=_EXTENSIONS
        )

    def ModelReady(self, request: pb.ModelReadyRequest) -> pb.ModelReadyResponse:
        return pb.ModelReadyResponse(ready=routing.is_ready(self._repository, request.name, request.version))

    def ModelMetadata(self, request: pb.ModelMetadataRequest) -> pb.ModelMetadataResponse:
        model, signature = routing.split_name(self._repository, request.name, request.version)
        servable = self._repository.servable(model, request.version)
        versions = [each.version for each in self._servables(model, request.version, signature)]
        return descriptions.metadata(request.name, servable, signature, versions)

    def ModelConfig(self, request: pb.ModelConfigRequest) -> pb.ModelConfigResponse:
        model, signature = routing.split_name(self._repository, request.name, request.version)
        servable = self._repository.servable(model, request.version)
        return pb.ModelConfigResponse(config=descriptions.config(request.name, servable, signature))

    def ModelStatistics(self, request: pb.ModelStatisticsRequest) -> pb.ModelStatisticsResponse:
        if request.name:
            model, signature = routing.split_name(self._repository, request.name, request.version)
            return _statistics(self._servables(model, request.version, signature), signature)
        with self._going_through_all:
            return _statistics(
                each for model in self._repository.models.values() for each in model.servables()
            )

    def RepositoryIndex(self, request: pb.RepositoryIndexRequest) -> pb.RepositoryIndexResponse:
        _check_repository(request.repository_name)
        entries = (entry for model in self._repository.models.values() for entry in descriptions.index(model))
        with self._going_through_all:
            return pb.RepositoryIndexResponse(
                models=(e for e in entries if e.state == "READY" or not request.ready)
            )

    def RepositoryModelLoad(self, request: pb.RepositoryModelLoadRequest) -> pb.RepositoryModelLoadResponse:
        self._check_control(request.repository_name, set(request.parameters))
        self._repository.load(request.model_name)
        return pb.RepositoryModelLoadResponse()

    def RepositoryModelUnload(
        self, request: pb.RepositoryModelUnloadRequest
    ) -> pb.RepositoryModelUnloadResponse:
        given = parameters.values(request.parameters)
        self._check_control(request.repository_name, given.keys() - {UNLOAD_DEPENDENTS})
        self._repository.unload(request.model_name, dependents=parameters.flag(given, UNLOAD_DEPENDENTS))
        return pb.RepositoryModelUnloadResponse()

    def _servables(self, name: str, version: str, signature: str) -> list[Servable]:
        """Return the version that is named, or else all that are served. It is an error if there is none."""
        named = self._repository.servable(name, version)
        servables = [named] if version else self._repository.model(name).servables()
        return [each for each in servables if not signature or signature in each.schedulers]

    def _check_control(self, repository_name: str, unsupported: set[str]) -> None:
        if not self._model_control:
            raise StatusError(
                StatusCode.PERMISSION_DENIED, "loading and unloading need the server's --model-control"
            )
        _check_repository(repository_name)
        if unsupported:
            raise invalid(
                f"the parameter {quote(min(unsupported))} is not supported: models come from the repository"
            )


def _statistics(servables: Iterable[Servable], signature: str = "") -> pb.ModelStatisticsResponse:
    return pb.ModelStatisticsResponse(
        model_stats=(descriptions.statistics(each, signature) for each in servables)
    )


def _check_repository(name: str) -> None:
    if name:
        raise invalid(f"there is no repository {quote(name)}; expected no name, since there is only one")
