"""The inputs and outputs that the server adds to a step of a sequence: its state, and the controls."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from graphferry.server.core.contents import Raw, Tensor, joined_elements
from graphferry.server.core.datatypes import BYTES
from graphferry.server.core.job import Step
from graphferry.server.core.plan import GivenInput, Plan
from graphferry.server.core.signature import Signature, TensorSpec
from graphferry.server.core.status import StatusError, invalid, quote

MAX_ID_CHARACTERS = 128  # as in Triton


@dataclass(frozen=True)
class State:
    """An input that gets what an output gave in the step before."""

    input: TensorSpec
    output_name: str
    initial: Tensor
    is_visible: bool = False  # whether callers may have the output too


@dataclass(frozen=True)
class Flag:
    """A control that tells the model whether something holds of a step."""

    input: TensorSpec
    holds: Callable[[Step], bool]
    false_true: tuple[bytes, bytes]

    def contents(self, step: Step) -> bytes:
        return self.false_true[self.holds(step)]


@dataclass(frozen=True)
class CorrelationId:
    """A control that tells the model a step's sequence."""

    input: TensorSpec

    def contents(self, step: Step) -> bytes:
        datatype = self.input.datatype
        if isinstance(step.sequence_id, str) != (datatype is BYTES):
            expected = "a string" if datatype is BYTES else "a number"
            raise invalid(f"the sequence_id must be {expected}, as the model's input {self.input.name!r} is")
        if isinstance(step.sequence_id, str):
            return joined_elements([step.sequence_id.encode(errors="replace")])
        size = datatype.dtype.itemsize
        return (step.sequence_id % (1 << 8 * size)).to_bytes(size, "little")  # Triton keeps the low bits too


Control = Flag | CorrelationId


class Stepping:
    """Turns a caller's step into a call of the model, and takes the next state from its outputs."""

    def __init__(
        self, model: Signature, states: Sequence[State], controls: Sequence[Control], *, has_rows: bool
    ) -> None:
        """`has_rows` says that the first axis of every tensor is the batch."""
        self._model = model
        self._states = states
        self._controls = controls
        self._has_rows = has_rows
        self.initial_state = [state.initial for state in states]

        supplied = {state.input.name for state in states} | {control.input.name for control in controls}
        hidden = {state.output_name for state in states if not state.is_visible}
        self.signature = Signature(
            inputs={name: spec for name, spec in model.inputs.items() if name not in supplied},
            outputs={name: spec for name, spec in model.outputs.items() if name not in hidden},
            defaults={name: spec for name, spec in model.defaults.items() if name not in supplied},
        )

    def check(self, plan: Plan, step: Step) -> None:
        """Refuse a step that could not run, whatever the state."""
        for spec, shape in plan.inputs if self._has_rows else ():
            if spec.name in self.signature.inputs and shape[:1] not in ((), (1,)):
                raise invalid(
                    f"a step must specify batch-size 1, but input {spec.name!r} has {shape[0]} rows"
                )
        for control in self._controls:
            control.contents(step)

    def call(
        self, plan: Plan, contents: Sequence[Raw], step: Step, state: Sequence[Tensor]
    ) -> tuple[Plan, list[Raw]]:
        """Return the model's own plan and contents. Its outputs begin with those that the caller wants."""
        inputs: list[tuple[TensorSpec, tuple[int, ...]]] = [*plan.inputs]
        inputs += [(each.input, tensor.shape) for each, tensor in zip(self._states, state, strict=True)]
        inputs += [(control.input, self._shape_of(control)) for control in self._controls]
        given = [GivenInput(spec.name, spec.datatype.name, shape) for spec, shape in inputs]
        outputs = dict.fromkeys([*plan.output_names, *(each.output_name for each in self._states)])
        added = [tensor.raw for tensor in state] + [control.contents(step) for control in self._controls]
        return Plan(self._model, given, outputs), [*contents, *added]

    def next_state(self, plan: Plan, outputs: Sequence[Tensor]) -> list[Tensor]:
        """Pick the state from the outputs of a plan that `call` returned. Nothing is copied."""
        by_name = dict(zip(plan.output_names, outputs, strict=True))
        for state in self._states:
            try:
                state.input.check(state.input.datatype.name, by_name[state.output_name].shape)
            except StatusError as misfit:
                raise invalid(f"output {state.output_name!r} cannot be the next state: {misfit}") from None
        return [by_name[state.output_name] for state in self._states]

    def _shape_of(self, control: Control) -> tuple[int, ...]:
        """A control is one element, in as many axes as the model declares."""
        if control.input.shape is None:
            return (1, 1) if self._has_rows else (1,)
        return (1,) * len(control.input.shape)


def checked_step(step: Step | None, model_name: str) -> Step:
    if step is None:
        raise invalid(
            f"model {model_name!r} keeps state, so a call must specify a non-zero or non-empty "
            "correlation ID: the parameter sequence_id of the Open Inference Protocol"
        )
    if isinstance(step.sequence_id, str) and len(step.sequence_id) > MAX_ID_CHARACTERS:
        raise invalid(f"the sequence_id {quote(step.sequence_id)} has over {MAX_ID_CHARACTERS} characters")
    return step
