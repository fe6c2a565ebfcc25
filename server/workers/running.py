"""One run of a batch in a worker: its tensors' way there and back, and the memory that it needs."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from typing import Any

from grpc import StatusCode

from graphferry.server.core.batch import Batch
from graphferry.server.core.status import StatusError
from graphferry.server.workers.allowance import ALL, Allowance
from graphferry.server.workers.worker import Turn

SHARES = (0, 1 / 16, 1 / 4)  # of the spare memory, which a run is tried with in turn
_LAST_SHARES = (1 / 2, ALL)  # for a call that runs alone
_STEP_BYTES = 1 << 18  # in which shared memory grows
_KEPT_BYTES = 16 << 20  # of it, from one run to the next
_KEPT_BYTES_ON_GPU = 128 << 20  # where touching new pages could take as long as the run
_BYTES_PER_STRING = 160  # as Python's objects and onnxruntime's
_PATIENCE_S = 5  # for other runs in the worker to give memory back


def run(turn: Turn, key: int, batch: Batch, seconds: float) -> float:
    """Finish the batch, and return the share of the spare memory that was enough for it."""
    worker, link = turn.worker, turn.link
    try:
        inputs, end = link.write(batch.inputs())
        if end >= len(link.memory):
            _grow(turn, end + 1, "inputs")
            link.write(batch.inputs())
        names = batch.plan.output_names
        size = len(link.memory)
        request = ("run", turn.number, key, size, inputs, end, names, batch.run_rows, batch.has_all_cores)
        batch.when_abandoned(turn.abandon)
        share, (outputs, end, fed_ns, ran_ns) = _run_with_enough_memory(turn, request, batch, seconds)
        is_large = end > size
        if is_large:
            _fetch_outputs(turn, end)
        batch.finish(link.read(outputs), fed_ns, ran_ns)
        if is_large and share:  # until now, the outputs' charge has covered the answers' copy of them
            worker.tidy(turn)
        return share
    finally:
        if len(link.memory) > (_KEPT_BYTES if batch.is_on_cpu else _KEPT_BYTES_ON_GPU):
            worker.resize(link, 0)


def _run_with_enough_memory(
    turn: Turn, request: tuple[object, ...], batch: Batch, seconds: float
) -> tuple[float, Any]:
    worker = turn.worker
    shares = _shares_for(batch)
    least = batch.plan.strings * _BYTES_PER_STRING  # splitting many takes too long to do it in vain
    if not shares[0] and (not least or least <= worker.allowance.with_share(0)):
        try:
            return 0, worker.ask(turn, request, seconds)
        except MemoryError:
            pass
    for share in _grants(shares, least, worker.allowance):
        with contextlib.suppress(MemoryError), worker.granted(turn, share):
            return share, worker.ask(turn, request, seconds)
    raise _exhausted("the model ran out of memory: this call needs")


def _shares_for(batch: Batch) -> tuple[float, ...]:
    if len(batch.jobs) > 1:  # its halves need less
        return SHARES
    # Native code may abort when an allocation fails.
    return (ALL,) if batch.jobs[0].has_aborted else (*SHARES, *_LAST_SHARES)


def _grants(shares: Sequence[float], least: int, allowance: Allowance) -> Iterator[float]:
    yield from (share for share in shares[:-1] if share and least <= allowance.with_share(share))
    yield shares[-1]
    deadline = time.monotonic() + _PATIENCE_S
    while shares[-1] == ALL and allowance.wait_for_other_runs(deadline):
        yield ALL


def _fetch_outputs(turn: Turn, end: int) -> None:
    worker = turn.worker
    try:
        _grow(turn, end, "outputs")
    except Exception:
        worker.ask(turn, ("discard",))
        worker.tidy(turn)
        raise
    worker.ask(turn, ("deliver", len(turn.link.memory)))


def _grow(turn: Turn, size: int, what: str) -> None:
    if not turn.worker.resize(turn.link, size + -size % _STEP_BYTES):
        raise _exhausted(f"the {what} of this call need")


def _exhausted(subject: str) -> StatusError:
    return StatusError(StatusCode.RESOURCE_EXHAUSTED, f"{subject} more than is free of --memory-bytes")
