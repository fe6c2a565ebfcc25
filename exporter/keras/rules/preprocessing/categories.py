"""Making categories of numbers and strings, by bins and by hashes, and encoding them."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphferry.exporter.composites.tensor.checks import checked
from graphferry.exporter.composites.tensor.layout import merge_axes, moved
from graphferry.exporter.composites.text.hashing import crossed_by_rows
from graphferry.exporter.composites.text.strings import concatenated, decimal, string_constant
from graphferry.exporter.keras.dialect import keras, keras_version
from graphferry.exporter.keras.encoding import encoded, hash_bucket, mode_named, stored
from graphferry.exporter.keras.serialized import Config
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.raw_ops import raw_op
from graphferry.ir.types import STRING, Array, DType, as_dtype, is_float

_CROSS_KEY = 0xDECAFCAFFE  # tf.sparse.cross_hashed's default


def _unsqueezed_for_one_hot(op: Emitter, indices: Value, output_mode: str) -> Value:
    """Keras 3.0 to 3.3 keep a last axis of size 1, in the layers that do not need TensorFlow."""
    keeps_it = output_mode == "one_hot" and (3, 0) <= keras_version(op) < (3, 4)
    return op.Unsqueeze(indices, [-1]) if keeps_it else indices


def _encoding_state(config: Config) -> str:
    """Only TensorFlow 2.3 and 2.4 have any."""
    size = "num_elements" if config.get("max_tokens", 0) is None else ""
    return f"{size} tf_idf_weights" if config.get("output_mode") == "tf-idf" else size


@keras.layer("CategoryEncoding", state=_encoding_state, autocast=False, ignores="sparse")
def category_encoding(
    op: Emitter,
    x: Value,
    count_weights: Value | None = None,
    *,
    output_mode: str,
    dtype: DType,
    num_tokens: int | None = None,
    max_tokens: int | None = None,
    num_elements: Value | None = None,
    tf_idf_weights: Value | None = None,
) -> Value:
    depth = num_tokens or max_tokens or (num_elements is not None and int(stored(op, num_elements)))
    if not depth:
        raise Unsupported("has no num_tokens")
    version, indices = keras_version(op), op.cast(x, "int64")
    if version >= (3, 0):
        indices = op.Where(indices < 0, depth, indices)
    else:
        holds = (indices >= 0) & (indices < depth)
        indices = checked(op, indices, holds, f"a category is not in the range 0 to {depth - 1}")
    if version < (2, 6) and x.rank == 1:
        indices = op.Unsqueeze(indices, [1])
    if version < (3, 4) and x.rank > 2 and output_mode != "one_hot":
        indices = moved(op, indices, 1, -1)
        count_weights = None if count_weights is None else moved(op, count_weights, 1, -1)
    y = encoded(
        op, _unsqueezed_for_one_hot(op, indices, output_mode), output_mode, depth, dtype, count_weights
    )
    return y if tf_idf_weights is None else y * tf_idf_weights


def _summary(config: Config) -> str:
    return "summary" if config.get("bin_boundaries", config.get("bins")) is None else ""


def _quantiles(summary: Array, count: int) -> Array:
    """Keras 2 keeps the values that `adapt` saw, each with a weight, and finds the boundaries as it loads."""
    values, weights = summary
    step = 1.0 / count
    if len(values) * step >= 1:
        totals = weights.cumsum()
        values = np.interp(step + np.arange(0.0, 1.0, step), totals / totals[-1], values)
    return np.asarray(values[:-1], "float32")


def _closed_above(upper_ends: Any) -> Array:
    """In TensorFlow 2.4 and 2.5 a bin includes its upper end, and the last one takes all that is larger."""
    ends = np.asarray(upper_ends, "float32")[:-1]
    return np.asarray(np.nextafter(ends[ends < np.inf], np.float32(np.inf)))


@keras.layer("Discretization", state=_summary, ignores="epsilon sparse")
def discretization(
    op: Emitter,
    x: Value,
    *,
    dtype: DType,
    bin_boundaries: Any = None,
    bins: Any = None,
    num_bins: int = 0,
    summary: Value | None = None,
    output_mode: str = "int",
) -> Value:
    version = keras_version(op)
    if summary is not None:
        boundaries = _quantiles(stored(op, summary), num_bins)
    elif isinstance(bins, Value):
        boundaries = _closed_above(stored(op, bins))
    elif bins is not None:  # 2.3 and 2.4 give their version alike, but the second adds an infinity.
        boundaries = _closed_above(bins) if bins[-1] == np.inf else np.asarray(bins)
    else:
        is_tensor = isinstance(bin_boundaries, Value)
        boundaries = stored(op, bin_boundaries) if is_tensor else np.asarray(bin_boundaries)
    indices = raw_op(op, "Bucketize", x, boundaries=boundaries.astype("float64").tolist())
    if output_mode == "int" and not (2, 6) <= version < (3, 12):
        dtype = as_dtype("int32")
    indices = _unsqueezed_for_one_hot(op, indices, output_mode)
    return encoded(op, indices, output_mode, len(boundaries) + 1, dtype)


@keras.layer("Hashing", autocast=False, ignores="sparse")
def hashing(
    op: Emitter,
    x: Any,
    *,
    num_bins: int,
    dtype: DType,
    salt: int | Sequence[int] | None = None,
    mask_value: Any = None,
    output_mode: str = "int",
) -> Value:
    if keras_version(op) < (2, 6) and salt == [_CROSS_KEY] * 2:
        raise Unsupported(
            "had no salt, and this release hashes differently once it has loaded such a layer again",
            "Export a SavedModel from the model whose answers you want",
        )
    if not isinstance(x, Value):
        return _hashed_together(op, x, num_bins, salt)
    if mode_named(output_mode) == "one_hot" and keras_version(op) >= (3, 4) and x.shape[-1:] == (1,):
        x = op.Squeeze(x, [-1])
    whole = op.cast(x, "int64") if is_float(x.dtype) else x
    if mask_value is None or num_bins == 1:
        indices = hash_bucket(op, whole, num_bins, salt)
    else:
        is_masked = op.Equal(x, op.constant(mask_value, x.dtype))
        indices = op.Where(is_masked, 0, hash_bucket(op, whole, num_bins - 1, salt) + 1)
    return encoded(op, indices, output_mode, num_bins, dtype)


def _columns(op: Emitter, inputs: Sequence[Value]) -> list[Value]:
    """Return matrices of strings or of int64."""
    matrices = (x if x.rank == 2 else op.Reshape(x, [-1, 1]) for x in inputs)
    return [x if x.dtype == STRING else op.cast(x, "int64") for x in matrices]


def _hashed_together(op: Emitter, inputs: Sequence[Value], count: int, salt: Any) -> Value:
    """Up to TensorFlow 2.5, Hashing crosses a list of inputs."""
    settings = op.constant(count), op.constant(True), op.ints(salt)
    _, hashes, shape = raw_op(op, "SparseCrossHashed", [], [], [], _columns(op, inputs), *settings)
    return op.reshape(hashes, shape)


@keras.layer("HashedCrossing", autocast=False, ignores="sparse")
def hashed_crossing(
    op: Emitter, inputs: list[Value], *, num_bins: int, dtype: DType, output_mode: str = "int"
) -> Value:
    crosses = crossed_by_rows(op, _columns(op, inputs), num_bins, _CROSS_KEY)
    return encoded(op, op.Reshape(crosses, [-1, 1][: inputs[0].rank]), output_mode, num_bins, dtype)


@keras.layer("CategoryCrossing", autocast=False)
def category_crossing(
    op: Emitter,
    inputs: list[Value],
    *,
    depth: int | Sequence[int] | None = None,
    separator: str | None = None,
) -> Value:
    """Keras had it up to 2.7. It joins each string of one input to each of the others'."""
    columns = [decimal(op, x) for x in _columns(op, inputs)]
    between = string_constant(op, "_X_" if separator is None else separator)
    crosses = []
    for count in range(1, depth + 1) if isinstance(depth, int) and depth else depth or [len(columns)]:
        for joined, *others in itertools.combinations(columns, count):
            for other in others:
                pairs = concatenated(op, [op.Unsqueeze(joined, [2]), op.Unsqueeze(other, [1])], between)
                joined = merge_axes(op, pairs, 1, 3)
            crosses.append(joined)
    return op.Concat(*crosses, axis=1)
