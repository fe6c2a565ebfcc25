"""GetModelMetadata: the signatures of a model, as TensorFlow describes them."""

from functools import partial

from graphferry.protos.tensorflow import SignatureDef, TensorInfo
from graphferry.protos.tf_serving import (
    GetModelMetadataRequest,
    GetModelMetadataResponse,
    ModelSpec,
    SignatureDefMap,
)
from graphferry.server.core.reshaper import Reshaper
from graphferry.server.core.servable import Servable
from graphferry.server.core.signature import Signature, TensorSpec
from graphferry.server.core.status import invalid
from graphferry.server.protocols.dispatch import Dispatcher
from graphferry.server.protocols.tf_serving.dtypes import BY_DATATYPE
from graphferry.server.protocols.tf_serving.routing import find_servable
from graphferry.server.repository.repository import Repository
from graphferry.server.transport.grpc_methods import Method, Unary

SIGNATURE_DEF = "signature_def"  # the only kind of metadata
PREDICT_METHOD = "tensorflow/serving/predict"


def methods(dispatcher: Dispatcher) -> dict[str, Method]:
    return {"GetModelMetadata": Unary(GetModelMetadataRequest, partial(_answer, dispatcher.repository))}


def model_metadata(repository: Repository, spec: ModelSpec) -> GetModelMetadataResponse:
    servable = find_servable(repository, spec)
    response = GetModelMetadataResponse()
    response.model_spec.name = servable.name
    response.model_spec.version.value = int(servable.version)
    response.metadata[SIGNATURE_DEF].Pack(signature_defs(servable), deterministic=True)
    return response


def signature_defs(servable: Servable) -> SignatureDefMap:
    """Return a SavedModel's own signatures, also those that cannot be served. Any other model has one."""
    definitions = {name: SignatureDef.FromString(each) for name, each in servable.definitions.items()}
    for name, scheduler in servable.schedulers.items():
        if name not in definitions:
            definitions[name] = _described(scheduler.signature)
        elif isinstance(scheduler, Reshaper) and scheduler.changes_shapes:  # Calls must have those shapes.
            definitions[name] = _described(scheduler.signature, definitions[name].method_name)
    return SignatureDefMap(signature_def=definitions)


def _answer(repository: Repository, request: GetModelMetadataRequest) -> GetModelMetadataResponse:
    if not request.HasField("model_spec"):
        raise invalid("Missing ModelSpec")
    if not request.metadata_field:
        raise invalid(f"GetModelMetadataRequest must specify at least one metadata_field: {SIGNATURE_DEF}")
    for name in request.metadata_field:
        if name != SIGNATURE_DEF:
            raise invalid(f"Metadata field {name[:200]} is not supported; expected {SIGNATURE_DEF}")
    return model_metadata(repository, request.model_spec)


def _described(signature: Signature, method_name: str = PREDICT_METHOD) -> SignatureDef:
    """Inputs that have defaults are left out, since clients give every input that is listed."""
    return SignatureDef(
        inputs={name: _tensor_info(spec) for name, spec in signature.inputs.items()},
        outputs={name: _tensor_info(spec) for name, spec in signature.outputs.items()},
        method_name=method_name,
    )


def _tensor_info(spec: TensorSpec) -> TensorInfo:
    shape = {"unknown_rank": spec.shape is None, "dim": [{"size": size} for size in spec.shape or ()]}
    return TensorInfo(name=f"{spec.name}:0", dtype=BY_DATATYPE[spec.datatype].number, tensor_shape=shape)
