"""Recurrent layers. Sequences are (batch, time, features)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.ir import ops, randomness
from graphferry.ir.building import builder
from graphferry.ir.nn.layer import known_size, layer, with_shape
from graphferry.ir.variable import Variable

Direction = Literal["forward", "reverse", "bidirectional"]
_DIRECTIONS = {"forward": 1, "reverse": 1, "bidirectional": 2}
_GATES = {"LSTM": 4, "GRU": 3}


@layer
def lstm(
    x: Variable,
    units: int,
    *,
    lengths: Variable | None = None,
    state: Sequence[Variable] | None = None,
    direction: Direction = "forward",
    name: str | None = None,
) -> tuple[Variable, tuple[Variable, Variable]]:
    """Return the outputs (batch, time, units) and the last state: (hidden, cell), each (batch, units).

    `state` is the first one, by default zeros. Each row ends after its number in `lengths`, and its later
    outputs are zeros. "bidirectional" has twice the units, those of the forward direction first.
    """
    if state is not None and not (isinstance(state, list | tuple) and len(state) == 2):
        raise GraphferryError("an LSTM's state is a pair: (hidden, cell)")
    outputs, hidden, cell = _recurrent("LSTM", x, units, lengths, state or (), direction)
    return outputs, (hidden, cell)


@layer
def gru(
    x: Variable,
    units: int,
    *,
    lengths: Variable | None = None,
    state: Variable | None = None,
    direction: Direction = "forward",
    name: str | None = None,
) -> tuple[Variable, Variable]:
    """Like `lstm`, with a state of one tensor. The reset gate follows the product, as in PyTorch."""
    outputs, hidden = _recurrent("GRU", x, units, lengths, () if state is None else [state], direction)
    return outputs, hidden


def _recurrent(
    op_type: str, x: Variable, units: int, lengths: Variable | None, state: Sequence[Variable], direction: str
) -> list[Variable]:
    """Return the outputs, and then each part of the last state."""
    if direction not in _DIRECTIONS:
        raise GraphferryError(f"the direction is one of {', '.join(_DIRECTIONS)}, not {direction!r}")
    if x.rank != 3 or units < 1:
        raise GraphferryError(f"expected (batch, time, features) and some units, not {x.type} and {units}")
    (batch, time, _), directions = x.shape or (), _DIRECTIONS[direction]
    width = directions * units
    if lengths is not None and not isinstance(lengths, Variable):
        lengths = builder.constant(lengths)
    if lengths is not None and not (lengths.dtype.kind in "iu" and lengths.type.admits((batch,))):
        raise GraphferryError(f"the lengths are one integer for each row of {x.type}, not {lengths.type}")
    for part in state:
        if not part.type.admits((batch, width)):
            raise GraphferryError(f"the state {part.name!r} is {part.type}, not {[batch, width]}")

    # onnxruntime has these operators only with time first.
    operands = [
        ops.transpose(x, perm=[1, 0, 2]),
        *_weights(op_type, x, directions, units),
        None if lengths is None else ops.cast(lengths, to="int32"),
        *(ops.transpose(ops.reshape(part, [0, directions, units]), perm=[1, 0, 2]) for part in state),
    ]
    attributes = {"hidden_size": units, "direction": direction}
    if op_type == "GRU":
        attributes["linear_before_reset"] = 1
    steps, *ends = builder.apply(op_type, operands, attributes, count=3 if op_type == "LSTM" else 2)
    outputs = ops.reshape(ops.transpose(steps, perm=[2, 0, 1, 3]), [0, 0, width])
    last = [ops.reshape(ops.transpose(end, perm=[1, 0, 2]), [0, width]) for end in ends]
    if state:  # The operators give zeros for a row of no steps.
        has_steps = (ops.shape(x, start=1, end=2) if lengths is None else lengths[:, None]) > 0
        last = [ops.where(has_steps, end, first) for end, first in zip(last, state, strict=True)]
    return [with_shape(outputs, (batch, time, width)), *(with_shape(end, (batch, width)) for end in last)]


def _weights(op_type: str, x: Variable, directions: int, units: int) -> list[Variable]:
    """Return ONNX's W, R and B."""
    random, rows, bound = randomness.generator(), _GATES[op_type] * units, units**-0.5
    values = {
        "weight": random.uniform(-bound, bound, (directions, rows, known_size(x, 2))),
        "recurrent_weight": random.uniform(-bound, bound, (directions, rows, units)),
        "bias": np.zeros((directions, 2 * rows)),
    }
    if op_type == "LSTM":
        values["bias"][:, 2 * units : 3 * units] = 1  # An open forget gate lets early steps learn.
    return [builder.new_weight(name, value.astype(x.dtype)) for name, value in values.items()]
