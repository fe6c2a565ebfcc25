"""MultiInference: several signatures of one version, on the same examples."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from time import monotonic_ns

from grpc import StatusCode

from graphferry.protos.tf_serving import InferenceTask, ModelSpec, MultiInferenceResponse
from graphferry.protos.wire import field_prefix
from graphferry.server.core.calls import Value
from graphferry.server.core.job import Cancel, Job, Reply
from graphferry.server.core.scheduler import Scheduler
from graphferry.server.core.servable import Servable
from graphferry.server.core.status import StatusError, as_status, invalid
from graphferry.server.protocols.response_size import check_response_size
from graphferry.server.protocols.tf_serving.example_results import Classified, Regressed
from graphferry.server.protocols.tf_serving.examples import ClassifyCall, RegressCall
from graphferry.server.protocols.tf_serving.routing import find_servable
from graphferry.server.repository.repository import Repository

_Call = ClassifyCall[bytes] | RegressCall[bytes]


class UnknownMethod(StatusError):
    """It has the code of what we cannot run, but the call is at fault."""


class MultiInferenceCall:
    """A `dispatch.Compound`. The first task chooses the version, whatever the others name."""

    def __init__(
        self,
        tasks: Sequence[InferenceTask],
        examples: Value,
        encode: Callable[[Classified | Regressed], bytes],
    ) -> None:
        """`encode` returns a serialized InferenceResult."""
        self._tasks = tasks
        self._examples = examples
        self._encode = encode
        self._routed: dict[str, tuple[_Call, Scheduler]] = {}  # by signature

    def route(self, repository: Repository) -> Scheduler:
        spec = self._tasks[0].model_spec if self._tasks else ModelSpec()
        return self.route_in(find_servable(repository, spec))

    def route_in(self, servable: Servable) -> Scheduler:
        if not self._tasks:
            raise invalid("the MultiInferenceRequest has no tasks")
        self._routed = {}
        for task in self._tasks:
            spec = task.model_spec
            name = spec.signature_name or servable.default_signature
            if not spec.name:
                raise invalid("Found ModelSpec with an empty model name.")
            if spec.name != self._tasks[0].model_spec.name:
                raise invalid("All ModelSpecs in a MultiInferenceRequest must access the same model name.")
            if name in self._routed:
                raise invalid(f"Duplicate evaluation of signature: {name}")
            if name not in servable.schedulers and name not in servable.problems:
                raise invalid(f"Requested signature not found in model graph: {name[:200]}")
            call = self._call_for(task)
            self._routed[name] = call, call.route_in(servable)
        return next(scheduler for _, scheduler in self._routed.values())

    def submit(self, reply: Reply[bytes]) -> Cancel:
        results = _Results(len(self._routed), reply)
        jobs = [
            (scheduler, call.make_job(scheduler, partial(results.add, position)))
            for position, (call, scheduler) in enumerate(self._routed.values())
        ]
        queued: list[tuple[Scheduler, Job[bytes]]] = []

        def cancel() -> None:
            for scheduler, job in queued:
                scheduler.cancel(job)

        try:
            for scheduler, job in jobs:
                job.arrived_ns = monotonic_ns()
                scheduler.submit(job)
                queued.append((scheduler, job))
        except Exception:  # One result will always be missing, so the others lead to no reply.
            cancel()
            raise
        return cancel

    def _call_for(self, task: InferenceTask) -> _Call:
        if task.method_name == ClassifyCall.method_name:
            return ClassifyCall(task.model_spec, self._examples, self._encode)
        if task.method_name == RegressCall.method_name:
            return RegressCall(task.model_spec, self._examples, self._encode)
        expected = f"{ClassifyCall.method_name} or {RegressCall.method_name}"
        message = f"Unsupported signature method_name: {task.method_name[:200]}; expected {expected}"
        raise UnknownMethod(StatusCode.UNIMPLEMENTED, message)


class _Results:
    """Replies once every task has ended: with all their results, or with the first task's that failed."""

    def __init__(self, count: int, reply: Reply[bytes]) -> None:
        self._count = count
        self._reply = reply
        self._lock = threading.Lock()
        self._outcomes: dict[int, bytes | StatusError] = {}

    def add(self, position: int, outcome: bytes | StatusError) -> None:
        with self._lock:
            self._outcomes[position] = outcome
            if len(self._outcomes) < self._count:
                return
        try:
            response = self._response()
        except Exception as error:
            response = as_status(error)
        self._outcomes.clear()
        self._reply(response)

    def _response(self) -> bytes | StatusError:
        parts = []
        for _, outcome in sorted(self._outcomes.items()):
            if isinstance(outcome, StatusError):
                return outcome
            parts += [field_prefix(MultiInferenceResponse.RESULTS_FIELD_NUMBER, len(outcome)), outcome]
        check_response_size(sum(map(len, parts)))
        return b"".join(parts)
