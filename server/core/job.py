"""One call, from the moment that it has been checked until it is answered."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from graphferry.server.core.contents import Raw, Tensor
from graphferry.server.core.plan import Plan
from graphferry.server.core.status import StatusError

Answer = TypeVar("Answer")  # whatever a protocol makes of a call's outputs

Reply = Callable[[Answer | StatusError], None]
"""Takes a call's answer or its status. It is called once, on any thread, and must not raise."""

Cancel = Callable[[], None]
"""Says that a call's caller has gone. It may be called at any time, on any thread."""

Metadata = Iterable[tuple[str, str | bytes]]
"""A call's headers, with their names in lower case."""


class Step(NamedTuple):
    """A call's place in a sequence, whose state the server keeps."""

    sequence_id: int | str
    is_start: bool
    is_end: bool
    ensemble: tuple[str, str] | None = (
        None  # the name and version that the caller called, if this is a member
    )


@dataclass(slots=True, eq=False)
class Job(Generic[Answer]):
    """A call ends in two steps, `encode` and `reply`, and is counted and leaves the queue between them.

    So an answer that cannot be encoded counts as a failure, and a caller that has its answer never finds its
    own call still in the queue or missing from the metrics.
    """

    plan: Plan
    contents: Sequence[Raw]  # one for each of the plan's inputs
    size: int  # in bytes, as the queue's limit counts it
    # Gets each of the plan's outputs, on the model's thread, and copies what it keeps of their contents.
    # It may raise `StatusError`.
    encode: Callable[[list[Tensor]], Answer]
    reply: Reply[Answer]
    step: Step | None = None  # only for a scheduler that keeps state
    arrived_ns: int = 0  # by `time.monotonic_ns`
    is_cancelled: bool = False
    deaths: int = 0  # of workers, while it ran as a batch of one
    has_aborted: bool = False  # the last of those
    has_failed_padded: bool = False  # as a batch of one
