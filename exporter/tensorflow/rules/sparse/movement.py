"""Moving the values of sparse tensors, each of which is its indices, its values and its dense shape."""

from __future__ import annotations

import itertools

import numpy as np

from graphferry.exporter.composites.tensor.checks import checked
from graphferry.exporter.composites.tensor.indexing import count_at
from graphferry.exporter.composites.tensor.ragged import (
    kept,
    placed,
    true_at,
)
from graphferry.exporter.composites.tensor.sparse import (
    column,
    in_order,
    product,
    raveled,
    rises,
    sizes_of,
    stable_order,
    unraveled,
    within,
)
from graphferry.exporter.lowering import Const, Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.dialect import tf

_Sparse = tuple[Value, Value, Value]


@tf.rule("SparseToDense")
def sparse_to_dense(
    op: Emitter, indices: Value, shape: Value, values: Value, default: Value, *, validate_indices: bool
) -> Value:
    indices = op.cast(indices if indices.rank == 2 else op.Reshape(indices, [-1, 1]), "int64")
    sizes = sizes_of(op, shape, indices)
    positions = raveled(op, within(op, indices, sizes), sizes)
    if validate_indices:
        positions = checked(op, positions, rises(op, positions), "the indices are out of order or repeated")
    values = op.Expand(values, op.Shape(positions))
    return op.reshape(placed(op, values, positions, product(op, sizes), op.scalar(default)), *sizes)


@tf.rule("SparseFillEmptyRows")
def sparse_fill_empty_rows(
    op: Emitter, indices: Value, values: Value, shape: Value, default: Value
) -> tuple[Value, Value, Value, Value]:
    rows = column(op, indices, 0)
    rows = checked(op, rows, rows >= 0, "a row is negative")
    is_empty = op.Equal(count_at(op, rows, op.Gather(shape, 0)), 0)
    added = true_at(op, is_empty)
    first_only = op.cast(op.Equal(op.Range(0, op.size(shape, 0), 1), 0), "int64")
    indices = op.Concat(indices, op.Unsqueeze(added, [1]) * first_only, axis=0)
    values = op.Concat(values, op.Expand(default, op.Shape(added)), axis=0)
    order = stable_order(op, op.ints(rows, added))
    destinations = op.ScatterElements(order, order, op.Range(0, op.size(order, 0), 1))
    return (
        op.Gather(indices, order),
        op.Gather(values, order),
        is_empty,
        op.Slice(destinations, [0], op.Shape(rows)),
    )


@tf.rule("RaggedFillEmptyRows")
def ragged_fill_empty_rows(
    op: Emitter, rows: Value, values: Value, count: Value, default: Value
) -> tuple[Value, ...]:
    indices, *others = sparse_fill_empty_rows(op, op.Unsqueeze(rows, [1]), values, op.ints(count), default)
    return column(op, indices, 0), *others


@tf.rule("SparseReshape")
def sparse_reshape(op: Emitter, indices: Value, shape: Value, new_shape: Value) -> tuple[Value, Value]:
    sizes, wanted = sizes_of(op, shape, indices), sizes_of(op, new_shape)
    total = product(op, sizes)
    inferred = total / op.Max(op.Abs(product(op, wanted)), 1)
    new_sizes = [
        size if size.constant is not None and size.constant >= 0 else op.Where(size < 0, inferred, size)
        for size in wanted
    ]
    fits = op.Equal(product(op, new_sizes), total)
    positions = checked(op, raveled(op, indices, sizes), fits, "the new shape has another number of elements")
    return unraveled(op, positions, new_sizes), op.ints(*new_sizes)


@tf.rule("SparseReorder")
def sparse_reorder(op: Emitter, indices: Value, values: Value, shape: Value) -> tuple[Value, Value]:
    return in_order(op, indices, values)


def _unit(op: Emitter, shape: Value, indices: Value, axis: int) -> Value:
    """Return a vector with 1 for this axis, and 0 for the others."""
    rank = len(sizes_of(op, shape, indices))
    if not -rank <= axis < rank:
        raise Unsupported(f"names axis {axis} of a sparse tensor of rank {rank}")
    return op.constant(np.arange(rank) == axis % rank, "int64")


@tf.rule("SparseConcat")
def sparse_concat(
    op: Emitter, indices: list[Value], values: list[Value], shapes: list[Value], *, concat_dim: int
) -> _Sparse:
    unit = _unit(op, shapes[0], indices[0], concat_dim)
    shape, shifted = shapes[0], indices[:1]
    for part, part_shape in zip(indices[1:], shapes[1:], strict=True):
        shifted.append(part + shape * unit)
        shape += part_shape * unit
    return *in_order(op, op.Concat(*shifted, axis=0), op.Concat(*values, axis=0)), shape


@tf.rule("SparseSlice")
def sparse_slice(
    op: Emitter, indices: Value, values: Value, shape: Value, start: Value, size: Value
) -> _Sparse:
    indices -= start
    is_outside = op.cast((indices < 0) | (indices >= size), "int32")
    is_inside = op.Equal(op.ReduceSum(is_outside, [1], keepdims=0), 0)
    return kept(op, indices, is_inside), kept(op, values, is_inside), op.Max(op.Min(size, shape - start), 0)


@tf.rule("SparseSplit")
def sparse_split(
    op: Emitter, axis: Const[int], indices: Value, values: Value, shape: Value, *, num_split: int
) -> tuple[list[Value], ...]:
    unit, size = _unit(op, shape, indices, axis), op.Gather(shape, axis)
    edges = [size / num_split * i + op.Min(op.Mod(size, num_split), i) for i in range(num_split + 1)]
    parts = [
        sparse_slice(op, indices, values, shape, unit * start, shape + unit * (end - start - size))
        for start, end in itertools.pairwise(edges)
    ]
    return tuple(map(list, zip(*parts, strict=True)))
