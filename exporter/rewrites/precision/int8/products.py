"""Matrix products with constant weights. Each row of the input is scaled by itself, as the model runs.

ONNX's DynamicQuantizeLinear has one scale for the whole tensor. One token's outlier would then cost all the
others their precision, and one caller's NaN would reach every answer of a batch.
"""

from __future__ import annotations

import numpy as np
from onnx_ir import Graph, Node, Value

from graphferry.exporter.rewrites.constants import derive
from graphferry.exporter.rewrites.editor import Editor, Replacement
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


class Quantizer:
    """Products that read the same input, or the same weight, share its levels."""

    def __init__(self) -> None:
        self._rows: dict[tuple[Value, Graph | None], tuple[emitted.Value, emitted.Value, int]] = {}
        self._columns: dict[tuple[Value, bool], tuple[emitted.Value, Array]] = {}

    def rewrite(self, op: Editor, node: Node) -> Replacement:
        """
        Before:  MatMul(x, w)
        After:   Cast(MatMulInteger(QuantizeLinear(x / peak of each row), levels of w)) * steps * peak
        """
        x, weight = operands(node)[:2]
        if (x, node.graph) not in self._rows:
            self._rows[x, node.graph] = _quantized_rows(op, x)
        rows, peaks, zero = self._rows[x, node.graph]
        key = weight, bool(attribute(node, "transB"))
        if key not in self._columns:
            matrix = _matrix(node)
            steps = weights.steps_of(read(matrix))
            self._columns[key] = op.weight(f"{weight.name}/levels", weights.levels_of(matrix, steps)), steps
        columns, steps = self._columns[key]

        sums = op.Cast(op.MatMulInteger(rows, columns, np.uint8(zero)), to="float32")
        factors = steps * np.float32(attribute(node, "alpha", 1) / (255 - zero))
        y = sums * op.weight(f"{weight.name}/steps", factors) * peaks
        if (bias := operand(node, 2)) is None:
            return y
        beta = attribute(node, "beta", 1)
        return op.Add(y, bias if beta == 1 else op.Mul(bias, beta))


def _quantized_rows(op: Editor, x: Value) -> tuple[emitted.Value, emitted.Value, int]:
    """Return uint8 levels, what the top level stands for in each row, and the level of zero."""
    source = before_moves(x)
    zero = 32 if source is not None and source.op_type in _RECTIFIERS else 128
    above = op.ReduceMax(x, [-1])
    below = op.ReduceMin(x, [-1]) * (-(255 - zero) / zero)
    # The mean is never the largest. It carries a NaN to the row's results, which the other two may skip.
    peaks = op.Max(above, below, op.ReduceMean(x, [-1]), weights.TINY)
    levels = op.QuantizeLinear(op.Mul(x, op.Reciprocal(peaks)), np.float32(1 / (255 - zero)), np.uint8(zero))
    return levels, peaks, zero
