"""What an inference call may not ask for, over gRPC and HTTP alike."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from grpc import StatusCode

from graphferry.server.core.contents import Raw, Tensor
from graphferry.server.core.status import StatusError, invalid, quote

MAX_RESPONSE_BYTES = 2**31 - 2**20  # protobuf's limit, less room for the names

# A request's other parameters are hints or labels, which an ONNX graph cannot see.
_SEQUENCE_PARAMETERS = ("sequence_id", "sequence_start", "sequence_end")
# These choose an encoding over HTTP. Any other on a tensor says where its data is or what it means.
_HARMLESS_TENSOR_PARAMETERS = frozenset({"binary_data", "binary_data_size"})


def check_request_parameters(parameters: Mapping[str, object]) -> None:
    """Clients send the parameters of a sequence with every call, as zero or false."""
    for name in _SEQUENCE_PARAMETERS:
        if parameters.get(name):
            raise invalid(f"the parameter {name!r} is not supported: models keep no state between calls")


def check_tensor_parameters(side: str, tensors: Iterable[tuple[str, Collection[str]]]) -> None:
    """`side` is "input" or "output". `tensors` has the name of each, and the names of its parameters."""
    for name, parameters in tensors:
        unsupported = set(parameters) - _HARMLESS_TENSOR_PARAMETERS
        if unsupported:
            first = quote(min(unsupported))
            raise invalid(f"{side} {name!r} has the parameter {first}, which is not supported")


def raw_outputs(outputs: Sequence[Tensor]) -> list[Raw]:
    """Return the raw contents of each output, unless they are too many for one response."""
    contents = [output.raw for output in outputs]
    if sum(map(len, contents)) > MAX_RESPONSE_BYTES:
        message = f"the response is over its limit of {MAX_RESPONSE_BYTES} bytes"
        raise StatusError(StatusCode.RESOURCE_EXHAUSTED, message)
    return contents
