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
        items = _one_for_each_axis(x, list(key) if isinstance(key, tuple) else [key])
        for axis, item in reversed([(_axis(items, i), item) for i, item in enumerate(items)]):
            x = _pick(x, axis, item)  # from the last axis, so that earlier ones keep their numbers
        return x


def _axis(items: list[Any], position: int) -> int:
    return sum(item is not None for item in items[:position])


def _rank(item: Any) -> int:
    return item.rank if isinstance(item, Variable) else np.ndim(item)


def _one_for_each_axis(x: Variable, items: list[Any]) -> list[Any]:
    picks = [
        i for i, item in enumerate(items) if not (item is None or item is ... or isinstance(item, slice))
    ]
    arrays = sum(_rank(items[i]) > 0 for i in picks)
    if arrays > 1 or (arrays and picks[-1] - picks[0] >= len(picks)):
        raise GraphferryError(
            "an index may hold one array, next to its integers: for more, use ir.ops.gather_nd"
        )
    dots = [i for i, item in enumerate(items) if item is ...]
    missing = x.rank - sum(item is not None for item in items) + len(dots)
    if missing < 0 or len(dots) > 1:
        raise GraphferryError(f"too many indices for {x.name!r}, which is {x.type}")
    return [*items[: dots[0]], *[slice(None)] * missing, *items[dots[0] + 1 :]] if dots else items


def _pick(x: Variable, axis: int, item: Any) -> Variable:
    if item is None:
        return single("Unsqueeze", x, [axis])
    if isinstance(item, slice):
        return _slice(x, axis, item)
    if (item.dtype if isinstance(item, Variable) else np.asarray(item).dtype) == "bool":
        if _rank(item) != 1:
            raise GraphferryError(
                "a mask must be a vector: for more axes, use ir.ops.compress or ir.ops.where"
            )
        return single("Compress", x, item, axis=axis)
    size = (x.shape or ())[axis]
    if (
        isinstance(size, int)
        and not isinstance(item, Variable)
        and not np.all((-size <= np.array(item)) & (np.array(item) < size))
    ):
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
