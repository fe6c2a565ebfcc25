"""Keep onnxruntime's own optimizer from changing an answer.

Each guard writes a node in a form that a faulty fusion does not match. They run after every other rewrite,
since any of those may bring a faulty pattern together, and `Session` runs them too. A pattern that a
barrier can break needs no guard: see `exporter/barriers.py`.
"""

from __future__ import annotations

import numpy as np
import onnx_ir
from onnx_ir import Node

from graphferry.exporter.rewrites.editor import (
    Editor,
    Replacement,
    at,
    run_passes,
)
from graphferry.exporter.rewrites.matching import (
    array_of,
    attribute,
    both_orders,
    is_constant,
    made_by,
    only_variable,
    operand,
    operands,
    rank_of,
    scalar_of,
    shape_of,
)
from graphferry.ir.onnx.emit.value import type_of
from graphferry.ir.types import DType

# A constant that is this near to 1, or to 0, becomes exactly that when it is rounded to float32.
_NEAR_ONE = 1.2e-7
_NEAR_ZERO = 1.5e-45
_MAY_BE_IDLE = "Add Div Dropout Expand Identity Mul Reshape Slice Sub Transpose".split()


def guard_against_optimizer(model: onnx_ir.Model) -> None:
    guards = (
        pad_every_axis,
        _fit_window_to_image,
        _name_sliced_axes,
        _slice_to_nothing,
        _skip_pool_that_leaves_nothing,
        _multiply_matrices_only,
        _keep_float64_constant,
        _skip_casts_and_back,
        _keep_casts_apart,
        _drop_repeated_dtype,
    )
    run_passes(model, guards, in_functions=True)


@at("Pad")
def pad_every_axis(op: Editor, node: Node) -> Replacement:
    """onnxruntime moves a Transpose through a Pad as if that had no `axes`.

    Before:  Pad(x, pads, value, axes)
    After:   Pad(x, pads with zeros for the other axes, value)
    Needs:   a known rank, as every Transpose's result has
    """
    x, pads = operands(node)[:2]
    axes = operand(node, 3)
    rank = rank_of(x)
    if axes is None or not rank:
        return None
    starts = op.cast(op.value(axes), "int64") % rank
    places = op.Concat(starts, starts + rank, axis=0)
    every_axis = op.ScatterElements(np.zeros(2 * rank, np.int64), places, pads)
    return op.variant(node, [x, every_axis, operand(node, 2)])


@at("Slice")
def _name_sliced_axes(op: Editor, node: Node) -> Replacement:
    """onnxruntime overlooks the steps of a Slice that names no axes, and may drop it as idle.

    Before:  Slice(x, starts, ends, steps=steps)
    After:   Slice(x, starts, ends, the first axes, steps)
    """
    steps = array_of(operand(node, 4))
    if steps is None or operand(node, 3) is not None:
        return None
    return op.Slice(*node.inputs[:3], np.arange(len(steps), dtype=steps.dtype), steps)


@at("Expand")
def _slice_to_nothing(op: Editor, node: Node) -> Replacement:
    """onnxruntime drops an Expand that makes no axis longer, also if it turns a size of 1 into 0.

    Before:  Expand(x, sizes)
    After:   Slice(Expand(x, sizes with 1 for 0), nothing of those axes)
    Needs:   constant sizes
    """
    sizes = array_of(node.inputs[1])
    if sizes is None or sizes.all():
        return None
    axes = np.flatnonzero(sizes == 0) - len(sizes)
    zeros = np.zeros_like(axes)
    return op.Slice(op.Expand(node.inputs[0], np.maximum(sizes, 1)), zeros, zeros, axes)


@at("AveragePool MaxPool")
def _skip_pool_that_leaves_nothing(op: Editor, node: Node) -> Replacement:
    """onnxruntime gives a pool to a kernel that crashes if the window is larger than the image.

    Before:  MaxPool(x)
    After:   an empty tensor of that shape
    Needs:   a result with no pixels, by its fixed sizes
    """
    sizes = [size for size in shape_of(node.outputs[0])[2:] if isinstance(size, int)]
    if 0 not in sizes or len(sizes) != rank_of(node.outputs[0]) - 2 or len(node.outputs) > 1:
        return None
    if attribute(node, "ceil_mode") and max(attribute(node, "strides", [1])) > 1:
        return None  # Inference may then count a last window that the kernel leaves out.
    x = op.value(operands(node)[0])
    return op.ConstantOfShape(op.ints(op.Shape(x, end=2), sizes), value=np.zeros(1, x.dtype))


@at("AveragePool")
def _fit_window_to_image(op: Editor, node: Node) -> Replacement:
    """With channels in blocks, onnxruntime also counts the part of a window that lies beyond the padding.

    Before:  AveragePool(x, kernel_shape=[3, 2]) of one row
    After:   AveragePool(x, kernel_shape=[1, 2])
    """
    window, image = attribute(node, "kernel_shape"), shape_of(node.inputs[0])[2:]
    is_plain = attribute(node, "auto_pad", "NOTSET") in ("NOTSET", "VALID")
    if not image or not is_plain or max(attribute(node, "dilations", [1])) > 1:
        return None
    pads = attribute(node, "pads", [0] * 2 * len(window))
    fitted = list(window)
    for axis, (size, result) in enumerate(zip(image, shape_of(node.outputs[0])[2:], strict=True)):
        if isinstance(size, int) and size > 0 and result == 1:
            fitted[axis] = min(window[axis], pads[axis] + size + pads[axis + len(window)])
    return None if fitted == list(window) else op.variant(node, node.inputs, kernel_shape=fitted)


@at("MatMul")
def _multiply_matrices_only(op: Editor, node: Node) -> Replacement:
    """onnxruntime fuses a Transpose into a MatMul, then ignores it if the other side is a vector.

    Before:  MatMul(a, vector)
    After:   Squeeze(MatMul(a, Unsqueeze(vector))), and likewise for a vector on the left
    """
    left, right = map(op.value, operands(node))
    left_is_vector = rank_of(left.handle) == 1
    right_is_vector = rank_of(right.handle) == 1
    added_axes = []
    if left_is_vector:
        left = op.Unsqueeze(left, [0])
        added_axes.append(-2)
    if right_is_vector:
        right = op.Unsqueeze(right, [1])
        added_axes.append(-1)
    return op.Squeeze(left @ right, added_axes) if added_axes else None


@at("Add Div Mul Sub")
def _keep_float64_constant(op: Editor, node: Node) -> Replacement:
    """onnxruntime drops `+ c` and `* c` where c, rounded to float32, would change nothing.

    Before:  x + c      x - c         x * c        x / c
    After:   c - (-x)   (-c) - (-x)   (-x) * (-c)  (-x) / (-c)
    Needs:   float64, and a c that is nearly, but not exactly, 0 or 1
    """
    if str(type_of(node.outputs[0]).dtype) != "float64":
        return None
    is_commutative = node.op_type in ("Add", "Mul")
    for variable, constant in both_orders(node) if is_commutative else both_orders(node)[:1]:
        number = scalar_of(constant)
        if number is None or is_constant(variable):
            continue
        x = op.value(variable)
        c = op.value(constant)
        if node.op_type == "Add" and 0 < abs(number) < _NEAR_ZERO:
            return c - (-x)
        if node.op_type == "Sub" and 0 < abs(number) < _NEAR_ZERO:
            return (-c) - (-x)
        if node.op_type in ("Div", "Mul") and 0 < abs(number - 1) < _NEAR_ONE:
            return op.apply(node.op_type, -x, -c)
    return None


@at("QuantizeLinear")
def _drop_repeated_dtype(op: Editor, node: Node) -> Replacement:
    """onnxruntime turns an int8 zero point into a uint8 one, and then refuses the `output_dtype`.

    Before:  QuantizeLinear(x, step, zero, output_dtype=the dtype of zero)
    After:   QuantizeLinear(x, step, zero)
    """
    if operand(node, 2) is not None:
        node.attributes.pop("output_dtype", None)
    return None


@at("Cast")
def _skip_casts_and_back(op: Editor, node: Node) -> Replacement:
    """onnxruntime removes such casts at every level, and forgets the branches and loops that read them.

    Before:  Cast(Cast(x, wider), the dtype of x), with any number of casts between
    After:   x
    Needs:   that each dtype on the way holds every value of x's
    """
    dtype = op.value(node.outputs[0]).dtype
    x = op.value(operands(node)[0])
    while (cast := made_by(x.handle, "Cast")) and _holds(x.dtype, dtype):
        x = op.value(operands(cast)[0])
        if x.dtype == dtype:
            return x
    return None


@at("Cast")
def _keep_casts_apart(op: Editor, node: Node) -> Replacement:
    """The same happens to casts that meet once onnxruntime has removed the idle nodes between them.

    Before:  Cast(Cast(x, wider) - 0, the dtype of x)
    After:   Cast(barrier(Cast(x, wider) - 0), the dtype of x)
    Needs:   a result that a branch or a loop reads
    """
    (y,) = node.outputs
    if all(reader.graph is node.graph for reader in y.consumers()):
        return None
    between: onnx_ir.Value | None = operands(node)[0]
    while idle := made_by(between, *_MAY_BE_IDLE):
        between = only_variable(idle)
    cast = made_by(between, "Cast")
    if cast is None or not _holds(op.value(cast.outputs[0]).dtype, op.value(y).dtype):
        return None
    return op.variant(node, [op.barrier(operands(node)[0], firm=True)])


def _holds(wide: DType, narrow: DType) -> bool:
    if wide.kind not in "iuf" or narrow.kind not in "biuf":
        return False
    is_wider = wide.itemsize > narrow.itemsize  # NumPy calls even int64 to float64 safe.
    return narrow.kind == "b" or (is_wider and np.can_cast(narrow, wide))
