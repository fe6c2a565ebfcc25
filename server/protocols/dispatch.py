"""Taking an inference call of any protocol to its model's queue."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from time import monotonic_ns
from typing import TYPE_CHECKING, Protocol

from grpc import StatusCode

from graphferry.server.core.job import Answer, Cancel, Job, Metadata, Reply
from graphferry.server.core.scheduler import Retired, Scheduler
from graphferry.server.core.servable import Unserved
from graphferry.server.core.statistics import Statistics
from graphferry.server.core.status import StatusError, as_status
from graphferry.server.core.traffic import Traffic
from graphferry.server.repository.repository import Repository
from graphferry.server.telemetry.snapshot import Snapshot

if TYPE_CHECKING:
    from graphferry.server.telemetry.tracing import Tracing


class Request(Protocol[Answer]):
    """An inference call that a protocol has parsed, but not yet checked against a model."""

    def route(self, repository: Repository) -> Scheduler:
        """Find the model, version and signature that the call names, or raise `StatusError`."""

    def make_job(self, scheduler: Scheduler, reply: Reply[Answer]) -> Job[Answer]:
        """Check the call against `scheduler.signature`, or raise `StatusError`.

        Both are called again if that version is replaced before the job is queued.
        """


class Compound(Protocol):
    """A gRPC call of several jobs, which one version has to answer."""

    def route(self, repository: Repository) -> Scheduler:
        """As in `Request`. The scheduler is that of the first job."""

    def submit(self, reply: Reply[bytes]) -> Cancel:
        """Queue the jobs. If this raises, as with `Retired` or `StatusError`, there is no reply."""


class Dispatcher:
    """Finds a call's model, counts the call if it is refused, and traces it."""

    def __init__(
        self,
        repository: Repository,
        traffic: Traffic,
        tracing: "Tracing | None",
        answer_seconds: float | None = None,
    ) -> None:
        """`answer_seconds` is how long `answer` waits."""
        self.repository = repository
        self.traffic = traffic
        self.memory = traffic.memory
        self.unrouted = Statistics()  # of the calls that reached no model
        self._tracing = tracing
        self._answer_seconds = answer_seconds

    def snapshot(self) -> Snapshot:
        return Snapshot(unrouted=self.unrouted.snapshot())

    def start(
        self,
        parse: Callable[[bytes], Request[Answer]],
        payload: bytes,
        reply: Reply[Answer],
        metadata: Metadata,
    ) -> Cancel:
        """Parse and queue a call, without waiting. It gets its reply whatever happens."""
        arrived_ns = monotonic_ns()
        try:
            request = parse(payload)
        except Exception as error:
            return _refuse(error, reply, self.unrouted, arrived_ns)
        return self._submit(request, reply, metadata, arrived_ns)

    def start_compound(
        self,
        parse: Callable[[bytes], Compound],
        payload: bytes,
        reply: Reply[bytes],
        metadata: Metadata,
    ) -> Cancel:
        """Like `start`. Each job counts as a call, but they are traced as one."""
        arrived_ns = monotonic_ns()
        statistics = self.unrouted
        traced_reply = reply
        try:
            request = parse(payload)
            while True:
                first = request.route(self.repository)
                statistics = first.statistics
                if self._tracing:
                    traced_reply = self._tracing.traced(reply, first.name, first.version, metadata)
                with suppress(Retired):
                    return request.submit(traced_reply)
        except Exception as error:
            return _refuse(error, traced_reply, statistics, arrived_ns)

    def refuse(self, status: StatusError, reply: Reply[Answer]) -> Cancel:
        """Turn away a call that has not been parsed."""
        return _refuse(status, reply, self.unrouted, monotonic_ns())

    async def answer(self, request: Request[Answer], metadata: Metadata) -> Answer:
        """Queue a call and wait for its answer, or raise its status. Cancelling this cancels the call."""
        loop = asyncio.get_running_loop()
        replied: asyncio.Future[Answer | StatusError] = loop.create_future()

        def wake(outcome: Answer | StatusError) -> None:
            if not replied.cancelled():
                replied.set_result(outcome)

        def reply(outcome: Answer | StatusError) -> None:
            with suppress(RuntimeError):  # The port has closed, and nobody waits.
                loop.call_soon_threadsafe(wake, outcome)

        cancel = self._submit(request, reply, metadata, monotonic_ns())
        try:
            async with asyncio.timeout(self._answer_seconds):
                outcome = await replied
        except TimeoutError:
            cancel()
            message = f"no answer within {self._answer_seconds:g} s (--rest_api_timeout_in_ms)"
            raise StatusError(StatusCode.DEADLINE_EXCEEDED, message) from None
        except asyncio.CancelledError:  # the caller has hung up
            cancel()
            raise
        if isinstance(outcome, StatusError):
            raise as_status(outcome)  # a copy, or this frame and its tensors would be in a cycle
        return outcome

    def _submit(
        self, request: Request[Answer], reply: Reply[Answer], metadata: Metadata, arrived_ns: int
    ) -> Cancel:
        while True:
            statistics = self.unrouted
            traced_reply = reply
            try:
                scheduler = request.route(self.repository)
                statistics = scheduler.statistics
                if self._tracing:
                    traced_reply = self._tracing.traced(reply, scheduler.name, scheduler.version, metadata)
                job = request.make_job(scheduler, traced_reply)
                job.arrived_ns = arrived_ns
                scheduler.submit(job)
                return partial(scheduler.cancel, job)
            except Retired:  # in the meantime, so its successor is already in place
                continue
            except Exception as error:
                return _refuse(error, traced_reply, statistics, arrived_ns)


def statistics_for(error: Exception, otherwise: Statistics) -> Statistics:
    """Return where a call counts that failed before it had a scheduler."""
    return error.statistics if isinstance(error, Unserved) else otherwise


def _refuse(error: Exception, reply: Reply[Answer], statistics: Statistics, arrived_ns: int) -> Cancel:
    status = as_status(error)
    statistics_for(error, statistics).count_failure(status.code, arrived_ns)
    reply(status)
    return lambda: None
