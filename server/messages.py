"""ModelInfer's messages: a request checked and turned into arrays, and arrays into a response."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from google.protobuf.message import DecodeError
from grpc import StatusCode

from graphferry.protos.inference import (
    InferParameter,
    InferTensorContents,
    ModelInferRequest,
    ModelInferResponse,
)
from graphferry.server.contents import BadContents, from_raw, from_typed, to_raw
from graphferry.server.datatypes import Array, Datatype
from graphferry.server.signature import Signature, TensorSpec
from graphferry.server.status import Refusal, invalid, listing, quote
from graphferry.server.wire import split_request

MAX_RESPONSE_BYTES = 2**31 - 2**20  # protobuf's limit, less room for the names
_MAX_KNOWN_HEADER_BYTES = 4096  # larger ones hold typed contents, and do not come again

# A request's other parameters are hints or labels, which an ONNX graph cannot see.
_SEQUENCE_PARAMETERS = ("sequence_id", "sequence_start", "sequence_end")
# These choose an encoding over HTTP. Any other on a tensor says where its data is or what it means.
_HARMLESS_TENSOR_PARAMETERS = frozenset({"binary_data", "binary_data_size"})


class Request:
    """A ModelInfer request. Callers repeat the same names and shapes, so those are checked only once."""

    __slots__ = ("_header", "_raw", "id", "model_name", "model_version")

    def __init__(self, payload: bytes) -> None:
        try:
            header, self.id, self._raw = split_request(payload)
            self._header = (_known_header if len(header) <= _MAX_KNOWN_HEADER_BYTES else _Header)(header)
        except DecodeError:
            raise invalid("the message is not a ModelInferRequest") from None
        self.model_name, self.model_version = self._header.model

    def read(self, signature: Signature) -> tuple[dict[str, Array], list[TensorSpec]]:
        """Return the inputs, and the outputs that are wanted."""
        plan, raw = self._header.plan(signature), self._raw
        if raw and len(raw) != len(plan.inputs):
            names = listing(name for name, *_ in plan.inputs)
            raise invalid(f"there are {len(raw)} raw_input_contents; expected one for each of {names}")
        feeds = {}
        for index, (name, datatype, shape, typed) in enumerate(plan.inputs):
            try:
                if not raw:
                    feeds[name] = from_typed(typed or InferTensorContents(), datatype, shape)
                elif typed is None:
                    feeds[name] = from_raw(raw[index], datatype, shape)
                else:
                    raise BadContents("has typed contents in a request with raw contents; expected one kind")
            except BadContents as problem:
                raise invalid(f"input {name!r} {problem}") from None
        return feeds, plan.outputs


class _Input(NamedTuple):
    name: str
    datatype: Datatype
    shape: tuple[int, ...]
    typed: InferTensorContents | None


class _Plan(NamedTuple):
    signature: Signature
    inputs: list[_Input]
    outputs: list[TensorSpec]


class _Header:
    """A request without its id and raw contents."""

    def __init__(self, serialized: bytes) -> None:
        self._message = message = ModelInferRequest.FromString(serialized)
        self._plan: _Plan | None = None
        self.model = message.model_name, message.model_version
        for name in _SEQUENCE_PARAMETERS:
            if name in message.parameters and any(
                value for _, value in message.parameters[name].ListFields()
            ):
                raise invalid(f"the parameter {name!r} is not supported: models keep no state between calls")

    def plan(self, signature: Signature) -> _Plan:
        plan = self._plan
        if plan is None or plan.signature is not signature:
            plan = self._plan = _Plan(
                signature, self._check_inputs(signature), self._check_outputs(signature)
            )
        return plan

    def _check_inputs(self, signature: Signature) -> list[_Input]:
        inputs = {}
        for tensor in self._message.inputs:
            spec = signature.input(tensor.name)
            spec.check(tensor.datatype, tensor.shape)
            _refuse_parameters(f"input {spec.name!r}", tensor.parameters)
            if spec.name in inputs:
                raise invalid(f"input {spec.name!r} is given twice; expected it once")
            typed = tensor.contents if tensor.contents.ListFields() else None
            inputs[spec.name] = _Input(spec.name, spec.datatype, tuple(tensor.shape), typed)
        signature.require_inputs(inputs)
        return list(inputs.values())

    def _check_outputs(self, signature: Signature) -> list[TensorSpec]:
        outputs = {}
        for tensor in self._message.outputs:
            spec = signature.output(tensor.name)
            _refuse_parameters(f"output {spec.name!r}", tensor.parameters)
            if spec.name in outputs:
                raise invalid(f"output {spec.name!r} is requested twice; expected it once")
            outputs[spec.name] = spec
        return list((outputs or signature.outputs).values())


_known_header = lru_cache(maxsize=256)(_Header)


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
