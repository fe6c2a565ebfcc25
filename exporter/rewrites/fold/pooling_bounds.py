"""Remove what the rules put after max pooling for the sake of -inf, where the input cannot hold one."""

from __future__ import annotations

import math

from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import (
    Editor,
    Replacement,
    at,
)
from graphferry.exporter.rewrites.matching import (
    array_of,
    made_by,
    operand,
    operands,
    rank_of,
    scalar_of,
    shape_of,
)
from graphferry.ir.onnx.emit.value import type_of
from graphferry.ir.types import is_float, lowest

_MAX_POOLS = ("GlobalMaxPool", "MaxPool")
_BOUNDED_ACTIVATIONS = ("Elu", "Relu", "Selu", "Sigmoid", "Tanh")


@at("Max")
def remove_lower_bound(op: Editor, node: Node) -> Replacement:
    """The frameworks start a maximum from the lowest finite number, so a window of -inf gives that.

    Before:  Max(MaxPool(x), lowest)
    After:   MaxPool(x)
    Needs:   an x that comes from an activation with a lower bound, such as Relu
    """
    pool = _bounded_pool(node)
    if pool is None or not _is_bounded_below(operands(pool)[0]):
        return None
    return pool.outputs[0]


@at("Where")
def remove_infinity_mask(op: Editor, node: Node) -> Replacement:
    """TensorFlow's MaxPool3D does give -inf, so its rule finds the windows that hold nothing else.

    Before:  Where(MaxPool(Pad(Cast(x > -inf), 1)) > 0, y, -inf)
    After:   y
    Needs:   the same of x. A window of nothing but NaN then gives onnxruntime's maximum, not -inf.
    """
    condition, y, otherwise = operands(node)
    has_finite = made_by(condition, "Greater")
    if has_finite is None or scalar_of(has_finite.inputs[1]) != 0 or scalar_of(otherwise) != -math.inf:
        return None
    pool = _bounded_pool(made_by(has_finite.inputs[0], "Max"))
    if pool is None or shape_of(y) != shape_of(node.outputs[0]):
        return None
    mask = pool.inputs[0]
    while pad := made_by(mask, "Pad"):
        if scalar_of(operand(pad, 2)) != 1 and not _adds_nothing(pad):
            return None
        mask = pad.inputs[0]
    cast = made_by(mask, "Cast")
    is_finite = made_by(cast.inputs[0], "Greater") if cast else None
    if is_finite is None or scalar_of(is_finite.inputs[1]) != -math.inf:
        return None
    x = operands(is_finite)[0]
    return y if _is_bounded_below(x) and _is_pooled_from(y, x) else None


def _bounded_pool(maximum: Node | None) -> Node | None:
    """Return the pooling in Max(pooling, lowest)."""
    if maximum is None or len(maximum.inputs) != 2:
        return None
    pooled, bound = operands(maximum)
    pool = made_by(pooled, *_MAX_POOLS)
    dtype = type_of(pooled).dtype
    if pool is None or dtype is None or not is_float(dtype) or rank_of(bound):
        return None
    return pool if scalar_of(bound) == lowest(dtype) else None


def _is_pooled_from(y: Value, x: Value) -> bool:
    pool = _bounded_pool(made_by(y, "Max"))
    if pool is None:
        return False
    pad = made_by(pool.inputs[0], "Pad")
    return pool.inputs[0] is x or (pad is not None and pad.inputs[0] is x)


def _adds_nothing(pad: Node) -> bool:
    widths = array_of(pad.inputs[1])
    return widths is not None and not widths.any()


def _is_bounded_below(x: Value) -> bool:
    while step := made_by(x, "Pad", "Reshape", "Transpose", "Unsqueeze"):
        has_fill_value = step.op_type == "Pad" and operand(step, 2) is not None
        if has_fill_value and not _is_finite_number(step.inputs[2]):
            return False
        x = operands(step)[0]
    if clip := made_by(x, "Clip"):
        # Where the bounds cross, the upper one wins.
        has_upper_bound = operand(clip, 2) is not None
        if has_upper_bound and scalar_of(clip.inputs[2]) in (None, -math.inf):
            return False
        return _is_finite_number(operand(clip, 1))
    return made_by(x, *_BOUNDED_ACTIVATIONS) is not None


def _is_finite_number(value: Value | None) -> bool:
    number = scalar_of(value)
    return number is not None and math.isfinite(number)
