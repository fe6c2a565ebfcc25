"""A :predict call."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from graphferry.protos.tf_serving import ModelSpec
from graphferry.server.core.contents import Tensor
from graphferry.server.core.job import Job, Reply
from graphferry.server.core.scheduler import Scheduler
from graphferry.server.core.servable import Servable
from graphferry.server.core.signature import Signature, TensorSpec
from graphferry.server.core.status import StatusError, as_status, invalid, listing
from graphferry.server.protocols.tf_serving.planning import plan_for
from graphferry.server.protocols.tf_serving.rest.inputs import Inputs, only_input, read_inputs
from graphferry.server.protocols.tf_serving.rest.outputs import JsonAnswer, by_columns, by_rows
from graphferry.server.protocols.tf_serving.routing import find_servable, scheduler_for
from graphferry.server.repository.repository import Repository
from graphferry.server.transport.json_bodies.writer import copied

_HEADER_BYTES = 64  # what the queue counts for a call's names and shapes
_USE_COLUMNS = "send 'inputs' in place of 'instances' to get the outputs by columns"


class JsonPredictCall:
    """A `dispatch.Request`. Making it takes time, and needs the model, since JSON has no datatypes."""

    def __init__(self, spec: ModelSpec, document: dict[str, Any], repository: Repository) -> None:
        self._spec = spec
        self._is_by_rows = "instances" in document
        self._inputs = Inputs([], [])
        self._problem: StatusError | None = None  # It waits for `make_job`, to count against the model.
        signature = self._signature(find_servable(repository, spec))
        try:
            self._inputs = read_inputs(document, signature)
        except StatusError as error:
            self._problem = as_status(error)
        self.size = _HEADER_BYTES + sum(map(len, self._inputs.contents))

    def route(self, repository: Repository) -> Scheduler:
        servable = find_servable(repository, self._spec)
        given = self._inputs.given
        if not self._inputs.are_named:  # A version that has loaded since may have another name for it.
            given[0] = given[0]._replace(name=only_input(self._signature(servable)).name)
        return scheduler_for(servable, self._spec.signature_name, given)

    def make_job(self, scheduler: Scheduler, reply: Reply[JsonAnswer]) -> Job[JsonAnswer]:
        if self._problem:
            raise as_status(self._problem)  # a copy, or this call would be in a cycle
        plan = plan_for(scheduler.signature, self._inputs.given)
        encode = partial(_answer, self._is_by_rows, plan.outputs)
        return Job(plan, self._inputs.contents, self.size, encode, reply)

    def _signature(self, servable: Servable) -> Signature:
        name = self._spec.signature_name or servable.default_signature
        if name not in servable.schedulers and name not in servable.problems:
            missing = f'Serving signature name: "{name[:200]}" not found in signature def'
            raise invalid(f"{missing}; expected {listing(servable.schedulers)}")
        return servable.scheduler(name).signature


def _answer(is_by_rows: bool, specs: Sequence[TensorSpec], outputs: list[Tensor]) -> JsonAnswer:
    if is_by_rows:
        _check_rows(specs, outputs)
    kept = [Tensor(shape, copied(raw)) for shape, raw in outputs]
    write = by_rows if is_by_rows else by_columns
    return JsonAnswer(sum(len(raw) for _, raw in kept), write(specs, kept))


def _check_rows(specs: Sequence[TensorSpec], outputs: list[Tensor]) -> None:
    for spec, (shape, _) in zip(specs, outputs, strict=True):
        if not shape:
            raise invalid(f"Tensor name: {spec.name} has no shape information, as a scalar; {_USE_COLUMNS}")
        if shape[0] != (rows := outputs[0].shape[0]):
            sizes = f"{shape[0]} expecting: {rows}"
            raise invalid(f"Tensor name: {spec.name} has inconsistent batch size: {sizes}; {_USE_COLUMNS}")
