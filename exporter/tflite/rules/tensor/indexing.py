"""Operators that pick, place, order or number elements."""

from graphferry.exporter.composites.tensor import ordering
from graphferry.exporter.lowering import Complex, Emitter, Ints, Value
from graphferry.exporter.tflite.borrowing import as_in_tensorflow, tf_op
from graphferry.exporter.tflite.dialect import tflite

as_in_tensorflow(GATHER_ND="GatherNd", SCATTER_ND="ScatterNd", WHERE="Where")


@tflite.rule("GATHER")
def gather(
    op: Emitter, x: Value | Complex, indices: Value, *, axis: int = 0, batch_dims: int = 0
) -> Value | Complex:
    return tf_op(op, "GatherV2", x, indices, axis, batch_dims=batch_dims)


@tflite.rule("EMBEDDING_LOOKUP")
def embed(op: Emitter, ids: Value, table: Value) -> Value:
    return tf_op(op, "GatherV2", table, ids, 0)


@tflite.rule("ONE_HOT")
def one_hot(op: Emitter, indices: Value, depth: Value, on: Value, off: Value, *, axis: int = 0) -> Value:
    return tf_op(op, "OneHot", indices, op.scalar(depth), op.scalar(on), op.scalar(off), axis=axis)


@tflite.rule("SPARSE_TO_DENSE", ignores="validate_indices")
def sparse_to_dense(op: Emitter, indices: Value, shape: Value, values: Value, default: Value) -> Value:
    """The kernel never checks the order of the indices."""
    return tf_op(op, "SparseToDense", indices, shape, values, default, validate_indices=False)


@tflite.rule("TOPK_V2")
def top_k(op: Emitter, x: Value, k: Ints, *, output_dtypes: list[str]) -> tuple[Value, Value]:
    values, indices = ordering.top_k(op, x, k)
    return values, op.cast(indices, output_dtypes[1])


@tflite.rule("UNIQUE", ignores="idx_out_type")
def unique(op: Emitter, x: Value, *, output_dtypes: list[str]) -> tuple[Value, Value]:
    found = ordering.unique(op, x)
    return found.values, op.cast(found.inverse, output_dtypes[1])
