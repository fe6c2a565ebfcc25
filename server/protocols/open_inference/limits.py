"""How large a response may be, over gRPC and HTTP alike."""

from collections.abc import Sequence

from grpc import StatusCode

from graphferry.protos.wire import MAX_MESSAGE_BYTES
from graphferry.server.core.contents import Raw, Tensor
from graphferry.server.core.status import StatusError

MAX_RESPONSE_BYTES = MAX_MESSAGE_BYTES


def raw_outputs(outputs: Sequence[Tensor]) -> list[Raw]:
    """Return the raw contents of each output, unless they are too many for one response."""
    contents = [output.raw for output in outputs]
    if sum(map(len, contents)) > MAX_RESPONSE_BYTES:
        message = f"the response is over its limit of {MAX_RESPONSE_BYTES} bytes"
        raise StatusError(StatusCode.RESOURCE_EXHAUSTED, message)
    return contents
