"""Sets, which lie along the last axis of dense or sparse tensors."""

from __future__ import annotations

from typing import NamedTuple

from graphferry.exporter.composites.tensor.indexing import count_at
from graphferry.exporter.composites.tensor.movement import stack
from graphferry.exporter.composites.tensor.ordering import unique
from graphferry.exporter.composites.tensor.ragged import (
    equal_rows,
    kept,
)
from graphferry.exporter.composites.tensor.sequences import Sequences
from graphferry.exporter.composites.tensor.sparse import (
    column,
    distinct,
    product,
    raveled,
    sizes_of,
    unraveled,
    within,
)
from graphferry.exporter.composites.text.strings import flat
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.dialect import tf

_Sparse = tuple[Value, Value, Value]


class _Sets(NamedTuple):
    members: Value
    segment_ids: Value  # the row-major position of each member's set
    sizes: list[Value]  # of all axes but the last


def _dense(op: Emitter, x: Value) -> _Sets:
    *sizes, length = sizes_of(op, op.Shape(x))
    return _Sets(flat(op, x), equal_rows(op, product(op, sizes), length).segment_ids, sizes)


def _sparse(op: Emitter, indices: Value, values: Value, shape: Value) -> _Sets:
    sizes = sizes_of(op, shape, indices)
    return _Sets(values, raveled(op, within(op, indices, sizes), sizes[:-1]), sizes[:-1])


def _operate(op: Emitter, a: _Sets, b: _Sets, operation: str) -> _Sparse:
    members, _, ranks, _ = unique(op, op.Concat(a.members, b.members, axis=0), is_sorted=True)
    pairs = distinct(op, stack(op, [op.ints(a.segment_ids, b.segment_ids), ranks], 1))
    in_a, in_b = (
        count_at(op, op.Slice(pairs.inverse, start, end), op.size(pairs.counts, 0)) > 0
        for start, end in [([0], op.Shape(a.members)), (op.Shape(a.members), [2**62])]
    )
    choices = {"a-b": ~in_b, "b-a": ~in_a, "intersection": in_a & in_b, "union": in_a | in_b}
    if operation.lower() not in choices:
        raise Unsupported(f"has set_operation={operation!r}, which TensorFlow refuses too")
    chosen = kept(op, pairs.values, choices[operation.lower()])
    segment_ids = column(op, chosen, 0)
    rows = Sequences.of_lengths(op, unique(op, segment_ids).counts)
    indices = op.Concat(unraveled(op, segment_ids, a.sizes), op.Unsqueeze(rows.positions, [1]), axis=1)
    return indices, op.Gather(members, column(op, chosen, 1)), op.ints(*a.sizes, rows.longest)


# These rules do not need the order that `validate_indices` would check.


@tf.rule("DenseToDenseSetOperation", ignores="validate_indices")
def dense_with_dense(op: Emitter, a: Value, b: Value, *, set_operation: str) -> _Sparse:
    return _operate(op, _dense(op, a), _dense(op, b), set_operation)


@tf.rule("DenseToSparseSetOperation", ignores="validate_indices")
def dense_with_sparse(
    op: Emitter, a: Value, indices: Value, b: Value, shape: Value, *, set_operation: str
) -> _Sparse:
    return _operate(op, _dense(op, a), _sparse(op, indices, b, shape), set_operation)


@tf.rule("SparseToSparseSetOperation", ignores="validate_indices")
def sparse_with_sparse(
    op: Emitter,
    a_indices: Value,
    a: Value,
    a_shape: Value,
    b_indices: Value,
    b: Value,
    b_shape: Value,
    *,
    set_operation: str,
) -> _Sparse:
    return _operate(op, _sparse(op, a_indices, a, a_shape), _sparse(op, b_indices, b, b_shape), set_operation)


@tf.rule("SetSize", ignores="validate_indices")
def set_size(op: Emitter, indices: Value, values: Value, shape: Value) -> Value:
    members, segment_ids, sizes = _sparse(op, indices, values, shape)
    pairs = distinct(op, stack(op, [segment_ids, unique(op, members).inverse], 1))
    return op.reshape(op.cast(count_at(op, column(op, pairs.values, 0), product(op, sizes)), "int32"), *sizes)
