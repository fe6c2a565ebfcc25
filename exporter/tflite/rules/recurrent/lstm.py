"""LSTM in all its forms. Each rule returns the next output and cell state after its results."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tflite.dialect import tflite
from graphferry.exporter.tflite.recurrence import (
    NATIVE_ACTIVATIONS,
    Grids,
    activated,
    both_ways,
    first_state,
    inputs_of_both_ways,
    is_zero,
    known_size,
    on_grid,
    required,
    run_cell,
    swapped_unless,
)

Operands = Sequence[Value | None]

_IGNORED = "asymmetric_quantize_inputs diagonal_recurrent_tensors"  # The weights' rank shows the second.
_VARIANCE_EPSILON = 1e-8
_WEIGHTS = 17  # operands, for one direction
_SATURATED = 10  # From here on, tanh is 1 in float32.


@dataclass(frozen=True)
class _Gate:
    weights: Value
    recurrent: Value
    bias: Value
    peephole: Value | None
    gain: Value | None  # of a layer normalization


@dataclass(frozen=True)
class _Layer:
    gates: dict[str, _Gate]  # by letter, in ONNX's order. Without "i", that gate is 1 less the forget gate.
    projection: Value | None
    projection_bias: Value | None
    activation: str
    cell_clip: float
    projection_clip: float
    grids: Grids = (None, None)

    @classmethod
    def of(
        cls, weights: Operands, gains: Operands, activation: str, cell_clip: float, projection_clip: float
    ) -> _Layer:
        """TFLite lists the gates as input, forget, cell and output. The cell gate has no peephole."""
        if activation == "NONE":
            raise Unsupported("has no activation, and TFLite's kernel then reads memory that it never set")
        peepholes = [weights[8], weights[9], None, weights[10]]
        gates = {}
        for letter in "iofc" if weights[0] is not None else "ofc":
            n = "ifco".index(letter)
            forward, recurrent, bias = required([weights[n], weights[4 + n], weights[11 + n]])
            gates[letter] = _Gate(forward, recurrent, bias, peepholes[n], gains[n] if gains else None)
        return cls(gates, weights[15], weights[16], activation, cell_clip, projection_clip)

    @property
    def units(self) -> int:
        return known_size(self.gates["o"].weights, 0)

    @property
    def width(self) -> int:
        return self.units if self.projection is None else known_size(self.projection, 0)

    def joined(self, op: Emitter, part: str) -> Value:
        return op.Concat(*(getattr(gate, part) for gate in self.gates.values()), axis=0)

    def driven(self, op: Emitter, x: Value) -> Value:
        """Return what the input adds to the gates. A normalized gate gets its bias afterwards."""
        sums = x @ op.Transpose(self.joined(op, "weights"))
        return sums + self.joined(op, "bias") if self.gates["o"].gain is None else sums

    def step(self, op: Emitter, driven: Value, h: Value, c: Value) -> list[Value]:
        count, recurrent = len(self.gates), self.joined(op, "recurrent")
        fed_back = op.Tile(h, [1, count]) * recurrent if recurrent.rank == 1 else h @ op.Transpose(recurrent)
        sums = dict(
            zip(
                self.gates,
                op.several("Split", count, driven + fed_back, axis=1, num_outputs=count),
                strict=True,
            )
        )

        def gate(letter: str, cell: Value) -> Value:
            x, own = sums[letter], self.gates[letter]
            if own.peephole is not None:
                x = x + own.peephole * cell
            if own.gain is not None:
                x = op.LayerNormalization(x, own.gain, own.bias, epsilon=_VARIANCE_EPSILON)
            return activated(op, x, self.activation) if letter == "c" else op.Sigmoid(x)

        kept = gate("f", c)
        c = kept * c + (gate("i", c) if "i" in self.gates else 1 - kept) * gate("c", c)
        c = on_grid(op, _clipped(op, c, self.cell_clip), self.grids[1])
        h = gate("o", c) * activated(op, c, self.activation)
        if self.projection is not None:
            h = h @ op.Transpose(self.projection)
            h = _clipped(
                op, h if self.projection_bias is None else h + self.projection_bias, self.projection_clip
            )
        return [on_grid(op, h, self.grids[0]), c]

    @property
    def is_plain(self) -> bool:
        """Whether ONNX's LSTM computes it, but for the clip."""
        gate = self.gates["o"]
        has_no_extras = (
            "i" in self.gates and self.projection is None and gate.gain is None and gate.recurrent.rank == 2
        )
        return has_no_extras and self.activation in NATIVE_ACTIVATIONS and not any(self.grids)

    def is_never_clipped(self, op: Emitter, x: Value, c: Value) -> bool:
        """Under tanh a cell grows by less than 1 in each step."""
        steps = x.shape[0]
        is_short = (
            self.activation == "TANH"
            and is_zero(op, c)
            and isinstance(steps, int)
            and steps <= self.cell_clip
        )
        return self.cell_clip <= 0 or is_short

    @property
    def may_be_clipped_afterwards(self) -> bool:
        """Whether a step's output is the same for the cell before its clip."""
        return self.activation == "TANH" and self.cell_clip >= _SATURATED and self.gates["o"].peephole is None

    def run(self, op: Emitter, x: Value, h: Value | None, c: Value | None) -> tuple[Value, ...]:
        """Return every step's output, and the last state."""
        given, batch = required([h, c]), op.size(x, 1)
        state = [first_state(op, given[0], batch, self.width), first_state(op, given[1], batch, self.units)]
        if self.is_plain and self.is_never_clipped(op, x, given[1]):
            y, *last = self.native(op)(x, *(op.Unsqueeze(each, [0]) for each in state))
            return op.Squeeze(y, [1]), *(each[0] for each in last)
        # With a free batch, each step would have to test for an empty one, which costs all that it gains.
        if self.is_plain and self.may_be_clipped_afterwards and isinstance(x.shape[1], int):
            return self._run_native_steps(op, x, state)
        return run_cell(op, self.driven(op, x), state, functools.partial(self.step, op))

    def _run_native_steps(self, op: Emitter, x: Value, state: Sequence[Value]) -> tuple[Value, ...]:
        """ONNX's LSTM cannot clip the cell, so it takes one step at a time."""
        native = self.native(op)

        def step(row: Value, h: Value, c: Value) -> list[Value]:
            _, h, c = native(row, h, c)
            return [h, _clipped(op, c, self.cell_clip)]

        y, *last = run_cell(op, op.Unsqueeze(x, [1]), [op.Unsqueeze(each, [0]) for each in state], step)
        return op.Squeeze(y, [1]), *(each[0] for each in last)

    def native(self, op: Emitter) -> Callable[[Value, Value, Value], Sequence[Value]]:
        """Return ONNX's LSTM with these weights, as a function of a sequence and the state."""
        bias = op.Pad(self.joined(op, "bias"), [0, 4 * self.units])
        peepholes = None
        if self.gates["o"].peephole is not None:
            joined = op.Concat(*required([self.gates[letter].peephole for letter in "iof"]), axis=0)
            peepholes = op.Unsqueeze(joined, [0])
        weights = [
            op.Unsqueeze(each, [0])
            for each in (self.joined(op, "weights"), self.joined(op, "recurrent"), bias)
        ]
        activations = ["Sigmoid", *[NATIVE_ACTIVATIONS[self.activation]] * 2]
        return lambda x, h, c: op.several(
            "LSTM", 3, x, *weights, None, h, c, peepholes, hidden_size=self.units, activations=activations
        )


def _clipped(op: Emitter, x: Value, limit: float) -> Value:
    return op.Clip(x, -limit, limit) if limit > 0 else x


def _one_direction(
    operands: Operands, activation: str, cell_clip: float, projection_clip: float, grids: Grids
) -> _Layer:
    """The input comes first, then the weights, the state and perhaps four gains."""
    if len(operands) not in (20, 24):
        raise Unsupported(
            f"has {len(operands)} operands, not 20 or 24", "Convert it again with a later TensorFlow"
        )
    activation = "TANH" if any(grids) else activation  # The integer kernel has no other.
    return replace(
        _Layer.of(operands[1:18], operands[20:], activation, cell_clip, projection_clip), grids=grids
    )


@tflite.rule("LSTM", ignores=_IGNORED, activation="fused_activation_function")
def lstm(
    op: Emitter,
    *operands: Value | None,
    activation: str = "NONE",
    cell_clip: float = 0.0,
    proj_clip: float = 0.0,
    kernel_type: str = "FULL",
    state_grids: Grids = (None, None),
) -> tuple[Value, ...]:
    if kernel_type == "BASIC":
        return _basic(op, *required(operands))
    layer = _one_direction(operands, activation, cell_clip, proj_clip, state_grids)
    x, h, c = required([operands[0], *operands[18:20]])
    batch = op.size(x, 0)
    state = first_state(op, h, batch, layer.width), first_state(op, c, batch, layer.units)
    h, c = layer.step(op, layer.driven(op, x), *state)
    return h, h, c


def _basic(op: Emitter, x: Value, h: Value, weights: Value, bias: Value, c: Value) -> tuple[Value, ...]:
    """It also gives its two scratch tensors."""
    joined = op.Concat(x, h, axis=-1)
    sums = joined @ op.Transpose(weights) + bias
    admitted, new, kept, shown = op.several("Split", 4, sums, axis=-1, num_outputs=4)
    c = op.Sigmoid(admitted) * op.Tanh(new) + op.Sigmoid(kept) * c
    h = op.Sigmoid(shown) * op.Tanh(c)
    return h, c, joined, sums, h, c


@tflite.rule("UNIDIRECTIONAL_SEQUENCE_LSTM", ignores=_IGNORED, activation="fused_activation_function")
def sequence_lstm(
    op: Emitter,
    *operands: Value | None,
    activation: str = "NONE",
    cell_clip: float = 0.0,
    proj_clip: float = 0.0,
    time_major: bool = False,
    state_grids: Grids = (None, None),
) -> tuple[Value, ...]:
    layer = _one_direction(operands, activation, cell_clip, proj_clip, state_grids)
    y, *state = layer.run(op, swapped_unless(op, time_major, *required(operands[:1])), *operands[18:20])
    return swapped_unless(op, time_major, y), *state


@tflite.rule("BIDIRECTIONAL_SEQUENCE_LSTM", ignores=_IGNORED, activation="fused_activation_function")
def bidirectional_lstm(
    op: Emitter,
    *operands: Value | None,
    activation: str = "NONE",
    cell_clip: float = 0.0,
    proj_clip: float = 0.0,
    merge_outputs: bool = False,
    time_major: bool = False,
) -> tuple[Value, ...]:
    """The operands: the input, each direction's weights, their states, an auxiliary input and its weights."""
    (x,) = required(operands[:1])
    states, auxiliary, more_weights = operands[35:39], operands[39], operands[40:48]
    inputs = inputs_of_both_ways(op, x, auxiliary, more_weights[1] is not None, time_major)
    results = []
    for way, sequence in enumerate(inputs):
        weights = list(operands[1 + way * _WEIGHTS :][:_WEIGHTS])
        for n, more in enumerate(more_weights[4 * way :][:4]):
            weights[n] = weights[n] if more is None else op.Concat(weights[n], more, axis=1)
        layer = _Layer.of(weights, (), activation, cell_clip, proj_clip)
        results.append(layer.run(op, sequence, *states[2 * way :][:2]))
    return both_ways(op, results[0], results[1], time_major, merge_outputs)
