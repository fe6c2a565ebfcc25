"""Sums, products, reductions and counts over sparse tensors."""

from __future__ import annotations

import functools

from graphferry.exporter.composites.tensor.checks import checked
from graphferry.exporter.composites.tensor.indexing import combine_at, worst_value
from graphferry.exporter.composites.tensor.layout import swap_last_axes
from graphferry.exporter.composites.tensor.movement import stack
from graphferry.exporter.composites.tensor.ordering import Distinct
from graphferry.exporter.composites.tensor.ragged import (
    equal_rows,
    kept,
    placed,
    rows_by_splits,
)
from graphferry.exporter.composites.tensor.sparse import (
    column,
    distinct,
    in_order,
    product,
    raveled,
    rises,
    sizes_of,
    within,
)
from graphferry.exporter.composites.text.strings import flat
from graphferry.exporter.lowering import Const, Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.dialect import tf

_Sparse = tuple[Value, Value, Value]


def _combined(op: Emitter, values: Value, groups: Distinct, reduction: str = "add") -> Value:
    start = worst_value(values.dtype, of_maximum=True) if reduction == "max" else 0
    return combine_at(op, values, 0, groups.inverse, op.size(groups.counts, 0), reduction, start)


def _aligned(
    op: Emitter, a_indices: Value, a: Value, b_indices: Value, b: Value
) -> tuple[Distinct, Value, Value]:
    """Return the places that either tensor has, and the values of each there, with 0 for none."""
    union = distinct(op, op.Concat(a_indices, b_indices, axis=0))

    def on_the_union(values: Value, start: Value | int, end: Value | int) -> Value:
        places = op.Slice(union.inverse, op.ints(start), op.ints(end))
        places = checked(op, places, rises(op, places), "the indices are out of order or repeated")
        return placed(op, values, places, op.size(union.counts, 0), op.constant(0, values.dtype))

    return union, on_the_union(a, 0, op.Shape(a)), on_the_union(b, op.Shape(a), 2**62)


@tf.rule("SparseAdd")
def sparse_add(
    op: Emitter,
    a_indices: Value,
    a: Value,
    shape: Value,
    b_indices: Value,
    b: Value,
    _: Value,
    threshold: Value,
) -> _Sparse:
    union, a, b = _aligned(op, a_indices, a, b_indices, b)
    stays = op.Equal(union.counts, 1) | (op.cast(op.Abs(a + b), threshold.dtype) >= threshold)
    return kept(op, union.values, stays), kept(op, a + b, stays), shape


def _sparse_extremum(
    op_type: str,
    op: Emitter,
    a_indices: Value,
    a: Value,
    a_shape: Value,
    b_indices: Value,
    b: Value,
    b_shape: Value,
) -> tuple[Value, Value]:
    union, a, b = _aligned(op, a_indices, a, b_indices, b)
    return union.values, op.several(op_type, 1, a, b)[0]


tf.rule("SparseSparseMaximum")(functools.partial(_sparse_extremum, "Max"))
tf.rule("SparseSparseMinimum")(functools.partial(_sparse_extremum, "Min"))


def _with_dense(
    op_type: str, op: Emitter, indices: Value, values: Value, shape: Value, dense: Value
) -> Value:
    sizes = sizes_of(op, op.Shape(dense))
    if sizes:
        own = op.Slice(indices, [-dense.rank], [2**62], [1]) * op.cast(op.Shape(dense) > 1, "int64")
        dense = op.Gather(flat(op, dense), raveled(op, within(op, own, sizes), sizes))
    return op.several(op_type, 1, values, dense)[0]


for _op_type in ("Add", "Mul", "Div"):
    tf.rule(f"SparseDenseCwise{_op_type}")(functools.partial(_with_dense, _op_type))


@tf.rule("SparseTensorDenseAdd")
def sparse_dense_add(op: Emitter, indices: Value, values: Value, shape: Value, dense: Value) -> Value:
    sizes = sizes_of(op, op.Shape(dense))
    positions = raveled(op, within(op, op.cast(indices, "int64"), sizes), sizes)
    return dense + op.reshape(combine_at(op, values, 0, positions, op.Size(dense)), *sizes)


@tf.rule("SparseTensorDenseMatMul")
def sparse_dense_matmul(
    op: Emitter, indices: Value, values: Value, shape: Value, b: Value, *, adjoint_a: bool, adjoint_b: bool
) -> Value:
    indices = op.cast(indices, "int64")
    indices = checked(op, indices, indices >= 0, "an index is negative")
    rows, inner = column(op, indices, int(adjoint_a)), column(op, indices, int(not adjoint_a))
    terms = op.Gather(swap_last_axes(op, b) if adjoint_b else b, inner) * op.Unsqueeze(values, [1])
    return combine_at(op, terms, 0, rows, op.Gather(shape, int(adjoint_a)))


def _reduce_to_sparse(
    reduction: str,
    op: Emitter,
    indices: Value,
    values: Value,
    shape: Value,
    axes: Const[list[int]],
    *,
    keep_dims: bool,
) -> _Sparse:
    sizes = sizes_of(op, shape, indices)
    if not all(-len(sizes) <= axis < len(sizes) for axis in axes):
        raise Unsupported(f"names the axes {axes} of a sparse tensor of rank {len(sizes)}")
    stays = [axis not in axes and axis - len(sizes) not in axes for axis in range(len(sizes))]
    groups = distinct(op, indices * op.constant(stays, "int64"))
    shown = [axis for axis in range(len(sizes)) if keep_dims or stays[axis]]
    new_shape = op.ints(*(sizes[axis] if stays[axis] else 1 for axis in shown))
    return (
        op.Gather(groups.values, op.ints(shown), axis=1),
        _combined(op, values, groups, reduction),
        new_shape,
    )


def _reduce_to_dense(
    reduction: str,
    op: Emitter,
    indices: Value,
    values: Value,
    shape: Value,
    axes: Const[list[int]],
    *,
    keep_dims: bool,
) -> Value:
    indices, values, shape = _reduce_to_sparse(
        reduction, op, indices, values, shape, axes, keep_dims=keep_dims
    )
    sizes = sizes_of(op, shape)
    positions = raveled(op, within(op, indices, sizes) if sizes else indices, sizes)
    return op.reshape(placed(op, values, positions, product(op, sizes), op.constant(0, values.dtype)), shape)


for _name, _reduction in ("Sum", "add"), ("Max", "max"):
    tf.rule(f"SparseReduce{_name}")(functools.partial(_reduce_to_dense, _reduction))
    tf.rule(f"SparseReduce{_name}Sparse")(functools.partial(_reduce_to_sparse, _reduction))


@tf.rule("SparseSoftmax")
def sparse_softmax(op: Emitter, indices: Value, values: Value, shape: Value) -> Value:
    """The results are in the order of the sorted indices."""
    indices, values = in_order(op, indices, values)
    groups = distinct(op, op.Slice(indices, [0], [-1], [1]))
    powers = op.Exp(values - op.Gather(_combined(op, values, groups, "max"), groups.inverse))
    return powers / op.Gather(_combined(op, powers, groups), groups.inverse)


def _counts(
    op: Emitter,
    values: Value,
    weights: Value,
    batch: tuple[Value, Value] | None,
    lengths: tuple[int, int],
    binary: bool,
) -> _Sparse:
    """`batch` gives each value's row, and the number of rows."""
    (shortest, longest), values = lengths, op.cast(flat(op, values), "int64")
    values = checked(op, values, values >= 0, "a value is negative")
    given_or_ones = op.Concat(
        flat(op, weights), op.Expand(op.constant(1, weights.dtype), op.Shape(values)), axis=0
    )
    weights, places = (
        op.Slice(given_or_ones, [0], op.Shape(values)),
        stack(op, [*(batch or ())[:1], values], 1),
    )
    if longest >= 0:
        weights, places = kept(op, weights, values < longest), kept(op, places, values < longest)
    groups = distinct(op, places)
    counts = op.cast(groups.counts > 0, weights.dtype) if binary else _combined(op, weights, groups)
    width = longest if longest >= 0 else op.ReduceMax(op.ints(max(shortest, 1), values + 1), keepdims=0)
    return groups.values, counts, op.ints(*(batch or ())[1:], width)


@tf.rule("DenseCountSparseOutput")
def dense_count(
    op: Emitter, values: Value, weights: Value, *, minlength: int, maxlength: int, binary_output: bool
) -> _Sparse:
    rows = equal_rows(op, op.size(values, 0), op.size(values, 1)) if values.rank > 1 else None
    batch = (rows.segment_ids, rows.count) if rows else None
    return _counts(op, values, weights, batch, (minlength, maxlength), binary_output)


@tf.rule("RaggedCountSparseOutput")
def ragged_count(
    op: Emitter,
    splits: Value,
    values: Value,
    weights: Value,
    *,
    minlength: int,
    maxlength: int,
    binary_output: bool,
) -> _Sparse:
    rows = rows_by_splits(op, splits)
    return _counts(op, values, weights, (rows.segment_ids, rows.count), (minlength, maxlength), binary_output)


@tf.rule("SparseCountSparseOutput")
def sparse_count(
    op: Emitter,
    indices: Value,
    values: Value,
    shape: Value,
    weights: Value,
    *,
    minlength: int,
    maxlength: int,
    binary_output: bool,
) -> _Sparse:
    sizes = sizes_of(op, shape, indices)
    batch = (column(op, indices, 0), sizes[0]) if len(sizes) > 1 else None
    return _counts(op, values, weights, batch, (minlength, maxlength), binary_output)
