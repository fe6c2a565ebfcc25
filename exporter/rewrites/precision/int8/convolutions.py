"""Convolutions of images, on grids that are calibrated with samples. What lies beyond a grid is clipped."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from onnx_ir import Graph, Node, Value

from graphferry.exporter.rewrites.editor import Editor, Replacement
from graphferry.exporter.rewrites.matching import (
    array_of,
    attribute,
    attributes_of,
    operand,
    operands,
    rank_of,
    shape_of,
)
from graphferry.exporter.rewrites.precision.int8 import weights
from graphferry.exporter.rewrites.precision.int8.observing import Observations
from graphferry.exporter.rewrites.precision.int8.regions import (
    Grid,
    Grids,
    images_read,
    reaches_a_step,
    rectified,
)
from graphferry.ir.onnx.emit import value as emitted
from graphferry.ir.onnx.emit.value import weight_of
from graphferry.ir.types import Array, static
from graphferry.ir.weights import Weight, read

_CHANNELS_AT_ONCE = 4  # With other counts, kernels are slow, and may pair other weights than `steps_of` does.
_LARGEST_BIAS = 1 << 24  # in units of the int32 sums, which it must leave room for


def suits(node: Node) -> bool:
    """Grouped and depthwise convolutions are faster in float32."""
    x, kernel = operands(node)[:2]
    shape = static(shape_of(kernel))
    if rank_of(x) != 4 or not shape or not all(shape) or attribute(node, "group", 1) != 1:
        return False
    if shape[1] % _CHANNELS_AT_ONCE or math.prod(shape[1:]) > weights.MOST_TERMS:
        return False
    return not reaches_a_step(node.outputs[0]) and all(map(weights.can_round, operands(node)[1:]))


def error_power(node: Node, seen: Observations) -> float:
    x = seen[operands(node)[0]]
    step, result_step = (Grid.covering(y).step for y in (x, seen[rectified(node).outputs[0]]))
    return weights.error_power(_matrix(node), x.mean_square, float(step) ** 2) + float(result_step) ** 2 / 12


def _kernel(node: Node) -> Weight:
    kernel = weight_of(node.inputs[1])
    assert kernel is not None
    return kernel


def _matrix(node: Node) -> Array:
    """Integer kernels go through the channels first."""
    kernel = read(_kernel(node))
    return kernel.transpose(2, 3, 1, 0).reshape(-1, len(kernel))


class _Levels(NamedTuple):
    value: emitted.Value
    grid: Grid
    # Levels hold no NaN. So each of these is NaN for a picture that was not finite on its way in, and else 0.
    taints: tuple[emitted.Value, ...]


class Quantizer:
    """Each rewritten node's result is turned back into floats. The next reads past that, which removes it."""

    def __init__(self, grids: Mapping[str, Grids]) -> None:
        self._grids = grids
        self._levels: dict[tuple[Value, Graph | None], _Levels] = {}

    def rewrite(self, op: Editor, node: Node) -> Replacement:
        """
        Before:  Conv(Relu(Conv(x, v)), w)
        After:   DequantizeLinear(QLinearConv(QLinearConv(QuantizeLinear(x), levels of v), levels of w))
        """
        grids = self._grids[str(node.name)]
        for x, grid in zip(images_read(node), grids.inputs, strict=True):
            if (x, node.graph) not in self._levels:
                taint = op.ReduceSum(x, [1, 2, 3]) * 0
                self._levels[x, node.graph] = _Levels(op.QuantizeLinear(x, *grid), grid, (taint,))
        result = _on_levels(op, node, [self._levels[x, node.graph] for x in images_read(node)], grids.result)
        floats = op.DequantizeLinear(result.value, *result.grid) + functools.reduce(op.Add, result.taints)
        self._levels[floats.handle, node.graph] = result
        return floats


def _on_levels(op: Editor, node: Node, inputs: list[_Levels], grid: Grid) -> _Levels:
    x = inputs[0]
    if node.op_type == "Conv":
        return _Levels(_convolved(op, node, x, grid), grid, x.taints)
    if node.op_type == "Add":  # onnxruntime makes one integer kernel of these four nodes.
        total = op.Add(*(op.DequantizeLinear(term.value, *term.grid) for term in inputs))
        taints = tuple(dict.fromkeys(taint for term in inputs for taint in term.taints))
        return _Levels(op.QuantizeLinear(total, *grid), grid, taints)
    if node.op_type == "Relu":  # Its input's grid has clipped it.
        return x
    window = attributes_of(node) | {"count_include_pad": None}  # An average here is of one pixel.
    return x._replace(value=op.MaxPool(x.value, **{k: v for k, v in window.items() if v is not None}))


def _convolved(op: Editor, node: Node, x: _Levels, grid: Grid) -> emitted.Value:
    name = operands(node)[1].name
    steps = weights.steps_of(_matrix(node))
    bias = array_of(operand(node, 2))
    if bias is None:
        bias = np.zeros_like(steps)
    steps = np.maximum(steps, np.abs(bias) / (x.grid.step * np.float32(_LARGEST_BIAS)))
    bias_levels = np.rint(bias / (steps.astype("float64") * x.grid.step)).astype("int32")
    return op.QLinearConv(
        x.value,
        *x.grid,
        op.weight(f"{name}/levels", weights.levels_of(_kernel(node), steps.reshape(-1, 1, 1, 1))),
        op.weight(f"{name}/steps", steps),
        np.int8(0),
        *grid,
        op.weight(f"{name}/bias", bias_levels),
        **attributes_of(node),
    )
