"""The calls that share a run, and the backend that runs them."""

from collections.abc import Callable, Sequence
from time import monotonic_ns
from typing import Any, Protocol

from graphferry.errors import GraphferryError
from graphferry.server.core.contents import Raw, Tensor
from graphferry.server.core.job import Job
from graphferry.server.core.padding import filler, missing_rows
from graphferry.server.core.signature import Signature

# These cross to a worker and back for every run, so they are plain tuples.
Shape = tuple[int, ...]
Input = tuple[str, Shape, Sequence[Raw]]  # its name, its stacked shape, and the parts of its contents
Output = tuple[Sequence[int], Shape, Raw]  # each call's bytes of it, its stacked shape, and its contents


class Counted(list[int]):
    """Each call's bytes of an output that has a row for each box, with each call's number of boxes."""

    def __init__(self, shares: Sequence[int], boxes: Sequence[int]) -> None:
        super().__init__(shares)
        self.boxes = boxes


class Batch:
    """Calls from different protocols can share one."""

    def __init__(
        self, jobs: list[Job[Any]], *, has_all_cores: bool, is_slow: bool, is_on_cpu: bool = True
    ) -> None:
        self.jobs = jobs
        self.plan = jobs[0].plan
        self.rows = [job.plan.rows for job in jobs]
        self.padding = 0  # rows after those
        self.run_rows = self.rows  # with the padding as one more call, whose answer is dropped
        self.has_all_cores = has_all_cores  # nothing else runs or waits
        self.is_slow = is_slow  # going by the model's last runs
        self.is_on_cpu = is_on_cpu
        self.began_ns = self.fed_ns = self.ran_ns = monotonic_ns()
        self.answers: list[Any] = []
        self.is_abandoned = False
        self._interrupt: Callable[[], None] | None = None

    def pad(self, sizes: Sequence[int]) -> None:
        """Fill it up to the next of `sizes`, unless the padding may be why its one call has failed."""
        first = self.jobs[0]
        has_failed = len(self.jobs) == 1 and (first.has_failed_padded or first.deaths)
        if self.plan.stack_key and not has_failed and (padding := missing_rows(sum(self.rows), sizes)):
            self.padding, self.run_rows = padding, [*self.rows, padding]

    def inputs(self) -> list[Input]:
        """Return the calls' inputs, one after another along the first axis."""
        inputs: list[Input] = []
        row = filler(self.jobs) if self.padding else None
        for position, (spec, shape) in enumerate(self.plan.inputs):
            if len(self.run_rows) == 1 or spec.is_shared_by_rows:
                inputs.append((spec.name, shape, [self.jobs[0].contents[position]]))
            else:
                parts = [job.contents[position] for job in self.jobs]
                if row:
                    parts += [row[spec.name]] * self.padding
                inputs.append((spec.name, (sum(self.run_rows), *shape[1:]), parts))
        return inputs

    def finish(self, outputs: list[Output], fed_ns: int, ran_ns: int) -> None:
        """Encode each call's own rows of the outputs. The model ran from `fed_ns` to `ran_ns`."""
        self.fed_ns, self.ran_ns = fed_ns, ran_ns
        if len(self.run_rows) == 1:
            self.answers = [self.jobs[0].encode([Tensor(shape, raw) for _, shape, raw in outputs])]
            return
        by_call = zip(*[_unstack(output, self.run_rows) for output in outputs], strict=True)
        self.answers = [job.encode(list(own)) for job, own in zip(self.jobs, by_call, strict=False)]

    def abandon(self) -> None:
        """Say that every caller has gone."""
        self.is_abandoned = True
        if self._interrupt:
            self._interrupt()

    def when_abandoned(self, interrupt: Callable[[], None]) -> None:
        """Name the way to stop the run. It must not block, and may be called twice, or late."""
        self._interrupt = interrupt
        if self.is_abandoned:
            interrupt()


class RunAgain(GraphferryError):
    """The run was lost, and none of its calls is known to be at fault."""


class NotByRows(GraphferryError):
    """The outputs of stacked calls do not have a row for each input row."""


class Backend(Protocol):
    """A loaded model, in this process or another. Several threads may run it at once."""

    signature: Signature

    @property
    def is_suspect(self) -> bool:
        """Whether it has crashed lately. Its runs then take turns, so that the next crash has one cause."""

    @property
    def most_calls(self) -> int:
        """That a batch should have now."""

    @property
    def batch_sizes(self) -> tuple[int, ...]:
        """The numbers of rows that a batch should be padded to, in rising order. Only a GPU has any."""

    def run(self, batch: Batch) -> None:
        """Call `batch.finish`, or raise `StatusError`, `RunAgain` or `NotByRows`."""

    def close(self) -> None:
        """Free the model. It has no run."""


def _unstack(output: Output, rows: Sequence[int]) -> list[Tensor]:
    shares, shape, raw = output
    if isinstance(shares, Counted):
        rows = shares.boxes
    row_shape = shape[1:]
    tensors = []
    start = 0
    for count, share in zip(rows, shares, strict=True):
        tensors.append(Tensor((count, *row_shape), raw[start : start + share]))
        start += share
    return tensors
