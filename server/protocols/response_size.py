"""The limit on a response of any protocol, which is protobuf's."""

from collections.abc import Sequence

from grpc import StatusCode

from graphferry.protos.wire import MAX_MESSAGE_BYTES
from graphferry.server.core.contents import Raw, Tensor
from graphferry.server.core.status import StatusError


def check_response_size(size: int) -> None:
    if size > MAX_MESSAGE_BYTES:
        message = f"the response is over its limit of {MAX_MESSAGE_BYTES} bytes"
        raise StatusError(StatusCode.RESOURCE_EXHAUSTED, message)


def raw_outputs(outputs: Sequence[Tensor]) -> list[Raw]:
    """Return the raw contents of each output, unless they are too many for one response."""
    contents = [output.raw for output in outputs]
    check_response_size(sum(map(len, contents)))
    return contents
