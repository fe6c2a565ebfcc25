"""ModelInfer's messages: a request checked and turned into arrays, and arrays into a response."""

from collections.abc import Mapping, Sequence

from google.protobuf.message import DecodeError
from grpc import StatusCode

from graphferry.protos.inference import InferParameter, ModelInferRequest, ModelInferResponse
from graphferry.server.contents import BadContents, from_raw, from_typed, to_raw
from graphferry.server.datatypes import Array
from graphferry.server.signature import Signature, TensorSpec
from graphferry.server.status import Refusal, invalid, quote

MAX_RESPONSE_BYTES = 2**31 - 2**20  # protobuf's limit, less room for the names

# A request's other parameters are hints or labels, which an ONNX graph cannot see.
_SEQUENCE_PARAMETERS = ("sequence_id", "sequence_start", "sequence_end")
# These choose an encoding over HTTP. Any other on a tensor says where its data is or what it means.
_HARMLESS_TENSOR_PARAMETERS = frozenset({"binary_data", "binary_data_size"})


def parse_request(payload: bytes) -> ModelInferRequest:
    try:
        request = ModelInferRequest.FromString(payload)
    except DecodeError:
        raise invalid("the message is not a ModelInferRequest") from None
    if parameters := request.parameters:
        for name in _SEQUENCE_PARAMETERS:
            if name in parameters and any(value for _, value in parameters[name].ListFields()):
                raise invalid(f"the parameter {name!r} is not supported: models keep no state between calls")
    return request


def read_inputs(request: ModelInferRequest, signature: Signature) -> dict[str, Array]:
    tensors, raw = request.inputs, request.raw_input_contents
    feeds = {}
    for index, tensor in enumerate(tensors):
        name, shape = tensor.name, tensor.shape[:]
        spec = signature.input(name)
        spec.check(tensor.datatype, shape)
        if name in feeds:
            raise invalid(f"input {name!r} is given twice; expected it once")
        if parameters := tensor.parameters:
            _refuse_parameters(f"input {name!r}", parameters)
        try:
            if not raw:
                feeds[name] = from_typed(tensor.contents, spec.datatype, shape)
            elif tensor.HasField("contents") and tensor.contents.ListFields():
                raise BadContents("has typed contents in a request with raw contents; expected one kind")
            elif index < len(raw):
                feeds[name] = from_raw(raw[index], spec.datatype, shape)
            else:
                raise BadContents("has no raw_input_contents; expected one entry for each input")
        except BadContents as problem:
            raise invalid(f"input {name!r} {problem}") from None
    signature.require_inputs(feeds)
    if len(raw) > len(feeds):
        raise invalid(f"there are {len(raw)} raw_input_contents; expected {len(feeds)}, one for each input")
    return feeds


def read_outputs(request: ModelInferRequest, signature: Signature) -> list[TensorSpec]:
    names = []
    for tensor in request.outputs:
        names.append(tensor.name)
        if parameters := tensor.parameters:
            _refuse_parameters(f"output {quote(tensor.name)}", parameters)
    return signature.select_outputs(names)


def write_response(
    response: ModelInferResponse, outputs: Sequence[TensorSpec], arrays: Sequence[Array]
) -> bytes:
    """Add the outputs to `response` and serialize it. They go raw: tritonclient reads nothing else."""
    size = 0
    for spec, array in zip(outputs, arrays, strict=True):
        raw = to_raw(array, spec.datatype)
        if (size := size + len(raw)) > MAX_RESPONSE_BYTES:
            message = f"output {spec.name!r} takes the response past its limit of {MAX_RESPONSE_BYTES} bytes"
            raise Refusal(StatusCode.RESOURCE_EXHAUSTED, message)
        response.outputs.add(name=spec.name, datatype=spec.datatype.name, shape=array.shape)
        response.raw_output_contents.append(raw)
    return response.SerializeToString()


def _refuse_parameters(owner: str, parameters: Mapping[str, InferParameter]) -> None:
    if unsupported := set(parameters) - _HARMLESS_TENSOR_PARAMETERS:
        raise invalid(f"{owner} has the parameter {quote(min(unsupported))}, which is not supported")
