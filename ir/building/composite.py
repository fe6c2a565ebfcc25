"""Sparse and ragged inputs. ONNX and the protocol carry only dense tensors, so each is fed as several."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import numpy.typing as npt

from graphferry.errors import GraphferryError
from graphferry.ir import ops
from graphferry.ir.building import builder, scopes
from graphferry.ir.building.composite_checks import check_parts
from graphferry.ir.types import Dim, Kind, Type, as_dtype, as_shape
from graphferry.ir.variable import Variable


def sparse_data(name: str, shape: Sequence[Dim], dtype: npt.DTypeLike = "float32") -> Variable:
    """Declare a sparse input, fed as `NAME.indices` [entries, rank], `NAME.values` and `NAME.shape`."""
    entries = f"{name}.entries"
    parts = {
        "indices": ((entries, len(shape)), "int64"),
        "values": ((entries,), dtype),
        "shape": ((len(shape),), "int64"),
    }
    x = _declare(name, Type(as_dtype(dtype), as_shape(shape), Kind.SPARSE), parts)
    x.program[f"{name}.shape"].meta["sparse_shape"] = as_shape(shape)
    return x


def ragged_data(
    name: str, shape: Sequence[Dim], dtype: npt.DTypeLike = "float32", *, lod_level: int = 1
) -> Variable:
    """Declare a ragged input, fed as `NAME.values`, of this shape, and `NAME.offsets_0` and so on.

    Row i of a level holds items `offsets[i]` up to `offsets[i + 1]` of the next level, or of the values.
    """
    if lod_level < 1 or not shape:
        raise GraphferryError("a ragged input has at least one level and one axis")
    parts = {"values": (shape, dtype)}
    for level in range(lod_level):
        parts[f"offsets_{level}"] = ((None,), "int64")
    return _declare(name, Type(as_dtype(dtype), as_shape(shape), Kind.RAGGED, lod_level), parts)


def _declare(name: str, whole: Type, parts: Mapping[str, tuple[Sequence[Dim], npt.DTypeLike]]) -> Variable:
    program = scopes.default_program()
    variable = program.add(Variable(program, name, whole))
    inputs = [builder.data(f"{name}.{part}", shape, dtype) for part, (shape, dtype) in parts.items()]
    variable.meta["components"] = tuple(part.name for part in inputs)
    return variable


def components(x: Variable) -> tuple[Variable, ...]:
    """Return the dense inputs of a sparse or ragged one, in the documented order.

    A run that reads any of them fails unless they all fit together.
    """
    if "components" not in x.meta:
        raise GraphferryError(f"{x.name!r} is {x.type}, which has no components")
    parts = tuple(x.program[name] for name in x.meta["components"])
    if not x.program.finalized:
        check_parts(x, parts)
    return parts


def to_dense(x: Variable) -> Variable:
    """Fill a sparse value's gaps, or the ends of a ragged one's rows, with zeros (or empty strings)."""
    parts = components(x)
    with x.program, scopes.changed(attributes={}):
        zero = builder.constant("" if x.dtype == "object" else 0, x.dtype)
        if x.kind is Kind.SPARSE:
            indices, values, shape = parts
            sizes = [size if isinstance(size, int) else shape[i] for i, size in enumerate(x.shape or ())]
            dense = ops.scatter_nd(ops.expand(zero, sizes), indices, values)
            dense.type = Type(x.dtype, x.shape)
            return dense
        dense, *levels = parts
        for offsets in reversed(levels):
            dense = _padded_rows(dense, offsets, zero)
        return dense


def _padded_rows(items: Variable, offsets: Variable, zero: Variable) -> Variable:
    """Group items into rows of one length: [a, b, c] with the offsets [0, 1, 3] gives [[a, 0], [b, c]]."""
    starts = offsets[:-1, None]
    ends = offsets[1:, None]
    longest = ops.max(ops.reduce_max(ends - starts, keepdims=0), 0)
    positions = starts + ops.range(0, longest, 1)
    # A position beyond its row's end picks a blank item, which is put last.
    blank = ops.expand(zero, ops.concat(np.array([1]), ops.shape(items, start=1), axis=0))
    with_blank = ops.concat(items, blank, axis=0)
    return ops.gather(with_blank, ops.where(positions < ends, positions, -1))
