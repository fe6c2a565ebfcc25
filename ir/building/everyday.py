"""The calls that NumPy has and ONNX spells another way, with NumPy's arguments and results."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from graphferry.errors import GraphferryError, refusing_other_arguments
from graphferry.ir.building import builder
from graphferry.ir.building.builder import single
from graphferry.ir.building.operands import is_eager, size_vector, stacked, variables_in, with_lists_packed
from graphferry.ir.onnx.schemas import schema_of
from graphferry.ir.onnx.sizes import sizes_in
from graphferry.ir.types import STRING, DType, Type, as_array, as_dtype, is_float
from graphferry.ir.variable import Axes, Variable

REDUCTIONS = ("Mean", "Sum")  # ONNX's operators of these names combine several operands


def apply(op_type: str, /, *operands: Any, **attributes: Any) -> Variable:
    """Do the work of a variable's method or operator."""
    if op_type in REDUCTIONS:
        return reduce(op_type, *operands, **attributes)  # type: ignore[no-any-return]
    return single(op_type, *with_lists_packed(schema_of(op_type), operands), **attributes)


def measures(shape: Any) -> bool:
    """Whether a list has sizes that a run decides, and no 0, with which ONNX copies a size."""
    items = shape if isinstance(shape, list | tuple) else []
    has_zero = any(isinstance(item, int | np.integer) and item == 0 for item in items)
    return not has_zero and any(isinstance(item, Variable | str) for item in items)


def reduce(
    op_type: str,
    x: Any,
    axis: Axes = None,
    dtype: npt.DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Any:
    """Return the "Sum" or the "Mean" of the elements along some axes."""
    if out is not None:
        raise GraphferryError("there is no `out`: use ir.assign. `keepdims` is a keyword")
    if not isinstance(x, Variable):
        x = stacked(x) if list(variables_in(x)) else as_array(x)
    axes = None if axis is None else _axes(axis, x)
    wanted = _reduced_dtype(op_type, x.dtype) if dtype is None else as_dtype(dtype)
    if is_eager([x]):
        return np.asarray(getattr(x, op_type.lower())(axes, wanted, keepdims=bool(keepdims)))
    x = x if x.dtype == wanted else single("Cast", x, to=wanted)
    attributes = {"keepdims": int(bool(keepdims))}
    if axes == ():
        return builder.apply("Identity", [x], name=name)[0]
    return builder.apply(f"Reduce{op_type}", [x, axes], attributes, name=name)[0]


def _reduced_dtype(op_type: str, dtype: DType) -> DType:
    if is_float(dtype) or dtype.kind not in "biu":
        return dtype
    return as_dtype("float64" if op_type == "Mean" else "uint64" if dtype.kind == "u" else "int64")


def _axes(axis: Any, x: Any) -> tuple[int, ...]:
    given = axis if isinstance(axis, list | tuple) else [axis]
    rank = None if x.shape is None else len(x.shape)
    axes = tuple(_axis(each, rank) for each in given)
    if len(set(axes)) < len(axes):
        raise GraphferryError(f"{axis} names an axis twice")
    return axes


def _axis(axis: Any, rank: int | None) -> int:
    if not isinstance(axis, int | np.integer):
        raise GraphferryError(f"an axis is an integer, not {axis!r:.80}")
    if rank is not None and not -rank <= axis < rank:
        raise GraphferryError(f"there is no axis {axis} in a rank of {rank}")
    return int(axis if rank is None else axis % rank)


@refusing_other_arguments
def stack(arrays: Sequence[Any], axis: int = 0, *, name: str | None = None) -> Variable:
    """Join tensors of one shape along a new axis."""
    if not isinstance(arrays, list | tuple) or not arrays:
        raise GraphferryError(f"stack takes a list of one or more tensors, not {arrays!r:.80}")
    if not is_eager(arrays):
        return stacked(arrays, _axis(axis, None), name)
    try:
        return np.stack([as_array(x) for x in arrays], _axis(axis, None))  # type: ignore[return-value]
    except ValueError as error:
        raise GraphferryError(f"cannot stack: {error}") from None


@refusing_other_arguments
def zeros(shape: Any, dtype: npt.DTypeLike = "float32", *, name: str | None = None) -> Variable:
    """Each size is a number, a variable, or a name from an input's `shape`."""
    if isinstance(dtype, int | Variable):
        raise GraphferryError("zeros takes its sizes in one sequence, as in zeros((2, 3))")
    sizes, dtype = size_vector(shape), as_dtype(dtype)
    known = sizes_in(sizes.type if isinstance(sizes, Variable) else Type.of(sizes)) or ()
    if len(sizes.shape or ()) > 1 or any(isinstance(size, int) and size < 0 for size in known):
        raise GraphferryError(f"zeros cannot have the shape {shape!r:.120}")
    zero = as_array("" if dtype == STRING else 0, dtype)
    if is_eager([sizes]):
        return np.full(sizes, zero, dtype)  # type: ignore[return-value]
    return builder.apply("Expand", [zero, sizes], name=name)[0]


def is_count(split: Any) -> bool:
    """Whether `split` is given a number of parts, and not their sizes."""
    if isinstance(split, Variable) and split.shape == ():
        raise GraphferryError("the number of parts must be a Python integer: or use split_to_sequence")
    return isinstance(split, int | np.integer)


def equal_parts(x: Any, count: int, axis: int) -> list[Any]:
    """Return the sizes that split an axis into equal parts. If they do not add up, the run fails."""
    shape = x.shape if isinstance(x, Variable) else as_array(x).shape
    axis = _axis(axis, None if shape is None else len(shape))
    size = None if shape is None else shape[axis]
    if count < 1 or (isinstance(size, int) and size % count):
        raise GraphferryError(
            f"an axis of size {'?' if size is None else size} cannot be split into {count} equal parts. "
            "Give their sizes, or `num_outputs` for a shorter last one"
        )
    return [
        size // count if isinstance(size, int) else single("Gather", single("Shape", x), axis) / count
    ] * count
