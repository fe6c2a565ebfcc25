"""What onnxruntime's LSTM, GRU and RNN lack: the batch first, float64, and doing without `hidden_size`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from graphferry.ir.onnx.emit.control_flow import counted_loop
from graphferry.ir.onnx.emit.value import Value
from graphferry.ir.onnx.recurrent import Direction, directions

if TYPE_CHECKING:
    from graphferry.ir.onnx.emit.emitter import Emitter

_INPUT_COUNT = 8
_FIRST_STATES = (5, 6)  # their positions among the inputs


def another_way(
    op: Emitter, op_type: str, count: int, inputs: Sequence[Value | None], attributes: Mapping[str, Any]
) -> list[Value] | None:
    units = None if inputs[2] is None or not inputs[2].type.shape else inputs[2].shape[-1]
    if "hidden_size" not in attributes and isinstance(units, int):
        return op.several(op_type, count, *inputs, **attributes, hidden_size=units)
    if attributes.get("layout"):
        return _with_time_first(op, op_type, count, inputs, attributes)
    if inputs[0] is not None and inputs[0].dtype == "float64":
        padded = [*inputs, *[None] * (_INPUT_COUNT - len(inputs))]
        passes = [
            _Pass.of(op, number, direction, padded, attributes).run(op_type)
            for number, direction in enumerate(directions(op_type, attributes))
        ]
        y, *last = zip(*passes, strict=True)
        return [_stacked(op, y, 1), *(_stacked(op, states, 0) for states in last)][:count]
    return None


def _with_time_first(
    op: Emitter, op_type: str, count: int, inputs: Sequence[Value | None], attributes: Mapping[str, Any]
) -> list[Value]:
    turned = [
        op.Transpose(x, perm=[1, 0, 2]) if x is not None and position in (0, *_FIRST_STATES) else x
        for position, x in enumerate(inputs)
    ]
    y, *last = op.several(op_type, count, *turned, **{**attributes, "layout": None})
    return [op.Transpose(y, perm=[2, 0, 1, 3]), *(op.Transpose(state, perm=[1, 0, 2]) for state in last)]


def _unrolled(
    op: Emitter, steps: Value, state: Sequence[Value], step: Callable[..., list[Value]]
) -> list[Value]:
    """A direct call has no graph that could hold a loop."""
    rows = []
    for number in range(int(np.asarray(steps.constant))):
        *state, row = step(op.constant(number), state)
        rows.append(row)
    return [*state, _stacked(op, rows, 0) if rows else op.constant([], "float64")]


def _stacked(op: Emitter, parts: Sequence[Value], axis: int) -> Value:
    return op.Concat(*(op.Unsqueeze(part, [axis]) for part in parts), axis=axis)


@dataclass(frozen=True)
class _Pass:
    """One direction of a layer, as a loop."""

    op: Emitter
    direction: Direction
    attributes: Mapping[str, Any]
    projected: Value  # the input's share of the gates, at every step
    recurrence: Value  # [units, gates * units]
    recurrent_bias: Value
    lengths: Value
    first: Sequence[Value]
    peepholes: Value

    @classmethod
    def of(
        cls,
        op: Emitter,
        number: int,
        direction: Direction,
        inputs: Sequence[Any],
        attributes: Mapping[str, Any],
    ) -> _Pass:
        x, w, r, bias, lengths, first_h, first_c, peepholes = inputs

        def own(given: Value | None, *shape: Value) -> Value:
            return op.Expand(op.constant(0, x.dtype), op.ints(*shape)) if given is None else given[number]

        batch, units = op.size(x, 1), op.size(r, 2)
        input_bias, recurrent_bias = _split(op, own(bias, op.size(r, 1) * 2), 2)
        return cls(
            op,
            direction,
            attributes,
            x @ op.Transpose(w[number]) + input_bias,
            op.Transpose(r[number]),
            recurrent_bias,
            op.size(x, 0) if lengths is None else op.Unsqueeze(op.cast(lengths, "int64"), [1]),
            [own(first_h, batch, units), own(first_c, batch, units)],
            own(peepholes, units * 3),
        )

    def run(self, op_type: str) -> list[Value]:
        """Return the outputs, and then the last states. A sequence of no steps gives zeros."""
        op = self.op
        cells: dict[str, Callable[..., list[Value]]] = {
            "LSTM": self._lstm,
            "GRU": self._gru,
            "RNN": self._rnn,
        }
        first = self.first if op_type == "LSTM" else self.first[:1]
        steps = op.size(self.projected, 0)

        def step(number: Value, state: Sequence[Value]) -> list[Value]:
            time = steps - 1 - number if self.direction.is_reversed else number
            is_within = time < self.lengths
            following = cells[op_type](self.projected[time], *state)
            kept = [op.Where(is_within, new, old) for new, old in zip(following, state, strict=True)]
            return [*kept, op.Where(is_within, following[0], 0)]

        if all(x.constant is not None for x in (self.projected, self.recurrence, *first)):
            *last, y = _unrolled(op, steps, first, step)
        else:
            always = op.constant(True)
            *last, y = counted_loop(op, steps, always, first, lambda i, state: [always, *step(i, state)])
        y = op.reshape(y, steps, op.Shape(first[0]))
        if self.direction.is_reversed:
            y = y[op.Range(steps - 1, -1, -1)]
        return [y, *(op.Where(self.lengths > 0, state, 0) for state in last)]

    def _activated(self, position: int, x: Value) -> Value:
        return self.direction.activations[position](self.op.apply, x)

    def _rnn(self, x: Value, h: Value) -> list[Value]:
        return [self._activated(0, x + h @ self.recurrence + self.recurrent_bias)]

    def _lstm(self, x: Value, h: Value, c: Value) -> list[Value]:
        i, o, f, new = _split(self.op, x + h @ self.recurrence + self.recurrent_bias, 4)
        peep_i, peep_o, peep_f = _split(self.op, self.peepholes, 3)
        i = self._activated(0, i + peep_i * c)
        f = 1 - i if self.attributes.get("input_forget") else self._activated(0, f + peep_f * c)
        c = f * c + i * self._activated(1, new)
        return [self._activated(0, o + peep_o * c) * self._activated(2, c), c]

    def _gru(self, x: Value, h: Value) -> list[Value]:
        x_z, x_r, x_new = _split(self.op, x, 3)
        h_z, h_r, h_new = _split(self.op, h @ self.recurrence + self.recurrent_bias, 3)
        z, r = self._activated(0, x_z + h_z), self._activated(0, x_r + h_r)
        if self.attributes.get("linear_before_reset"):
            h_new = r * h_new
        else:
            h_new = (r * h) @ _split(self.op, self.recurrence, 3)[2] + _split(
                self.op, self.recurrent_bias, 3
            )[2]
        return [(1 - z) * self._activated(1, x_new + h_new) + z * h]


def _split(op: Emitter, x: Value, count: int) -> list[Value]:
    return op.several("Split", count, x, axis=-1, num_outputs=count)
