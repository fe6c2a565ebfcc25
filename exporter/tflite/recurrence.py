"""What the rules of the recurrent operators share. Here a sequence has its steps on the first axis."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from graphferry.exporter.composites.tensor.recurrence import all_states
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tflite.levels import rounded

Grids = Sequence[Mapping[str, Any] | None]  # for each part of a quantized state: the arguments of `rounded`

NATIVE_ACTIVATIONS = {"RELU": "Relu", "TANH": "Tanh"}  # those that ONNX's recurrent operators have
_ACTIVATIONS: dict[str, Callable[[Emitter, Value], Value]] = {
    "NONE": lambda op, x: x,
    "RELU": lambda op, x: op.Relu(x),
    "RELU_N1_TO_1": lambda op, x: op.Clip(x, -1, 1),
    "RELU6": lambda op, x: op.Clip(x, 0, 6),
    "TANH": lambda op, x: op.Tanh(x),
    "SIGN_BIT": lambda op, x: op.cast((x < 0) | (1 / x < 0), x.dtype),
}


def activated(op: Emitter, x: Value, activation: str) -> Value:
    return _ACTIVATIONS[activation](op, x)


def on_grid(op: Emitter, x: Value, grid: Mapping[str, Any] | None) -> Value:
    return rounded(op, x, **grid) if grid else x


def swapped_unless(op: Emitter, time_major: bool, x: Value) -> Value:
    """Go between the operator's layout and ours."""
    if x.rank != 3:
        raise Unsupported(f"takes a sequence of rank 3, not {x.rank}")
    return x if time_major else op.Transpose(x, perm=[1, 0, 2])


def backwards(op: Emitter, x: Value) -> Value:
    return op.Slice(x, [-1], [-(1 << 62)], [0], [-1])


def is_zero(op: Emitter, x: Value) -> bool:
    return (known := op.known(x)) is not None and not known.any()


def first_state(op: Emitter, state: Value, batch: Value, width: int) -> Value:
    """A state of zeros serves any batch, whatever size the file has for it."""
    if is_zero(op, state):
        return op.Expand(op.constant(0, state.dtype), op.ints(batch, width))
    return op.reshape(state, batch, width)


def known_size(x: Value, axis: int) -> int:
    size = x.shape[axis]
    if not isinstance(size, int):
        raise Unsupported("has weights whose sizes are not known")
    return size


def both_ways(
    op: Emitter, forward: Sequence[Value], backward: Sequence[Value], time_major: bool, merge_outputs: bool
) -> tuple[Value, ...]:
    """Arrange what each direction has given: its outputs, and then its state."""
    outputs = [swapped_unless(op, time_major, y) for y in (forward[0], backwards(op, backward[0]))]
    return *([op.Concat(*outputs, axis=2)] if merge_outputs else outputs), *forward[1:], *backward[1:]


def inputs_of_both_ways(
    op: Emitter, x: Value, auxiliary: Value | None, has_weights: bool, time_major: bool
) -> tuple[Value, Value]:
    """An auxiliary input with weights joins the other. One without takes its place, going backwards."""
    x = swapped_unless(op, time_major, x)
    if auxiliary is None:
        return x, backwards(op, x)
    auxiliary = swapped_unless(op, time_major, auxiliary)
    if has_weights:
        x = auxiliary = op.Concat(x, auxiliary, axis=2)
    return x, backwards(op, auxiliary)


def run_cell(
    op: Emitter, x: Value, states: Sequence[Value], cell: Callable[..., Sequence[Value]]
) -> tuple[Value, ...]:
    """Return the first part of the state after each step, and then each part after the last."""
    sequences = all_states(op, x, states, cell)
    return sequences[0], *(sequence[-1] for sequence in sequences)


def required(operands: Sequence[Value | None]) -> list[Value]:
    if any(x is None for x in operands):
        raise Unsupported("lacks a weight or a state that its kernel needs")
    return [x for x in operands if x is not None]
