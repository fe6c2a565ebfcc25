"""`variable[...]`, with NumPy's meaning."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.ir.building import builder
from graphferry.ir.building.builder import single
from graphferry.ir.types import Kind
from graphferry.ir.variable import Variable

_FAR = 2**62  # beyond any size; onnxruntime gives the largest int64 a meaning of its own


def index(x: Variable, key: Any) -> Variable:
    """Take integers, slices, None, `...` and at most one array of integers or one vector of bools."""
    with builder.program_of([x]):
        if x.kind is Kind.TENSOR_ARRAY:
            return single("SequenceAt", x, key)
        items = list(key) if isinstance(key, tuple) else [key]
        _refuse_scattered_arrays(items)
        items = _without_ellipsis(x, items)
        # From the last axis to the first, so that the earlier ones keep their numbers.
        for position in reversed(range(len(items))):
            x = _index_one_axis(x, _axes_taken(items[:position]), items[position])
        return x


def _axes_taken(items: list[Any]) -> int:
    """None adds an axis to the result, and takes none of the operand's."""
    return len([item for item in items if item is not None])


def _rank(item: Any) -> int:
    return item.rank if isinstance(item, Variable) else np.ndim(item)


def _refuse_scattered_arrays(items: list[Any]) -> None:
    """Unlike Gather, NumPy pairs up two arrays, and moves the axis of one that is apart from integers."""
    positions = [
        i for i, item in enumerate(items) if not (item is None or item is ... or isinstance(item, slice))
    ]
    arrays = [i for i in positions if _rank(items[i]) > 0]
    if not arrays:
        return
    are_adjacent = positions[-1] - positions[0] < len(positions)
    if len(arrays) > 1 or not are_adjacent:
        raise GraphferryError(
            "an index may hold one array, next to its integers: for more, use ir.ops.gather_nd"
        )


def _without_ellipsis(x: Variable, items: list[Any]) -> list[Any]:
    """Put a whole slice in the place of `...` for each axis that the other items leave."""
    ellipses = [i for i, item in enumerate(items) if item is ...]
    axes_left = x.rank - (_axes_taken(items) - len(ellipses))
    if axes_left < 0 or len(ellipses) > 1:
        raise GraphferryError(f"too many indices for {x.name!r}, which is {x.type}")
    if not ellipses:
        return items
    (position,) = ellipses
    return items[:position] + [slice(None)] * axes_left + items[position + 1 :]


def _index_one_axis(x: Variable, axis: int, item: Any) -> Variable:
    if item is None:
        return single("Unsqueeze", x, [axis])
    if isinstance(item, slice):
        return _slice(x, axis, item)
    indices = item if isinstance(item, Variable) else np.asarray(item)
    if indices.dtype == "bool":
        if _rank(indices) != 1:
            raise GraphferryError(
                "a mask must be a vector: for more axes, use ir.ops.compress or ir.ops.where"
            )
        return single("Compress", x, item, axis=axis)
    size = (x.shape or ())[axis]
    if isinstance(size, int) and isinstance(indices, np.ndarray):
        in_range = (-size <= indices) & (indices < size)
        if not in_range.all():
            raise GraphferryError(f"{item} is out of range for axis {axis} of {x.name!r}, which is {x.type}")
    return single("Gather", x, item, axis=axis)


def _slice(x: Variable, axis: int, item: slice) -> Variable:
    step = 1 if item.step is None else item.step
    if not isinstance(step, int | np.integer) or step == 0:
        raise GraphferryError(f"a slice's step is an integer other than 0, not {step!r}")
    if item.start is None and item.stop is None and step == 1:
        return x
    start = _bound(item.start, 0 if step > 0 else -1)
    stop = _bound(item.stop, _FAR if step > 0 else -_FAR)
    if step < 0 and item.start is not None:
        # Going backwards from before the first element gives nothing, where ONNX would start at that element.
        size = single("Shape", x, start=axis, end=axis + 1)
        stop = single("Where", start < -size, single("Identity", [0]), stop)
    return single("Slice", x, start, stop, [axis], [int(step)])


def _bound(value: Any, default: int) -> Variable:
    if isinstance(value, Variable):
        return single("Reshape", single("Cast", value, to="int64"), [1])
    return builder.constant([default if value is None else value], "int64")
