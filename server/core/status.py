"""How a call fails. Every protocol uses gRPC's codes, and the HTTP port translates them."""

import logging
from collections.abc import Iterable
from itertools import islice
from typing import Any

from grpc import StatusCode

from graphferry.errors import GraphferryError

log = logging.getLogger(__name__)

# Details travel percent-encoded, up to three bytes for one, and clients drop trailers over 8 KiB.
_MAX_DETAILS_BYTES = 2000
_MAX_QUOTED_CHARACTERS = 200
_MAX_LISTED = 64


class StatusError(GraphferryError):
    """A call's status when it has no answer. The message goes to the caller."""

    def __init__(self, code: StatusCode, message: str) -> None:
        shortened = message.encode(errors="replace")[:_MAX_DETAILS_BYTES]
        super().__init__(shortened.decode(errors="ignore"))
        self.code = code

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.code, str(self))


def invalid(message: str) -> StatusError:
    return StatusError(StatusCode.INVALID_ARGUMENT, message)


def cancelled() -> StatusError:
    return StatusError(StatusCode.CANCELLED, "the call ended before its turn")


def stopping() -> StatusError:
    return StatusError(StatusCode.UNAVAILABLE, "the server is stopping")


def needs_model_control() -> StatusError:
    return StatusError(
        StatusCode.PERMISSION_DENIED, "loading and unloading need the server's --model-control"
    )


def overdue(seconds: float) -> StatusError:
    return StatusError(StatusCode.DEADLINE_EXCEEDED, f"the run was ended after {seconds:g} s (--run-seconds)")


def as_status(error: Exception) -> StatusError:
    """Return the status for any error. One that we did not raise on purpose goes to the log instead."""
    if isinstance(error, StatusError):
        return StatusError(error.code, str(error))  # without the traceback, whose frames hold the tensors
    log.error("a call failed inside the server", exc_info=error)
    return StatusError(StatusCode.INTERNAL, f"the server failed with {type(error).__name__}; see its log")


def quote(text: str) -> str:
    """Quote a caller's text, cut short enough to leave room for the rest of a message."""
    if len(text) > _MAX_QUOTED_CHARACTERS:
        return f"{text[:_MAX_QUOTED_CHARACTERS]!r}..."
    return repr(text)


def listing(names: Iterable[str]) -> str:
    first = [quote(name) for name in islice(names, _MAX_LISTED + 1)]
    if len(first) > _MAX_LISTED:
        first[-1] = "and more"
    return ", ".join(first) or "none"
