"""Operators that only pick or move elements, for the dtypes that their kernels lack."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from graphferry.ir.onnx.emit.value import Value
from graphferry.ir.onnx.kernel_gaps.table import Table, for_each

if TYPE_CHECKING:
    from graphferry.ir.onnx.emit.emitter import Emitter

_INTEGERS = "int16 uint16 int32 uint32 int64 uint64"
_GREATEST_INTEGERS = (2**31 - 1, 2**63 - 1)


def _positions(op: Emitter, x: Value) -> Value:
    return op.reshape(op.Range(0, op.Size(x), 1), op.Shape(x))


def _depth_to_space(op: Emitter, x: Value, blocksize: int, mode: str = "DCR") -> Value:
    block = [blocksize, blocksize]
    batch = op.Shape(x, end=1)
    depth = op.Shape(x, start=1, end=2) / blocksize**2
    image = op.Shape(x, start=2)
    if mode == "DCR":
        blocks = op.Transpose(op.reshape(x, batch, block, depth, image), perm=[0, 3, 4, 1, 5, 2])
    else:
        blocks = op.Transpose(op.reshape(x, batch, depth, block, image), perm=[0, 1, 4, 2, 5, 3])
    return op.reshape(blocks, batch, depth, image * blocksize)


def _space_to_depth(op: Emitter, x: Value, blocksize: int) -> Value:
    height, width = (op.Shape(x, start=axis, end=axis + 1) / blocksize for axis in (2, 3))
    leading = op.Shape(x, end=2)
    blocks = op.reshape(x, leading, height, [blocksize], width, [blocksize])
    return op.reshape(
        op.Transpose(blocks, perm=[0, 3, 5, 1, 2, 4]), leading * [1, blocksize**2], height, width
    )


def _one_hot(op: Emitter, indices: Value, depth: Value, values: Value, axis: int = -1) -> Value:
    return op.Gather(values, op.OneHot(op.cast(indices, "int64"), op.cast(depth, "int64"), [0, 1], axis=axis))


def resize_to_inferred_size(
    op: Emitter,
    x: Value | None,
    roi: Value | None = None,
    scales: Value | None = None,
    *sizes: Any,
    **attributes: Any,
) -> list[Value] | None:
    """The kernel makes 9 of 10 * 0.9 in float32, and ONNX's inference makes 8 in float64.

    The next float32 above such a scale gives both the 9. That only rounds an interpolation differently, but
    could make another pixel the nearest.
    """
    if x is None or x.type.shape is None or scales is None or scales.constant is None:
        return None
    if attributes.get("mode", "nearest") == "nearest":
        return None
    factors = scales.constant.copy()
    for i, axis in zip(range(factors.size), attributes.get("axes", range(x.rank)), strict=False):
        size = x.shape[x.axis(axis)]
        above = np.nextafter(factors[i], np.float32("inf"))
        if isinstance(size, int) and not _sizes_agree(size, factors[i]) and _sizes_agree(size, above):
            factors[i] = above
    if np.array_equal(factors, scales.constant, equal_nan=True):
        return None
    return [op.Resize(x, roi, factors, *sizes, **attributes)]


def _sizes_agree(size: int, scale: np.float32) -> bool:
    return not np.floor(np.float32(size) * scale) > np.floor(size * float(scale))


def _resize(op: Emitter, x: Value, *others: Value | None, **attributes: Any) -> Value:
    """Nearest neighbours are picked exactly. Interpolation, whose weights are float32s, runs in float32."""
    is_cropping = attributes.get("coordinate_transformation_mode") == "tf_crop_and_resize"
    if attributes.get("mode", "nearest") != "nearest" or is_cropping:
        return op.cast(op.Resize(op.cast(x, "float32"), *others, **attributes), x.dtype)
    return op.Gather(
        op.Reshape(x, [-1]), op.Resize(op.cast(_positions(op, x), "int32"), *others, **attributes)
    )


def _gather_strings(op: Emitter, x: Value, indices: Value, axis: int = 0) -> Value | None:
    """The kernel copies only the first string of each slice."""
    shape = x.type.shape
    if axis == -1 or (shape is not None and axis == len(shape) - 1):
        return None
    return op.Gather(op.Reshape(x, [-1]), op.Gather(_positions(op, x), indices, axis=axis), axis=-1)


def _strings_by_position(op: Emitter, x: Value, blank: Value | None, move: Callable[[Value], Value]) -> Value:
    """`move` rearranges numbers, and puts 0 where `blank` belongs."""
    table = op.Concat([""] if blank is None else op.Reshape(blank, [1]), op.Reshape(x, [-1]), axis=0)
    return op.Gather(table, move(_positions(op, x) + 1), axis=-1)


def _pad_strings(
    op: Emitter,
    x: Value,
    pads: Value,
    blank: Value | None = None,
    axes: Value | None = None,
    **attributes: Any,
) -> Value:
    return _strings_by_position(op, x, blank, lambda numbers: op.Pad(numbers, pads, None, axes, **attributes))


def top_zero(op: Emitter, *inputs: Value | None, axis: int = -1, **_: Any) -> list[Value] | None:
    """TopK runs with k = 0, but ONNX's inference refuses that as a constant."""
    match inputs:
        case (Value() as x, Value(constant=k)) if k is not None and k.tolist() == [0]:
            nothing = op.Slice(x, [0], [0], [axis])
            return [nothing, op.Expand(op.constant(0), op.Shape(nothing))]
    return None


def backward_slice(op: Emitter, *inputs: Value | None) -> list[Value] | None:
    """Going backwards to the greatest integer gives nothing, but the kernel takes that end for "all".

    An ONNX file that says so was tried on that kernel, and means "all".
    """
    match inputs:
        case (x, starts, Value(constant=ends), axes, Value(constant=steps)) if ends is not None:
            if steps is None or steps.shape != ends.shape:
                return None
            is_misread = (steps < 0) & np.isin(ends, _GREATEST_INTEGERS)
            if is_misread.any():
                meant = -ends if "onnx_ir_version" in op.source else ends - 1
                return [op.Slice(x, starts, np.where(is_misread, meant, ends), axes, steps)]
    return None


def _hardmax(op: Emitter, x: Value, axis: int = -1) -> Value:
    best = op.ArgMax(x, axis=axis, keepdims=0)
    return op.cast(op.OneHot(best, op.size(x, axis), [0, 1], axis=axis), x.dtype)


TABLE: Table = {
    **for_each("DepthToSpace", "bool object " + _INTEGERS, _depth_to_space),
    **for_each("SpaceToDepth", "bool object " + _INTEGERS, _space_to_depth),
    **for_each("OneHot", "bool int8 uint8 int16 uint16 int32 uint32 uint64 float64", _one_hot),
    **for_each(
        "NonZero", "int8 int16 uint16 uint32 uint64 float64", lambda op, x: op.NonZero(op.cast(x, "bool"))
    ),
    **for_each("Resize", "bool int16 uint16 uint32 int64 uint64 float64", _resize),
    ("Gather", "object"): _gather_strings,
    # The CUDA provider claims Size for strings too, and crashes as it copies them.
    ("Size", "object"): lambda op, x: op.ReduceProd(op.Shape(x), keepdims=0),
    ("Pad", "object"): _pad_strings,
    ("Trilu", "object"): lambda op, x, k=None, upper=1: _strings_by_position(
        op, x, None, lambda numbers: op.Trilu(numbers, k, upper=upper)
    ),
    ("Hardmax", "float64"): _hardmax,
}
