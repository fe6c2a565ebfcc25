"""ModelService: the states of a model's versions, and replacing the list of models."""

from functools import partial

from grpc import StatusCode

from graphferry.errors import GraphferryError
from graphferry.protos import tf_serving as pb
from graphferry.server.core.status import StatusError, invalid, needs_model_control
from graphferry.server.repository import model_list
from graphferry.server.repository.repository import Repository
from graphferry.server.repository.versions import WHOLE_MODEL, Versions
from graphferry.server.transport.grpc_methods import Method, Unary

_Status = pb.ModelVersionStatus


def methods(repository: Repository, model_control: bool) -> dict[str, Method]:
    def get_status(request: pb.GetModelStatusRequest) -> pb.GetModelStatusResponse:
        if not request.HasField("model_spec"):
            raise invalid("Missing ModelSpec")
        return model_status(repository, request.model_spec)

    reload = partial(_reload, repository, model_control)
    return {
        "GetModelStatus": Unary(pb.GetModelStatusRequest, get_status),
        "HandleReloadConfigRequest": Unary(pb.ReloadConfigRequest, reload, is_slow=True),
    }


def model_status(repository: Repository, spec: pb.ModelSpec) -> pb.GetModelStatusResponse:
    """As in TensorFlow Serving, a label does not narrow the answer."""
    model = repository.models.get(spec.name) or repository.former_models.get(spec.name)
    statuses = _statuses(model) if model else []
    missing = "any versions"
    if spec.HasField("version"):
        statuses = [status for status in statuses if status.version == spec.version.value]
        missing = f"version {spec.version.value}"
    if not statuses:
        raise StatusError(StatusCode.NOT_FOUND, f"Could not find {missing} of model {spec.name[:200]}")
    return pb.GetModelStatusResponse(model_version_status=statuses)


def _statuses(model: Versions) -> list[pb.ModelVersionStatus]:
    """Return one for each version that has been tried, newest first."""
    ok = pb.StatusProto()
    states = dict.fromkeys(model.former_versions, (_Status.END, ok))
    for version, problem in model.problems.items():
        if version != WHOLE_MODEL:
            message = problem.encode(errors="replace").decode()
            failure = pb.StatusProto(error_code=pb.StatusProto.UNKNOWN, error_message=message)
            states[int(version)] = (_Status.END, failure)
    if (loading := model.loading_version) is not None:
        states[loading] = (_Status.LOADING, ok)
    states |= {int(servable.version): (_Status.AVAILABLE, ok) for servable in model.servables()}
    newest_first = sorted(states.items(), reverse=True)
    return [_Status(version=version, state=state, status=status) for version, (state, status) in newest_first]


def _reload(
    repository: Repository, model_control: bool, request: pb.ReloadConfigRequest
) -> pb.ReloadConfigResponse:
    if not model_control:
        raise needs_model_control()
    try:
        models = model_list.from_message(request.config)
    except GraphferryError as error:
        raise invalid(str(error)) from None
    repository.use_list(models)
    return pb.ReloadConfigResponse(status=pb.StatusProto())
