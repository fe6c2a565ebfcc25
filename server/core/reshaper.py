"""A model that callers see with other shapes than its own."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from graphferry.server.core.contents import Tensor
from graphferry.server.core.job import Answer, Job, Step
from graphferry.server.core.labelled import labelled, labels_of
from graphferry.server.core.plan import GivenInput, Plan
from graphferry.server.core.scheduler import KeepsState, Scheduler
from graphferry.server.core.signature import ANY_SIZE, Signature, fits
from graphferry.server.core.statistics import Totals
from graphferry.server.core.status import StatusError, invalid

Shape = tuple[int, ...]

_MOST_PLANS = 256


class Reshape(NamedTuple):
    """Two patterns of one tensor's shape. Their axes of any size are the same ones, in the same order."""

    outside: Shape
    inside: Shape

    def inwards(self, shape: Sequence[int]) -> Shape:
        return _converted(shape, self.outside, self.inside)

    def outwards(self, shape: Sequence[int]) -> Shape:
        return _converted(shape, self.inside, self.outside)


def _converted(shape: Sequence[int], old: Shape, new: Shape) -> Shape:
    variable = (shape[axis] for axis, size in enumerate(old) if size == ANY_SIZE)
    return tuple(next(variable) if size == ANY_SIZE else size for size in new)


class Reshaper:
    """A `Scheduler` with a signature of its own. No element moves, so a job changes only its plan.

    The model's scheduler gets the job itself, and batches, cancels and counts it as any other.
    """

    def __init__(
        self,
        model: Scheduler,
        signature: Signature,
        inputs: Mapping[str, Reshape],
        outputs: Mapping[str, Reshape],
    ) -> None:
        self.name = model.name
        self.version = model.version
        self.signature = signature
        self.policy = model.policy
        self.statistics = model.statistics
        self._model = model
        self._inputs = inputs
        self._outputs = outputs
        self._plans: dict[Plan, Plan] = {}  # the model's own for each of the callers', which they repeat
        self.changes_shapes = bool(inputs or outputs)
        if not self.changes_shapes:  # The signature only says more, so calls need not pass through here.
            self.submit = model.submit  # type: ignore[method-assign]

    @property
    def is_running(self) -> bool:
        return self._model.is_running

    def totals(self) -> Totals:
        return self._model.totals()

    def submit(self, job: Job[Any]) -> None:
        plan, encode = job.plan, job.encode
        job.plan = self._plans.get(plan) or self._new_plan(plan)
        if self._outputs:
            job.encode = partial(self._encode, plan.output_names, encode)
        try:
            self._model.submit(job)
        except Exception:
            job.plan, job.encode = plan, encode
            raise

    def miss(self, step: Step, status: StatusError) -> None:
        if isinstance(self._model, KeepsState):
            self._model.miss(step, status)

    def cancel(self, job: Job[Any]) -> None:
        self._model.cancel(job)

    def retire(self) -> None:
        self._model.retire()

    def close(self) -> None:
        self._model.close()

    def _new_plan(self, outside: Plan) -> Plan:
        inputs = []
        for spec, shape in outside.inputs:
            reshape = self._inputs.get(spec.name)
            inputs.append(
                GivenInput(spec.name, spec.datatype.name, reshape.inwards(shape) if reshape else shape)
            )
        if len(self._plans) >= _MOST_PLANS:
            self._plans.clear()
        inside = self._plans[outside] = Plan(self._model.signature, inputs, outside.output_names)
        return inside

    def _encode(
        self, names: Sequence[str], encode: Callable[[list[Tensor]], Answer], outputs: list[Tensor]
    ) -> Answer:
        return encode([self._shown(name, output) for name, output in zip(names, outputs, strict=True)])

    def _shown(self, name: str, output: Tensor) -> Tensor:
        reshape = self._outputs.get(name)
        if reshape is None:
            return output
        if not fits(output.shape, reshape.inside):
            expected = f"the `reshape` of config.pbtxt expects {list(reshape.inside)}"
            raise invalid(f"output {name!r} has shape {list(output.shape)} in the model, but {expected}")
        return labelled(
            reshape.outwards(output.shape), output.raw, labels_of(self.signature.outputs[name], output)
        )
