"""What every inference call over HTTP has, whatever its body: a job, and a response."""

import abc
from collections.abc import Sequence

from graphferry.server.core.contents import Raw, Tensor
from graphferry.server.core.job import Job, Reply
from graphferry.server.core.plan import Plan
from graphferry.server.core.scheduler import Scheduler
from graphferry.server.core.signature import Signature
from graphferry.server.core.status import StatusError, as_status
from graphferry.server.protocols.open_inference import parameters
from graphferry.server.protocols.open_inference.classification import Classifier
from graphferry.server.protocols.open_inference.http_response import Outputs, Response
from graphferry.server.protocols.open_inference.routing import scheduler_for
from graphferry.server.protocols.response_size import raw_outputs
from graphferry.server.repository.repository import Repository
from graphferry.server.transport.json_bodies.writer import copied

_HEADER_BYTES = 64  # what the queue counts for a call's names and shapes, which is about their size in gRPC


class HttpCall(abc.ABC):
    """A subclass reads a body, and so is a `dispatch.Request`."""

    def __init__(self, model_name: str, model_version: str) -> None:
        self.model_name = model_name
        self.model_version = model_version
        self.response = Response(model_name)
        self.parameters: parameters.Parameters = {}  # of the request itself
        self.class_counts: dict[str, int] = {}  # by output
        self.unchecked_bytes = 0  # how many `check` has to work through
        self.memory = 0  # that the call holds once it has been checked
        self._signature: Signature | None = None  # that `_outcome` is for
        self._outcome: tuple[Plan, Sequence[Raw]] | StatusError

    def check(self, signature: Signature) -> None:
        """Do the slow part of `make_job` ahead of it, on any thread."""
        try:
            self._outcome = self._checked(signature)
        except StatusError as error:
            self._outcome = as_status(error)
        self._signature = signature

    def route(self, repository: Repository) -> Scheduler:
        signature_name = parameters.signature_name(self.parameters)
        return scheduler_for(repository, self.model_name, self.model_version, signature_name)

    def make_job(self, scheduler: Scheduler, reply: Reply[Outputs]) -> Job[Outputs]:
        step = parameters.step_for(scheduler, self.parameters) if self.parameters else None
        if self._signature is not scheduler.signature:
            self.check(scheduler.signature)
        if isinstance(self._outcome, StatusError):
            raise as_status(self._outcome)  # a copy, or this call would be in a cycle
        plan, contents = self._outcome
        classifier = Classifier(plan, self.class_counts) if self.class_counts else None
        specs = classifier.specs if classifier else plan.outputs

        def encode(outputs: list[Tensor]) -> Outputs:
            if classifier:
                outputs = classifier.classified(outputs)
            shapes = [output.shape for output in outputs]
            contents = list(map(copied, raw_outputs(outputs)))
            return Outputs(scheduler.version, specs, shapes, contents)

        size = _HEADER_BYTES + len(self.response.id) + sum(map(len, contents))
        return Job(plan, contents, size, encode, reply, step)

    @abc.abstractmethod
    def _checked(self, signature: Signature) -> tuple[Plan, Sequence[Raw]]:
        """Return the call's plan and its inputs' contents, or raise `StatusError`."""
