"""Operators that only pick or move elements, for the dtypes that their kernels lack."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphferry.ir.onnx.kernel_gaps.terms import Op, Rewrites, Term, for_each, type_of

_INTEGERS = "int16 uint16 int32 uint32 int64 uint64"


def _positions(op: Op, x: Term) -> Term:
    return op.reshape(op.Range(0, op.Size(x), 1), op.Shape(x))


def _depth_to_space(op: Op, x: Term, blocksize: int, mode: str = "DCR") -> Term:
    block = [blocksize, blocksize]
    batch, depth = op.Shape(x, end=1), op.Shape(x, start=1, end=2) / blocksize**2
    image = op.Shape(x, start=2)
    if mode == "DCR":
        blocks = op.Transpose(op.reshape(x, batch, block, depth, image), perm=[0, 3, 4, 1, 5, 2])
    else:
        blocks = op.Transpose(op.reshape(x, batch, depth, block, image), perm=[0, 1, 4, 2, 5, 3])
    return op.reshape(blocks, batch, depth, image * blocksize)


def _space_to_depth(op: Op, x: Term, blocksize: int) -> Term:
    height, width = (op.Shape(x, start=axis, end=axis + 1) / blocksize for axis in (2, 3))
    leading = op.Shape(x, end=2)
    blocks = op.reshape(x, leading, height, [blocksize], width, [blocksize])
    return op.reshape(
        op.Transpose(blocks, perm=[0, 3, 5, 1, 2, 4]), leading * [1, blocksize**2], height, width
    )


def _one_hot(op: Op, indices: Term, depth: Term, values: Term, axis: int = -1) -> Term:
    return op.Gather(values, op.OneHot(indices.to("int64"), depth.to("int64"), [0, 1], axis=axis))


def _resize(op: Op, x: Term, *others: Term | None, **attributes: Any) -> Term:
    """Nearest neighbours are picked exactly. Interpolation, whose weights are float32s, runs in float32."""
    is_cropping = attributes.get("coordinate_transformation_mode") == "tf_crop_and_resize"
    if attributes.get("mode", "nearest") != "nearest" or is_cropping:
        return op.Resize(x.to("float32"), *others, **attributes).to(x.dtype)
    return op.Gather(op.Reshape(x, [-1]), op.Resize(_positions(op, x).to("int32"), *others, **attributes))


def _gather_strings(op: Op, x: Term, indices: Term, axis: int = 0) -> Term | None:
    """The kernel copies only the first string of each slice."""
    shape = type_of(x.value).shape
    if axis == -1 or (shape is not None and axis == len(shape) - 1):
        return None
    return op.Gather(op.Reshape(x, [-1]), op.Gather(_positions(op, x), indices, axis=axis), axis=-1)


def _strings_by_position(op: Op, x: Term, blank: Term | None, move: Callable[[Term], Term]) -> Term:
    """`move` rearranges numbers, and puts 0 where `blank` belongs."""
    table = op.Concat([""] if blank is None else op.Reshape(blank, [1]), op.Reshape(x, [-1]), axis=0)
    return op.Gather(table, move(_positions(op, x) + 1), axis=-1)


def _pad_strings(
    op: Op, x: Term, pads: Term, blank: Term | None = None, axes: Term | None = None, **attributes: Any
) -> Term:
    return _strings_by_position(op, x, blank, lambda numbers: op.Pad(numbers, pads, None, axes, **attributes))


def pad_every_axis(op: Op, x: Term, pads: Term, value: Term | None, axes: Term, **attributes: Any) -> Term:
    """onnxruntime moves a Transpose through a Pad as if that had no `axes`."""
    rank = op.Shape(op.Shape(x))
    places = op.Mod(axes.to("int64"), rank)
    every = op.ScatterElements(op.Expand(0, rank * 2), op.Concat(places, places + rank, axis=0), pads)
    return op.Pad(x, every, value, **attributes)


def _hardmax(op: Op, x: Term, axis: int = -1) -> Term:
    best = op.ArgMax(x, axis=axis, keepdims=0)
    return op.OneHot(best, op.size(x, axis), [0, 1], axis=axis).to(x.dtype)


REWRITES: Rewrites = {
    **for_each("DepthToSpace", "bool object " + _INTEGERS, _depth_to_space),
    **for_each("SpaceToDepth", "bool object " + _INTEGERS, _space_to_depth),
    **for_each("OneHot", "bool int8 uint8 int16 uint16 int32 uint32 uint64 float64", _one_hot),
    **for_each("NonZero", "int8 int16 uint16 uint32 uint64 float64", lambda op, x: op.NonZero(x.to("bool"))),
    **for_each("Resize", "bool int16 uint16 uint32 int64 uint64 float64", _resize),
    ("Gather", "object"): _gather_strings,
    ("Pad", "object"): _pad_strings,
    ("Trilu", "object"): lambda op, x, k=None, upper=1: _strings_by_position(
        op, x, None, lambda numbers: op.Trilu(numbers, k, upper=upper)
    ),
    ("Hardmax", "float64"): _hardmax,
}
