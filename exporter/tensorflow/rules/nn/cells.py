"""Recurrent cells that are one operator."""

from collections.abc import Sequence
from typing import NamedTuple

from graphferry.exporter.composites.tensor.layout import along
from graphferry.exporter.composites.tensor.recurrence import scan
from graphferry.exporter.composites.tensor.slicing import split_evenly
from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.tensorflow.dialect import tf


@tf.rule("GRUBlockCell")
def gru_cell(
    op: Emitter, x: Value, h: Value, gate_weight: Value, weight: Value, gate_bias: Value, bias: Value
) -> tuple[Value, ...]:
    reset, update = split_evenly(op, op.Sigmoid(op.Concat(x, h, axis=1) @ gate_weight + gate_bias), 1, 2)
    candidate = op.Tanh(op.Concat(x, h * reset, axis=1) @ weight + bias)
    return reset, update, candidate, update * (h - candidate) + candidate


class _Lstm(NamedTuple):
    order: str  # of the gates in the weights
    peepholes: Sequence[Value] | None  # of the input, forget and output gates
    forget_bias: float
    cell_clip: float

    def step(self, op: Emitter, sums: Value, cell: Value) -> tuple[Value, ...]:
        """Return TensorFlow's seven results, of which the second is the cell and the last is h."""
        gates = dict(zip(self.order, split_evenly(op, sums, 1, 4), strict=True))

        def gate(name: str, cell: Value) -> Value:
            peephole = self.peepholes and self.peepholes["ifo".index(name)]
            return op.Sigmoid(gates[name] if peephole is None else gates[name] + cell * peephole)

        gates["f"] = gates["f"] + self.forget_bias
        admitted, kept, candidate = gate("i", cell), gate("f", cell), op.Tanh(gates["c"])
        cell = candidate * admitted + cell * kept
        cell = op.Clip(cell, -self.cell_clip, self.cell_clip) if self.cell_clip > 0 else cell
        shown, squashed = gate("o", cell), op.Tanh(cell)
        return admitted, cell, kept, shown, candidate, squashed, squashed * shown


@tf.rule("LSTMBlockCell")
def lstm_cell(
    op: Emitter,
    x: Value,
    cell: Value,
    h: Value,
    weight: Value,
    wci: Value,
    wcf: Value,
    wco: Value,
    bias: Value,
    *,
    forget_bias: float,
    cell_clip: float,
    use_peephole: bool,
) -> tuple[Value, ...]:
    lstm = _Lstm("icfo", (wci, wcf, wco) if use_peephole else None, forget_bias, cell_clip)
    return lstm.step(op, op.Concat(x, h, axis=1) @ weight + bias, cell)


def _sequence_rule(op_type: str, order: str) -> None:
    @tf.rule(op_type)
    def lstm_sequence(
        op: Emitter,
        length: Value,
        x: Value,
        cell: Value,
        h: Value,
        weight: Value,
        wci: Value,
        wcf: Value,
        wco: Value,
        bias: Value,
        *,
        cell_clip: float,
        use_peephole: bool,
        forget_bias: float = 0.0,
    ) -> tuple[Value, ...]:
        lstm = _Lstm(order, (wci, wcf, wco) if use_peephole else None, forget_bias, cell_clip)
        width = op.ints(op.size(weight, 0) - op.size(weight, 1) / 4)
        of_x, of_h = op.Slice(weight, [0], width), op.Slice(weight, width, op.Shape(weight, end=1))

        def step(state: Sequence[Value], sums: Value) -> tuple[Sequence[Value], Sequence[Value]]:
            results = lstm.step(op, sums + state[1] @ of_h, state[0])
            return (results[1], results[-1]), results

        is_run = along(op, op.Range(0, op.size(x, 0), 1) < op.scalar(length), 0, 3)
        return tuple(op.Where(is_run, steps, 0) for steps in scan(op, (cell, h), x @ of_x + bias, step))


_sequence_rule("BlockLSTM", "icfo")
_sequence_rule("BlockLSTMV2", "ifco")
