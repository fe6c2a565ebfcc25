"""What the layers for categories share, above all their `output_mode`."""

from __future__ import annotations

from collections.abc import Sequence

from graphferry.exporter.composites.tensor.indexing import one_hot
from graphferry.exporter.keras.dialect import keras_version
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.raw_ops import raw_op
from graphferry.ir.types import STRING, Array, DType

_OLDER_NAMES = {"binary": "multi_hot", "tf-idf": "tf_idf"}


def mode_named(output_mode: str | None) -> str:
    mode = _OLDER_NAMES.get(str(output_mode), str(output_mode))
    if mode not in ("int", "one_hot", "multi_hot", "count", "tf_idf"):
        raise Unsupported(f"has output_mode={output_mode!r:.60}")
    return mode


def stored(op: Emitter, weight: Value) -> Array:
    array = op.known(weight)
    if array is None:
        raise Unsupported("needs weights that are stored in the model")
    return array


def encoded(
    op: Emitter, indices: Value, output_mode: str, depth: int, dtype: DType, weights: Value | None = None
) -> Value:
    """Indices from `depth` up count for nothing. "tf_idf" gives the counts, which its caller weighs."""
    mode, is_newer = mode_named(output_mode), keras_version(op) >= (3, 4)
    if mode == "int":  # Before Keras 2.8, a layer's dtype did not say what it gives.
        return op.cast(indices, dtype if dtype.kind in "iu" else "int64")
    indices = op.cast(indices, "int64")
    if mode == "one_hot":
        is_column = indices.shape[-1:] == (1,) and (indices.rank > 1 or not is_newer)
        return op.cast(
            one_hot(op, op.Squeeze(indices, [-1]) if is_column else indices, op.constant(depth)), dtype
        )
    if indices.rank > 2:
        flags = op.cast(one_hot(op, indices, op.constant(depth)), "float32")
        if weights is not None:
            flags = op.cast(flags, dtype) * op.Unsqueeze(op.cast(weights, dtype), [-1])
        reduce = op.ReduceMax if mode == "multi_hot" else op.ReduceSum
        return op.cast(reduce(flags, [1 if is_newer else -2], keepdims=0), dtype)
    amounts = op.constant([], dtype) if weights is None else op.cast(weights, dtype)
    counts: Value = raw_op(op, "DenseBincount", indices, depth, amounts, binary_output=mode == "multi_hot")
    return counts


def hash_bucket(op: Emitter, x: Value, count: int, salt: int | Sequence[int] | None) -> Value:
    """A number is hashed as its text."""
    text = x if x.dtype == STRING else raw_op(op, "AsString", x)
    if salt is None:
        bucket: Value = raw_op(op, "StringToHashBucketFast", text, num_buckets=count)
    else:
        key = [salt, salt] if isinstance(salt, int) else list(salt)
        bucket = raw_op(op, "StringToHashBucketStrong", text, num_buckets=count, key=key)
    return bucket
