"""One run of a batch in a worker: its tensors' way there and back, and the memory that it needs."""

import contextlib
import math
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from grpc import StatusCode

from graphferry.server.core.batch import Batch
from graphferry.server.core.status import StatusError
from graphferry.server.workers.allowance import ALL
from graphferry.server.workers.link import lay_out
from graphferry.server.workers.worker import Turn, Worker

_STEP_BYTES = 1 << 18  # in which shared memory grows
_PATIENCE_S = 5  # for other runs in the worker to give memory back
_KEPT_BYTES = 16 << 20  # of it, from one run to the next
_BYTES_PER_STRING = 160  # as Python's objects and onnxruntime's


class Run:
    def __init__(self, worker: Worker, turn: Turn, key: int, batch: Batch, seconds: float) -> None:
        self._worker = worker
        self._turn = turn
        self._key = key
        self._batch = batch
        self._seconds = seconds

    def complete(self, shares: Sequence[float]) -> float:
        """Finish the batch, and return the first of these shares of the spare memory that was enough."""
        worker, turn, link = self._worker, self._turn, self._turn.link
        try:
            request = self._write_inputs()
            self._batch.when_abandoned(partial(worker.abandon, turn))
            share, (outputs, end, fed_ns, ran_ns) = self._run_with_enough_memory(request, shares)
            is_large = end > len(link.memory)
            if is_large:
                self._fetch_outputs(end)
            memory = link.memory
            outputs = [(shape, memory[start:stop], parts) for shape, (start, stop), parts in outputs]
            self._batch.finish(outputs, fed_ns, ran_ns)
            if is_large and share:  # until now, the outputs' charge has covered the answers' copy of them
                worker.allowance.measure()
            return share
        finally:
            turn.deadline = math.inf
            if len(link.memory) > _KEPT_BYTES:
                worker.resize(link, 0)

    def _write_inputs(self) -> tuple[object, ...]:
        """Return the arguments of `child.Handler.run` that follow the turn."""
        batch, link = self._batch, self._turn.link
        inputs = batch.inputs()
        spans, end = lay_out([sum(map(len, parts)) for _, _, parts in inputs])
        if end >= len(link.memory):
            self._grow(end + 1, "inputs")
        described = []
        for (name, shape, parts), span in zip(inputs, spans, strict=True):
            link.write(span[0], parts)
            described.append((name, shape, span))
        names = batch.plan.output_names
        return self._key, len(link.memory), described, end, names, batch.rows, batch.has_all_cores

    def _run_with_enough_memory(
        self, request: tuple[object, ...], shares: Sequence[float]
    ) -> tuple[float, Any]:
        least = self._batch.plan.strings * _BYTES_PER_STRING
        for share in shares:
            if least and share != shares[-1] and least > self._worker.allowance.with_share(share):
                continue  # splitting so many takes too long to do it in vain
            try:
                if not share:
                    return share, self._run(request)
                with self._worker.granted(self._turn, share):
                    return share, self._run(request)
            except MemoryError:
                continue
        deadline = time.monotonic() + _PATIENCE_S
        while shares[-1] == ALL and self._worker.allowance.wait_for_other_runs(deadline):
            with contextlib.suppress(MemoryError), self._worker.granted(self._turn, ALL):
                return ALL, self._run(request)
        raise _exhausted("the model ran out of memory: this call needs")

    def _run(self, request: tuple[object, ...]) -> Any:
        turn = self._turn
        if self._seconds:
            turn.deadline = time.monotonic() + self._seconds
        try:
            return self._worker.ask(turn, "run", turn.number, *request)
        finally:
            turn.deadline = math.inf

    def _fetch_outputs(self, end: int) -> None:
        try:
            self._grow(end, "outputs")
        except Exception:
            self._worker.ask(self._turn, "discard")
            self._worker.allowance.measure()
            raise
        self._worker.ask(self._turn, "deliver", len(self._turn.link.memory))

    def _grow(self, size: int, what: str) -> None:
        if not self._worker.resize(self._turn.link, size + -size % _STEP_BYTES):
            raise _exhausted(f"the {what} of this call need")


def _exhausted(subject: str) -> StatusError:
    return StatusError(StatusCode.RESOURCE_EXHAUSTED, f"{subject} more than is free of --memory-bytes")
