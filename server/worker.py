"""A model's thread and its queue."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from queue import SimpleQueue

from grpc import StatusCode

from graphferry.server.datatypes import Array
from graphferry.server.model import Interrupt, Model
from graphferry.server.signature import TensorSpec
from graphferry.server.status import Refusal, as_refusal

MAX_CALLS = 256
MAX_BYTES = 1 << 30


@dataclass(slots=True, eq=False)
class Job:
    feeds: dict[str, Array]
    outputs: Sequence[TensorSpec]
    size: int  # of the request, in bytes
    finish: Callable[[list[Array] | Refusal], None]  # called once, on the worker's thread; must not raise
    interrupt: Interrupt = field(default_factory=Interrupt)  # set when nobody waits for the answer


class Worker:
    """Runs one version of a model: each job on its own, in order of arrival.

    Jobs are never stacked into a batch, since nothing has shown that the model's rows are independent.
    """

    def __init__(self, name: str, version: str, model: Model) -> None:
        self.name, self.version, self.model = name, version, model
        self._queue: SimpleQueue[Job | None] = SimpleQueue()
        self._lock = threading.Lock()
        self._unfinished: set[Job] = set()
        self._unfinished_bytes = 0
        self._closed = False
        self._thread = threading.Thread(target=self._work, name=f"model {name}", daemon=True)
        self._thread.start()

    def submit(self, job: Job) -> None:
        with self._lock:
            if self._closed:
                raise Refusal(StatusCode.UNAVAILABLE, f"model {self.name!r} is shutting down")
            if len(self._unfinished) >= MAX_CALLS or self._unfinished_bytes + job.size > MAX_BYTES:
                message = f"the queue of model {self.name!r} is full ({MAX_CALLS} calls or {MAX_BYTES} bytes)"
                raise Refusal(StatusCode.RESOURCE_EXHAUSTED, message)
            self._unfinished.add(job)
            self._unfinished_bytes += job.size
            self._queue.put(job)

    def close(self) -> None:
        """Cancel the jobs that are left, and wait for the thread to end."""
        with self._lock:
            self._closed = True
            for job in self._unfinished:
                job.interrupt.set()
            self._queue.put(None)
        self._thread.join()

    def _work(self) -> None:
        while job := self._queue.get():
            self._complete(job)
            del job  # or an idle model would keep the last call and its tensors

    def _complete(self, job: Job) -> None:
        result = self._run(job)
        with self._lock:
            self._unfinished.remove(job)
            self._unfinished_bytes -= job.size
        job.finish(result)

    def _run(self, job: Job) -> list[Array] | Refusal:
        if job.interrupt.is_set:
            return Refusal(StatusCode.CANCELLED, "the call ended before its turn")
        try:
            return self.model.run(job.feeds, job.outputs, job.interrupt)
        except Exception as error:
            return as_refusal(error)
