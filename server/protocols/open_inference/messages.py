"""ModelInfer's messages: a request checked against a model, and arrays made into a response."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from google.protobuf.message import DecodeError
from grpc import StatusCode

from graphferry.protos.inference import InferParameter, ModelInferRequest, ModelInferResponse
from graphferry.server.core.contents import BadContents, Raw, from_raw, from_typed, to_raw
from graphferry.server.core.datatypes import Array
from graphferry.server.core.plan import Input, Plan
from graphferry.server.core.signature import Signature, TensorSpec
from graphferry.server.core.status import StatusError, invalid, listing, quote
from graphferry.server.protocols.open_inference import wire

MAX_RESPONSE_BYTES = 2**31 - 2**20  # protobuf's limit, less room for the names
_MAX_KNOWN_HEADER_BYTES = 4096  # larger ones hold typed contents, and do not come again

# A request's other parameters are hints or labels, which an ONNX graph cannot see.
_SEQUENCE_PARAMETERS = ("sequence_id", "sequence_start", "sequence_end")
# These choose an encoding over HTTP. Any other on a tensor says where its data is or what it means.
_HARMLESS_TENSOR_PARAMETERS = frozenset({"binary_data", "binary_data_size"})


def read_request(payload: bytes) -> tuple["Header", str, list[Raw]]:
    """Return a request's header, id and raw contents."""
    try:
        header, request_id, raw = wire.split_request(payload)
        return (_known_header if len(header) <= _MAX_KNOWN_HEADER_BYTES else Header)(header), request_id, raw
    except DecodeError:
        raise invalid("the message is not a ModelInferRequest") from None


class Header:
    """A request without its id and raw contents. Callers repeat these, so each is checked only once."""

    def __init__(self, serialized: bytes) -> None:
        self._message = message = ModelInferRequest.FromString(serialized)
        self._is_typed = any(tensor.contents.ListFields() for tensor in message.inputs)
        self._plan: Plan | None = None
        self.model_name, self.model_version = message.model_name, message.model_version

    def plan(self, signature: Signature) -> Plan:
        plan = self._plan
        if plan is None or plan.signature is not signature:
            self._check_parameters()
            plan = self._plan = Plan(signature, self._check_inputs(signature), self._check_outputs(signature))
        return plan

    def contents(self, plan: Plan, raw: list[Raw]) -> list[Raw]:
        """Return the raw contents of each input, once they are known to fit it."""
        if list(map(len, raw)) == plan.plain_sizes and not self._is_typed:
            return raw
        if raw and len(raw) != len(plan.inputs):
            names = listing(spec.name for spec, _ in plan.inputs)
            raise invalid(f"there are {len(raw)} raw_input_contents; expected one for each of {names}")
        contents = raw[:]
        for index, ((spec, shape), tensor) in enumerate(zip(plan.inputs, self._message.inputs, strict=True)):
            try:
                if not raw:
                    contents.append(to_raw(from_typed(tensor.contents, spec.datatype, shape), spec.datatype))
                elif tensor.contents.ListFields():
                    raise BadContents("has typed contents in a request with raw contents; expected one kind")
                else:
                    from_raw(raw[index], spec.datatype, shape)
            except BadContents as problem:
                raise invalid(f"input {spec.name!r} {problem}") from None
        return contents

    def _check_parameters(self) -> None:
        parameters = self._message.parameters
        for name in _SEQUENCE_PARAMETERS:
            if name in parameters and any(value for _, value in parameters[name].ListFields()):
                raise invalid(f"the parameter {name!r} is not supported: models keep no state between calls")

    def _check_inputs(self, signature: Signature) -> list[Input]:
        inputs = {}
        for tensor in self._message.inputs:
            spec = signature.input(tensor.name)
            spec.check(tensor.datatype, tensor.shape)
            _refuse_parameters(f"input {spec.name!r}", tensor.parameters)
            if spec.name in inputs:
                raise invalid(f"input {spec.name!r} is given twice; expected it once")
            inputs[spec.name] = Input(spec, tuple(tensor.shape))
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


_known_header = lru_cache(maxsize=1024)(Header)


def write_response(name: str, version: str, request_id: str, plan: Plan, arrays: Sequence[Array]) -> bytes:
    """Return a serialized response. Its contents are raw: tritonclient reads nothing else."""
    shapes = [array.shape for array in arrays]
    known_shapes, header = plan.last_response
    if shapes != known_shapes:
        response = ModelInferResponse(model_name=name, model_version=version)
        for spec, shape in zip(plan.outputs, shapes, strict=True):
            response.outputs.add(name=spec.name, datatype=spec.datatype.name, shape=shape)
        plan.last_response = shapes, (header := response.SerializeToString())
    raw = [to_raw(array, spec.datatype) for spec, array in zip(plan.outputs, arrays, strict=True)]
    if sum(map(len, raw)) > MAX_RESPONSE_BYTES:
        raise StatusError(
            StatusCode.RESOURCE_EXHAUSTED, f"the response is over its limit of {MAX_RESPONSE_BYTES} bytes"
        )
    return wire.join_response(header, request_id, raw)


def _refuse_parameters(owner: str, parameters: Mapping[str, InferParameter]) -> None:
    if unsupported := set(parameters) - _HARMLESS_TENSOR_PARAMETERS:
        raise invalid(f"{owner} has the parameter {quote(min(unsupported))}, which is not supported")
