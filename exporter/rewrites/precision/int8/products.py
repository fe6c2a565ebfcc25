"""Matrix products with constant weights. Each row of the input is scaled by itself, as the model runs.

ONNX's DynamicQuantizeLinear has one scale for the whole tensor. One token's outlier would then cost all the
others their precision, and one caller's NaN would reach every answer of a batch.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

import numpy as np
from onnx_ir import Graph, Node, Value

from graphferry.exporter.rewrites.constants import derive
from graphferry.exporter.rewrites.editor import AnyValue, Editor, Replacement
from graphferry.exporter.rewrites.matching import attribute, before_moves, operand, operands, shape_of
from graphferry.exporter.rewrites.precision.int8 import weights
from graphferry.exporter.rewrites.precision.int8.observing import Observations
from graphferry.ir.onnx.emit import value as emitted
from graphferry.ir.onnx.emit.value import weight_of
from graphferry.ir.types import Array, static
from graphferry.ir.weights import Weight, read

# Times, in float32 multiply-adds, as measured with AVX2. VNNI only makes the first one smaller.
_MULTIPLY_ADD = 0.52
_EACH_INPUT = 45
_EACH_OUTPUT = 30
_EACH_RUN = 350_000
_FEWEST_ROWS = 4  # Fewer take as long, since the weights must still be read.
_MOST_TIME = 0.85  # of the float32 product's

_IGNORED = 0.3  # the norm of a channel's weights, over that of the median channel
_MOST_DAMPED = 1 / 32  # of the channels
_STRONGEST_DAMPING = 1 / 8

# Their results lie mostly above zero, so zero gets a low level.
_RECTIFIERS = ("Elu", "Gelu", "HardSwish", "LeakyRelu", "Mish", "Relu", "Softplus")


def suits(node: Node) -> bool:
    shape = static(shape_of(node.inputs[1]))
    if not shape or len(shape) != 2 or not all(shape) or attribute(node, "transA"):
        return False
    terms, _ = _sizes(node)
    is_faster = _share_of_time(node) <= _MOST_TIME
    return is_faster and terms <= weights.MOST_TERMS and weights.can_round(node.inputs[1])


def has_enough_rows(node: Node, seen: Observations) -> bool:
    """Whether the time that is saved pays for the added nodes. It is taken to, if nothing was observed."""
    x = seen.get(operands(node)[0])
    if x is None:
        return True
    terms, outputs = _sizes(node)
    rows = max(x.size / terms, _FEWEST_ROWS)
    return rows * terms * outputs * (1 - _share_of_time(node)) > _EACH_RUN


def error_power(node: Node, seen: Observations) -> float:
    x = seen.get(operands(node)[0])
    if x is None:
        return 0
    terms, _ = _sizes(node)
    step_squared = x.row_peak_squares / (x.size / terms) / weights.TOP_LEVEL**2
    power = weights.error_power(read(_matrix(node)), x.mean_square, step_squared)
    return power * float(attribute(node, "alpha", 1)) ** 2


def _sizes(node: Node) -> tuple[int, int]:
    """Return the number of terms in each sum, and of outputs."""
    rows, columns = static(shape_of(node.inputs[1])) or ()
    return (columns, rows) if attribute(node, "transB") else (rows, columns)


def _share_of_time(node: Node) -> float:
    terms, outputs = _sizes(node)
    return _MULTIPLY_ADD + _EACH_INPUT / outputs + _EACH_OUTPUT / terms


def _matrix(node: Node) -> Weight:
    weight = weight_of(node.inputs[1])
    assert weight is not None
    if attribute(node, "transB"):
        return derive(lambda array: np.ascontiguousarray(array.T), weight, shape=_sizes(node))
    return weight


class _Rows(NamedTuple):
    """An input of products."""

    levels: emitted.Value
    step: np.float32
    zero: np.uint8
    peaks: emitted.Value  # what each row was divided by
    damping: Array  # what each channel was multiplied by


class Quantizer:
    """Products that read the same input, or the same weight, share its levels."""

    def __init__(self, nodes: Collection[Node]) -> None:
        self._nodes = set(nodes)
        self._rows: dict[tuple[Value, Graph | None], _Rows] = {}
        self._columns: dict[Hashable, tuple[emitted.Value, emitted.Value]] = {}

    def rewrite(self, op: Editor, node: Node) -> Replacement:
        """
        Before:  MatMul(x, w)
        After:   MatMul(DequantizeLinear(QuantizeLinear(x / peaks)), DequantizeLinear(levels of w)) * peaks

        Runtimes make one integer kernel of the product and the two nodes before it.
        """
        x, weight = operands(node)[:2]
        if (x, node.graph) not in self._rows:
            readers = [reader for reader in x.consumers() if reader in self._nodes and reader.inputs[0] is x]
            self._rows[x, node.graph] = _quantized_rows(op, x, _damping(readers))
        rows = self._rows[x, node.graph]
        key = weight, attribute(node, "transB", 0), rows.damping.tobytes()
        if key not in self._columns:
            matrix = derive(lambda array: array / rows.damping[:, None], _matrix(node))
            steps = weights.steps_of(read(matrix))
            levels = op.weight(f"{weight.name}/levels", weights.levels_of(matrix, steps))
            self._columns[key] = levels, op.weight(f"{weight.name}/steps", steps)

        inputs = op.DequantizeLinear(rows.levels, rows.step, rows.zero)
        y = op.MatMul(inputs, op.DequantizeLinear(*self._columns[key], axis=1))
        y = op.Mul(y, _times(op, rows.peaks, attribute(node, "alpha", 1)))
        bias = operand(node, 2)
        return y if bias is None else op.Add(y, _times(op, bias, attribute(node, "beta", 1)))


def _times(op: Editor, x: AnyValue, factor: float) -> AnyValue:
    return x if factor == 1 else op.Mul(x, factor)


def _damping(readers: Sequence[Node]) -> Array:
    """Return a factor for each channel of an input, by which the weights are then divided.

    Transformers keep huge values in a few channels, which would take a row's whole range. Their mark is that
    some layer has learnt to all but ignore them.
    """
    norms = (np.linalg.norm(read(_matrix(node)).astype("float64"), axis=1) for node in readers)
    shares = np.min([(norm + weights.TINY) / (np.median(norm) + weights.TINY) for norm in norms], axis=0)
    is_ignored = shares < _IGNORED
    is_damped = is_ignored & (is_ignored.mean() <= _MOST_DAMPED)
    return np.where(is_damped, np.maximum(shares, _STRONGEST_DAMPING), 1).astype("float32")


def _quantized_rows(op: Editor, value: Value, damping: Array) -> _Rows:
    source = before_moves(value)
    zero = 32 if source is not None and source.op_type in _RECTIFIERS else 128
    x = value if np.all(damping == 1) else op.Mul(value, op.weight("damping", damping))
    above = op.ReduceMax(x, [-1])
    below = op.ReduceMin(x, [-1]) * (-(255 - zero) / zero)
    # The mean is never the largest. It carries a NaN to the row's results, which the other two may skip.
    peaks = op.Max(above, below, op.ReduceMean(x, [-1]), weights.TINY)
    grid = np.float32(1 / (255 - zero)), np.uint8(zero)
    return _Rows(op.QuantizeLinear(op.Mul(x, op.Reciprocal(peaks)), *grid), *grid, peaks, damping)
