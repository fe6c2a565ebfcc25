"""Operators that write into a copy of a tensor."""

import functools
from collections.abc import Sequence

import numpy as np

from graphferry.exporter.composites.math import complex_linear
from graphferry.exporter.composites.math.complex_linear import partwise_in
from graphferry.exporter.composites.tensor import indexing, layout, movement, scattering, slicing
from graphferry.exporter.lowering import Complex, Emitter, Ints, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir, release


@pir.rule("set_value_with_tensor")
@partwise_in("x", "value")
def set_slice(
    op: Emitter,
    x: Value,
    value: Value,
    starts: Ints,
    ends: Ints,
    steps: Ints,
    *,
    axes: Sequence[int],
    decrease_axes: Sequence[int] = (),
    none_axes: Sequence[int] = (),
) -> Value:
    if release(op) < (3, 0):  # Going backwards, an end of -1 passed the first element.
        ends = op.Where((steps < 0) & op.Equal(ends, -1), slicing.BEFORE_START, ends)
    else:
        ends = slicing.python_ends(op, x, axes, starts, ends, steps)
    # Each new axis goes in front of the original axis of its number.
    new_axes = [
        n + sum(a not in decrease_axes for a in range(min(axis, x.rank))) for n, axis in enumerate(none_axes)
    ]

    def select(positions: Value) -> Value:
        box = slicing.slice_axes(op, positions, axes, starts, ends, decrease_axes, steps)
        return op.Unsqueeze(box, new_axes) if new_axes else box

    return scattering.assign(op, x, x.rank if new_axes else max(axes, default=-1) + 1, select, value)


@pir.rule("set_value")
@legacy.rule(
    "set_value",
    "Input, StartsTensorList|starts, EndsTensorList|ends, StepsTensorList|steps, ValueTensor -> Out",
    ignores="dtype",
)
def set_value(
    op: Emitter,
    x: Value | Complex,
    starts: Ints,
    ends: Ints,
    steps: Ints | None = None,
    value: Value | Complex | None = None,
    *,
    axes: Sequence[int],
    decrease_axes: Sequence[int] = (),
    none_axes: Sequence[int] = (),
    shape: Sequence[int] = (),
    values: Sequence[complex] = (),
    bool_values: Sequence[int] = (),
    fp16_values: Sequence[float] = (),
    fp32_values: Sequence[float] = (),
    fp64_values: Sequence[float] = (),
    int32_values: Sequence[int] = (),
    int64_values: Sequence[int] = (),
) -> Value:
    if value is None:
        by_dtype = bool_values or fp16_values or fp32_values or fp64_values or int32_values or int64_values
        value = _stored(op, values or by_dtype, shape, x)
    if steps is None or steps.shape == (0,):
        steps = op.ints([1] * len(axes))
    return set_slice(
        op, x, value, starts, ends, steps, axes=axes, decrease_axes=decrease_axes, none_axes=none_axes
    )


def _stored(
    op: Emitter, values: Sequence[complex], shape: Sequence[int], like: Value | Complex
) -> Value | Complex:
    if len(values) != np.prod(shape):
        raise Unsupported(f"has {len(values)} values for the shape {list(shape)}")
    array, dtype = np.reshape(values, shape), complex_linear.real_part(like).dtype
    real = op.weight("constant", array.real.astype(dtype))
    return (
        Complex(real, op.weight("constant", array.imag.astype(dtype))) if isinstance(like, Complex) else real
    )


@pir.rule("scatter")
@legacy.rule("scatter", "X, Ids, Updates -> Out")
@partwise_in("x", "updates")
def scatter(op: Emitter, x: Value, index: Value, updates: Value, *, overwrite: bool = True) -> Value:
    """Without `overwrite`, a row becomes the sum of its updates, whatever it held."""
    rows = op.ints(index)
    if index.rank == 0:
        updates = op.reshape(updates, 1, op.Shape(x, start=1))
    elif updates.shape[0] is None or updates.shape[0] != index.shape[0]:
        updates = op.Slice(updates, [0], op.Shape(rows), [0])
    if overwrite:
        return indexing.scatter_slices(op, x, 0, rows, updates)
    zeros = op.Expand(indexing.zero(op, x.dtype), op.Shape(updates))
    cleared = indexing.scatter_slices(op, x, 0, rows, zeros)
    return indexing.scatter_slices(op, cleared, 0, rows, updates, "add")


@pir.rule("scatter_nd_add")
@legacy.rule("scatter_nd_add", "X, Index, Updates -> Out")
@partwise_in("x", "updates")
def scatter_nd_add(op: Emitter, x: Value, index: Value, updates: Value) -> Value:
    return scattering.scatter_nd(op, x, index, indexing.length(index, "index"), updates, "add")


@pir.rule("index_add")
@legacy.rule("index_add", "X, Index, AddValue -> Out")
@partwise_in("x", "updates")
def index_add(op: Emitter, x: Value, index: Ints, updates: Value, *, axis: int = 0) -> Value:
    return indexing.scatter_slices(op, x, x.axis(axis), index, updates, "add")


@pir.rule("index_put")
@legacy.rule("index_put", "x, indices, value -> out")
@partwise_in("x", "value")
def index_put(
    op: Emitter, x: Value, indices: list[Value], value: Value, *, accumulate: bool = False
) -> Value:
    first = indices[0]
    if len(indices) == 1 and first.dtype == "bool" and value.type.element_count == 1:
        mask, value = layout.with_trailing_axes(op, first, x.rank - first.rank), op.scalar(value)
        return op.Where(mask, x + value if accumulate else value, x)
    columns = [column for index in indices for column in _coordinates(op, index)]
    shape = op.Shape(functools.reduce(lambda a, b: op.Expand(a, op.Shape(b)), columns))
    coordinates = movement.stack(op, [op.Expand(column, shape) for column in columns], -1)
    updates = op.Expand(value, op.ints(shape, op.Shape(x, start=len(columns))))
    return scattering.scatter_nd(op, x, coordinates, len(columns), updates, "add" if accumulate else "none")


def _coordinates(op: Emitter, index: Value) -> list[Value]:
    """A mask stands for the coordinates of its true elements, and so covers as many axes as it has."""
    if index.dtype == "bool":
        return slicing.unstack(op, indexing.nonzero(op, index), 1, index.rank)
    return [op.cast(index, "int64")]


@pir.rule("masked_fill")
@partwise_in("x", "value")
def masked_fill(op: Emitter, x: Value, mask: Value, value: Value) -> Value:
    return op.Where(op.cast(mask, "bool"), op.cast(value, x.dtype), x)
