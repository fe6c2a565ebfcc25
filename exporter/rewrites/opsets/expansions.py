"""Write out, in operators that opset 13 has, what later opsets added."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import Editor, Replacement, Rewrite
from graphferry.exporter.rewrites.fuse.gelu import CUBIC, SLOPE
from graphferry.exporter.rewrites.matching import array_of, attribute, operand, operands, shape_of, type_of
from graphferry.ir.onnx.sizes import sizes_in

_END = np.iinfo(np.int64).max


def _hard_swish(op: Editor, node: Node) -> Value:
    return op.Mul(node.inputs[0], op.HardSigmoid(node.inputs[0], alpha=1 / 6, beta=0.5))


def _mish(op: Editor, node: Node) -> Value:
    return op.Mul(node.inputs[0], op.Tanh(op.Softplus(node.inputs[0])))


def _gelu(op: Editor, node: Node) -> Value:
    x = node.inputs[0]
    if attribute(node, "approximate") == "tanh":
        curve = op.Tanh(op.Mul(op.Add(x, op.Mul(op.Pow(x, 3.0), CUBIC)), SLOPE))
    else:
        curve = op.Erf(op.Div(x, math.sqrt(2)))
    return op.Mul(op.Mul(x, op.Add(curve, 1.0)), 0.5)


def _layer_norm(op: Editor, node: Node) -> Value | None:
    x, gain, *bias = operands(node)
    axis, dtype = attribute(node, "axis", -1), type_of(x).dtype
    axes = list(range(axis, 0 if axis < 0 else len(shape_of(x))))
    if len(node.outputs) > 1 or not axes or dtype is None:
        return None
    x = op.Cast(x, to="float32") if dtype.itemsize < 4 else x
    centred = op.Sub(x, op.ReduceMean(x, axes))
    variance = op.ReduceMean(op.Pow(centred, 2.0), axes)
    y = op.Div(centred, op.Sqrt(op.Add(variance, attribute(node, "epsilon", 1e-5))))
    y = op.Mul(op.Cast(y, to=dtype) if dtype.itemsize < 4 else y, gain)
    return op.Add(y, bias[0]) if bias else y


def _cast_like(op: Editor, node: Node) -> Value | None:
    dtype = type_of(node.inputs[1]).dtype
    return None if dtype is None else op.Cast(node.inputs[0], to=dtype)


def _part_of_shape(op: Editor, node: Node) -> Value | None:
    start, end = attribute(node, "start", 0), attribute(node, "end")
    if start == 0 and end is None:
        return None
    return op.Slice(op.Shape(node.inputs[0]), [start], [_END if end is None else end])


def _reshape_with_zeros(op: Editor, node: Node) -> Replacement:
    """Without `allowzero` a 0 copies the input's size, so an empty input is first made 0 on every axis."""
    if not attribute(node, "allowzero"):
        return None
    x, shape = operands(node)
    sizes, own = sizes_in(type_of(shape)), dict(enumerate(shape_of(x)))
    if sizes is None or any(
        size is None or (size != own.get(axis) and (size == 0 or isinstance(size, str)))
        for axis, size in enumerate(sizes)
    ):
        has_elements = op.Cast(op.Cast(op.Size(x), to="bool"), to="int64")
        x = op.Expand(op.Reshape(x, [-1]), op.Expand(has_elements, op.Shape(shape)))
    return op.successor([x, shape], allowzero=None)


def _triangle(op: Editor, node: Node) -> Value | None:
    x, k = operands(node)[0], operand(node, 1)
    if type_of(x).dtype is None:
        return None
    rows, columns = (op.Range(0, op.Gather(op.Shape(x), axis), 1) for axis in (-2, -1))
    diagonals = op.Sub(columns, op.Unsqueeze(rows, [1]))
    compare = op.GreaterOrEqual if attribute(node, "upper", 1) else op.LessOrEqual
    kept = compare(diagonals, 0 if k is None else op.Reshape(k, []))
    return op.And(kept, x) if type_of(x).dtype == "bool" else op.Where(kept, x, 0)


def _split_by_count(op: Editor, node: Node) -> Replacement:
    if "num_outputs" not in node.attributes:
        return None
    x, count, axis = node.inputs[0], len(node.outputs), attribute(node, "axis", 0)
    size = shape_of(x)[axis] if shape_of(x) else None
    if isinstance(size, int):
        share = -(-size // count)
        return op.successor([x, [share] * (count - 1) + [size - share * (count - 1)]], num_outputs=None)
    total = op.Gather(op.Shape(x), [axis])
    each = op.Div(op.Add(total, count - 1), count)
    sizes = op.Concat(*[each] * (count - 1), op.Sub(total, op.Mul(each, count - 1)), axis=0)
    return op.successor([x, sizes], num_outputs=None)


def pad_every_axis(op: Editor, node: Node) -> Replacement:
    x, pads = operands(node)[:2]
    axes, rank = array_of(operand(node, 3)), len(shape_of(x))
    if axes is None or not rank:
        return None
    places = np.concatenate([axes % rank, axes % rank + rank])
    return op.successor([x, _placed(op, pads, places, np.zeros(2 * rank, np.int64)), operand(node, 2)])


def _resize_by_axes(op: Editor, node: Node) -> Replacement:
    x, axes, sizes = operands(node)[0], attribute(node, "axes"), operand(node, 3)
    if axes is None or not shape_of(x) or operand(node, 1) is not None:
        return None
    if sizes is not None:
        return op.successor([x, None, None, _placed(op, sizes, axes, op.Shape(x))], axes=None)
    return op.successor(
        [x, None, _placed(op, operands(node)[1], axes, np.ones(len(shape_of(x)), np.float32))], axes=None
    )


def _placed(op: Editor, values: Value, places: Sequence[int] | Any, background: Any) -> Any:
    """Return the background vector with the values at their places."""
    if (known := array_of(values)) is None or isinstance(background, Value):
        return op.ScatterElements(background, np.array(places, np.int64), values)
    background[list(places)] = known
    return background


def _any_or_all(op: Editor, node: Node) -> Value | None:
    if type_of(node.inputs[0]).dtype != "bool":
        return None
    return op.Greater(op.successor([op.Cast(node.inputs[0], to="int32"), *node.inputs[1:]])[0], 0)


def _counting_scatter(op: Editor, node: Node) -> Value | None:
    """Add into a vector of integers: sort by place, and give each place the growth of the running sum."""
    x, places, updates = operands(node)
    if attribute(node, "reduction") != "add" or len(shape_of(x)) != 1 or type_of(x).dtype != "int64":
        return None
    # An entry that sorts first and adds nothing starts the sum, and gives TopK something to sort.
    places = op.Concat([-1], op.Mod(op.Cast(places, to="int64"), op.Shape(x)), axis=0)
    places, order = op.several("TopK", 2, places, op.Shape(places), largest=0)
    is_last = op.Not(op.Equal(places, op.Slice(op.Concat(places, [-2], axis=0), [1], [_END])))
    running = op.CumSum(op.Gather(op.Concat([0], updates, axis=0), order), 0)
    places, totals = (op.Compress(vector, is_last, axis=0) for vector in (places, running))
    sums = op.Sub(op.Slice(totals, [1], [_END]), op.Slice(totals, [0], [-1]))
    return op.Add(x, op.ScatterElements(op.Sub(x, x), op.Slice(places, [1], [_END]), sums))


# By operator: the first opset that needs no expansion, and the expansion.
EXPANSIONS: dict[str, tuple[int, Rewrite]] = {
    "CastLike": (15, _cast_like),
    "Gelu": (20, _gelu),
    "HardSwish": (14, _hard_swish),
    "LayerNormalization": (17, _layer_norm),
    "Mish": (18, _mish),
    "Pad": (18, pad_every_axis),
    "ReduceMax": (20, _any_or_all),
    "ReduceMin": (20, _any_or_all),
    "Reshape": (14, _reshape_with_zeros),
    "Resize": (18, _resize_by_axes),
    "ScatterElements": (16, _counting_scatter),
    "Shape": (15, _part_of_shape),
    "Split": (18, _split_by_count),
    "Trilu": (14, _triangle),
}
