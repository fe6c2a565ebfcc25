"""Run cells over the steps of a sequence: as ONNX's operators where those compute the same, else in a loop.

Sequences are [steps, rows, ...] here. A masked step changes no state. Its output is zeros, or else repeats
the output before it, of which the first is usually zeros.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from graphferry.exporter.composites.tensor.layout import with_trailing_axes
from graphferry.exporter.keras.cells import Stepped, state_sizes
from graphferry.exporter.keras.dialect import Layer, keras_version
from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.lowering.rules import is_ours
from graphferry.exporter.rewrites.recurrent.formulas import LINEAR, Activation
from graphferry.exporter.rewrites.recurrent.masks import Packing
from graphferry.ir.onnx.emit import control_flow
from graphferry.ir.types import Type

# For each cell: the operator, and for each of its gates the position in Keras's weights.
_OPERATORS = {
    "SimpleRNNCell": ("RNN", [0]),
    "GRUCell": ("GRU", [0, 1, 2]),
    "LSTMCell": ("LSTM", [0, 3, 1, 2]),
}
_ACTIVATIONS = {
    "elu": Activation("Elu", 1.0),
    "linear": LINEAR,
    "relu": Activation("Relu"),
    "sigmoid": Activation("Sigmoid"),
    "softsign": Activation("Softsign"),
    "tanh": Activation("Tanh"),
}


class Steps(NamedTuple):
    x: Value
    mask: Value | None  # bool[steps, rows, ...]
    zeros_if_masked: bool
    keeps_all_outputs: bool  # or only the last
    first_output: Value | None  # what a masked step repeats before any other, if not zeros


def is_native(op: Emitter, steps: Steps, cells: Sequence[Layer]) -> bool:
    is_plain = (
        steps.x.dtype == "float32" and steps.x.rank == 3 and (steps.mask is None or steps.mask.rank == 2)
    )
    return is_plain and all(_activations(op, cell) for cell in cells)


def _activations(op: Emitter, cell: Layer) -> list[Activation]:
    """Return them as the cell's operator lists them, or nothing if it has no operator."""
    if cell.type not in _OPERATORS or not is_ours(cell.checked_rule().function):
        return []
    slope = 0.2 if keras_version(op) < (3, 0) else 1 / 6
    for_gates = _ACTIVATIONS | {"hard_sigmoid": Activation("HardSigmoid", slope, 0.5)}
    main = _ACTIVATIONS.get(str(cell.config["activation"]))
    gate = for_gates.get(str(cell.config.get("recurrent_activation")))
    listed = {"SimpleRNNCell": [main], "GRUCell": [gate, main], "LSTMCell": [gate, main, main]}[cell.type]
    return [] if None in listed else [each for each in listed if each]


def run_natively(op: Emitter, steps: Steps, cells: Sequence[Layer], states: Sequence[Value]) -> Stepped:
    """Without `states` they start from zeros."""
    packing = None if steps.mask is None else Packing(op, steps.mask)
    y = packing.packed(steps.x) if packing else steps.x
    lasts: list[Value] = []
    for cell in cells:
        firsts = [_in_every_row(op, each, steps.x) for each in states[len(lasts) :][: len(state_sizes(cell))]]
        y, own = _layer(op, cell, y, packing.lengths if packing else None, firsts)
        last = own[0]
        if firsts and packing:  # The operator leaves zeros in a row without steps.
            own = [op.Where(packing.has_steps, new, old) for new, old in zip(own, firsts, strict=True)]
        lasts += own
    before = None if steps.first_output is None else _in_every_row(op, steps.first_output, steps.x)
    if not steps.keeps_all_outputs:
        last = last if before is None else own[0]
        return op.Where(
            packing.keeps_last_step, last, 0
        ) if packing and steps.zeros_if_masked else last, lasts
    if packing:
        y = packing.with_zeros(y) if steps.zeros_if_masked else packing.with_repeats(y, before)
    return _like(steps.x, y), lasts


def _layer(op: Emitter, cell: Layer, x: Value, lengths: Value | None, firsts: Sequence[Value]) -> Stepped:
    (op_type, order), units = _OPERATORS[cell.type], cell.config["units"]
    weights = {name: op.cast(weight, x.dtype) for name, weight in cell.weights.items()}

    def by_gate(matrix: Value) -> Value:
        """Turn [n, gates * units] into the operator's [1, gates * units, n]."""
        gates = op.Reshape(op.Transpose(matrix), [len(order), units, -1])
        return op.Reshape(
            gates if order == sorted(order) else op.Gather(gates, order), [1, len(order) * units, -1]
        )

    bias = weights.get("bias")
    if bias is not None:  # Only a GRU that resets afterwards has one for its state too.
        both = bias if bias.rank == 2 else op.Pad(op.Unsqueeze(bias, [0]), [0, 0, 1, 0])
        bias = op.Reshape(op.Transpose(by_gate(both), perm=[0, 2, 1]), [1, -1])
    activations = _activations(op, cell)
    settings: dict[str, Any] = {
        "activations": [each.name for each in activations],
        "activation_alpha": [each.alpha for each in activations if each.alpha is not None],
        "activation_beta": [each.beta for each in activations if each.beta is not None],
        "linear_before_reset": int(cell.config.get("reset_after", False)),
    }
    y, *lasts = op.several(
        op_type,
        1 + len(state_sizes(cell)),
        *(x, by_gate(weights["kernel"]), by_gate(weights["recurrent_kernel"]), bias, lengths),
        *(op.Unsqueeze(first, [0]) for first in firsts),
        hidden_size=units,
        **{name: value for name, value in settings.items() if value},
    )
    return op.Squeeze(y, [1]), [op.Squeeze(last, [0]) for last in lasts]


def run_in_a_loop(
    op: Emitter, steps: Steps, step: Callable[[Value, Sequence[Value]], Stepped], states: Sequence[Value]
) -> Stepped:
    def kept(i: Value, new: Value, old: Value | int) -> Value:
        if steps.mask is None:
            return new
        return op.Where(with_trailing_axes(op, steps.mask[i], new.rank - steps.mask.rank + 1), new, old)

    def body(i: Value, carried: Sequence[Value]) -> list[Value]:
        before, *olds = carried
        y, news = step(steps.x[i], olds)
        y = kept(i, op.cast(y, before.dtype), 0 if steps.zeros_if_masked else before)
        news = [kept(i, op.cast(new, old.dtype), old) for new, old in zip(news, olds, strict=True)]
        return [always, y, *news, *([y] if steps.keeps_all_outputs else [])]

    # One step ahead of the loop shows the shapes, and is itself computed only where they are not known.
    y, following = step(steps.x[0], [_in_every_row(op, state, steps.x) for state in states])
    before = op.constant(0, steps.x.dtype) if steps.first_output is None else steps.first_output
    firsts = zip([before, *states], [y, *following], strict=True)
    carried = [
        op.Expand(first, op.ints(op.size(steps.x, 1), op.Shape(new, start=1))) for first, new in firsts
    ]
    always = op.constant(True)
    last, *rest = control_flow.counted_loop(op, op.size(steps.x, 0), always, carried, body)
    return _like(steps.x, rest[-1]) if steps.keeps_all_outputs else last, rest[: len(states)]


def _like(x: Value, y: Value) -> Value:
    """It has the steps and the rows of `x`, which inference may have lost."""
    return replace(y, type=Type(y.dtype, (*x.shape[:2], *y.shape[2:])))


def _in_every_row(op: Emitter, state: Value, x: Value) -> Value:
    """A state of zeros has one row."""
    is_complete = x.shape[1] is not None and state.shape[0] == x.shape[1]
    return state if is_complete else op.Expand(state, op.ints(op.size(x, 1), [1] * (state.rank - 1)))
