"""Follow sizes from `Shape`, through slicing, joining and arithmetic, into `Reshape` and its like.

ONNX's inference sees a shape vector only when all of it is constant. This keeps the known part,
and never guesses.
"""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.ir.types import Dim, Shape, Type, static

_LONGEST = 32
_ARITHMETIC: dict[str, Callable[[int, int], int | None]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": lambda a, b: a // b if a >= 0 and b > 0 else None,
    "Mod": lambda a, b: a % b if a >= 0 and b > 0 else None,
    "Max": max,
    "Min": min,
    "Equal": operator.eq,
    "Less": operator.lt,
    "Greater": operator.gt,
    "And": operator.and_,
    "Or": operator.or_,
}


def refine(op_type: str, inputs: Sequence[Type | None], attributes: Mapping[str, Any], result: Type) -> Type:
    """Return the type of an operator's first result, with what its inputs' sizes add to it."""
    given = [value_type or Type() for value_type in inputs]
    if result.shape is None or static(result.shape) is None or op_type == "Reshape":
        result = replace(result, shape=_better_shape(op_type, given, attributes, result.shape))
    if not _may_hold_sizes(result) or (sizes := _moved_sizes(op_type, given, attributes)) is None:
        return result
    sizes = tuple(_as_element(size, str(result.dtype)) for size in sizes)
    known = static(sizes)
    if known is not None:
        return Type.of(np.array(known).astype(result.dtype).reshape(static(result.shape) or ()))
    return replace(result, sizes=sizes)


def _as_element(size: Dim, dtype: str) -> Dim:
    if dtype == "bool":
        return bool(size) if isinstance(size, int) else None
    if isinstance(size, int):
        return int(size) if np.iinfo(dtype).min <= size <= np.iinfo(dtype).max else None
    return size


def sizes_in(value_type: Type) -> Shape | None:
    """Return what is known of each element of a few integers or bools, in row-major order."""
    if not _may_hold_sizes(value_type):
        return None
    if value_type.constant is not None:
        return tuple(value_type.constant.ravel().tolist())
    return value_type.sizes or (None,) * (value_type.element_count or 0)


def _may_hold_sizes(value_type: Type) -> bool:
    count = value_type.element_count
    is_short = (
        count is not None and count <= _LONGEST and len(value_type.shape or ()) <= 2
    )  # paddings are pairs
    return is_short and str(value_type.dtype) in ("int32", "int64", "bool")


def _moved_sizes(op_type: str, inputs: Sequence[Type], attributes: Mapping[str, Any]) -> Shape | None:
    if op_type == "Shape":
        shape = inputs[0].shape
        return None if shape is None else shape[attributes.get("start") : attributes.get("end")]
    if op_type == "Size":
        return None if inputs[0].shape is None else (_quotient(inputs[0].shape, ()),)
    if not inputs or (first := sizes_in(inputs[0])) is None:
        return None
    if op_type in ("Cast", "Identity", "Reshape", "Squeeze", "Unsqueeze"):
        return first
    is_flat = all(len(value_type.shape or ()) <= 1 for value_type in inputs)
    if op_type == "Concat" and (is_flat or attributes["axis"] == 0):
        return tuple(size for part in inputs for size in sizes_in(part) or ())
    if not is_flat:
        return None
    if op_type == "Where" or (op_type in _ARITHMETIC and len(inputs) == 2):
        return _elementwise(op_type, [sizes_in(value_type) for value_type in inputs])
    if op_type == "ReduceProd" and not attributes.get("noop_with_empty_axes"):
        return (_quotient(first, ()),)
    indices = [static(sizes_in(value_type)) for value_type in inputs[1:]]
    if (
        op_type == "Gather"
        and indices[0] is not None
        and all(-len(first) <= i < len(first) for i in indices[0])
    ):
        return tuple(first[i] for i in indices[0])
    if op_type == "Slice" and indices[0] and indices[1] and indices[3:] in ([], [(1,)]):
        return first[indices[0][0] : indices[1][0]]
    if op_type == "Slice" and indices[:2] == [(-1,), (-(2**63),)] and indices[3:] == [(-1,)]:
        return first[::-1]
    return None


def _elementwise(op_type: str, operands: Sequence[Shape | None]) -> Shape | None:
    vectors = [sizes for sizes in operands if sizes]
    if len(vectors) < len(operands):
        return None
    count = max(map(len, vectors))
    elements = zip(*(sizes * count if len(sizes) == 1 else sizes for sizes in vectors), strict=True)
    if op_type == "Where":
        return tuple(a if is_a or a == b else None if is_a is None else b for is_a, a, b in elements)
    return tuple(_combined(op_type, a, b) for a, b in elements)


def _combined(op_type: str, a: Dim, b: Dim) -> Dim:
    if isinstance(a, int) and isinstance(b, int):
        return _ARITHMETIC[op_type](a, b)
    if (op_type, b) in (("Add", 0), ("Sub", 0), ("Mul", 1), ("Div", 1)):
        return a
    if (op_type, a) in (("Add", 0), ("Mul", 1)):
        return b
    if op_type == "Equal" and isinstance(a, str) and a == b:
        return True
    if isinstance(a, str) and isinstance(b, int):  # A symbol is the size of an axis, so it is not negative.
        if (op_type == "Less" and b <= 0) or (op_type == "Equal" and b < 0):
            return False
        if op_type == "Max" and b <= 0:
            return a
    return None


def _better_shape(
    op_type: str, inputs: Sequence[Type], attributes: Mapping[str, Any], inferred: Shape | None
) -> Shape | None:
    if op_type == "Reshape" and (target := sizes_in(inputs[1])) is not None:
        return _reshaped(inputs[0].shape, target, zero_copies=not attributes.get("allowzero"))
    if op_type == "ConstantOfShape" and (target := sizes_in(inputs[0])) is not None:
        return target
    if op_type == "Range" and [sizes_in(inputs[i]) for i in (0, 2)] == [(0,), (1,)]:
        (limit,) = sizes_in(inputs[1]) or (None,)
        return (limit,) if isinstance(limit, str) else inferred
    shape = inputs[0].shape if inputs else None
    if shape is None:
        rank = _implied_rank(op_type, inputs, attributes)
        return inferred if inferred is not None or rank is None else (None,) * rank
    if op_type == "Unsqueeze" and inferred is None and (added := inputs[1].element_count) is not None:
        return (None,) * (len(shape) + added)
    if op_type == "Unique":
        axis = attributes.get("axis")
        return (None,) if axis is None else _untouched_axes(shape, Type.of(np.array([axis])), None)
    if op_type == "Compress" and "axis" not in attributes:
        return (None,)
    if op_type == "Expand" and (target := sizes_in(inputs[1])) is not None:
        return broadcast(shape, target)
    if op_type == "Tile" and (repeats := sizes_in(inputs[1])) is not None and len(repeats) == len(shape):
        return tuple(dim if n == 1 else _product([dim, n]) for dim, n in zip(shape, repeats, strict=True))
    if op_type == "Slice" and static(inferred) is None:
        return _untouched_axes(shape, inputs[3] if len(inputs) > 3 else Type(), inferred)
    if op_type == "Pad" and len(inputs) < 4 and len(pads := sizes_in(inputs[1]) or ()) == 2 * len(shape):
        return tuple(
            _combined("Add", dim, _combined("Add", pads[i], pads[len(shape) + i]))
            for i, dim in enumerate(shape)
        )
    if op_type == "Pad" and inferred is None:
        return _untouched_axes(shape, inputs[3] if len(inputs) > 3 else Type(), inferred)
    if op_type == "Resize" and len(inputs) > 3 and "axes" not in attributes and inputs[3].sizes:
        return (
            inputs[3].sizes
            if attributes.get("keep_aspect_ratio_policy", "stretch") == "stretch"
            else inferred
        )
    return inferred


def _implied_rank(op_type: str, inputs: Sequence[Type], attributes: Mapping[str, Any]) -> int | None:
    """Return the result's rank, where something other than the first input says it."""
    if op_type == "Transpose" and "perm" in attributes:
        return len(attributes["perm"])
    if op_type == "Tile":
        return inputs[1].element_count
    if op_type == "Pad" and len(inputs) < 4 and (count := inputs[1].element_count) is not None:
        return count // 2
    if op_type == "Concat":
        return next((len(part.shape) for part in inputs if part.shape is not None), None)
    return None


def _untouched_axes(shape: Shape, axes: Type, inferred: Shape | None) -> Shape:
    touched = static(sizes_in(axes))
    inferred = inferred or (None,) * len(shape)
    if touched is None:
        return inferred
    return tuple(
        inferred[i] if i in touched or i - len(shape) in touched else dim for i, dim in enumerate(shape)
    )


def _reshaped(shape: Shape | None, target: Shape, *, zero_copies: bool) -> Shape:
    source = dict(enumerate(shape or ()))
    dims = [source.get(axis) if size == 0 and zero_copies else size for axis, size in enumerate(target)]
    if -1 in dims:
        others = [dim for dim in dims if dim != -1]
        dims[dims.index(-1)] = None if shape is None else _quotient(shape, others)
    before, after = _product(shape or ()), _product(dims)
    if shape is not None and before is not None and after is not None and before != after:
        raise GraphferryError(f"Reshape cannot give {list(shape)} the shape {list(target)}")
    return tuple(dims)


def _product(dims: Sequence[Dim]) -> int | None:
    known = static(tuple(dims))
    return None if known is None else math.prod(known)


def _quotient(numerator: Sequence[Dim], denominator: Sequence[Dim]) -> Dim:
    above, below = (
        Counter(dim for dim in dims if not isinstance(dim, int)) for dims in (numerator, denominator)
    )
    top, bottom = (
        math.prod(dim for dim in dims if isinstance(dim, int)) for dims in (numerator, denominator)
    )
    if None in above or below - above or bottom == 0:
        return None
    symbols = list((above - below).elements())
    if not symbols:
        return top // bottom
    return symbols[0] if len(symbols) == 1 and top == bottom else None


def broadcast(first: Shape, second: Shape) -> Shape:
    rank = max(len(first), len(second))
    pairs = zip((1,) * (rank - len(first)) + first, (1,) * (rank - len(second)) + second, strict=True)
    return tuple(_broadcast_dim(a, b) for a, b in pairs)


def _broadcast_dim(a: Dim, b: Dim) -> Dim:
    if a == b or b == 1:
        return a
    if a == 1:
        return b
    if isinstance(a, int) and isinstance(b, int):
        raise GraphferryError(f"sizes {a} and {b} do not broadcast")
    return a if isinstance(a, int) else b if isinstance(b, int) else None
