"""Hash buckets, and the crosses of feature columns."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from graphferry.exporter.composites.tensor.ragged import (
    coordinates_of,
    equal_rows,
    rows_by_segment_ids,
    rows_by_splits,
)
from graphferry.exporter.composites.tensor.sequences import Sequences
from graphferry.exporter.composites.tensor.sparse import column, product
from graphferry.exporter.composites.text.hashing import bucket, chained
from graphferry.exporter.composites.text.strings import (
    concatenated,
    decimal,
    flat,
    hashed,
    packed,
    shaped_like,
    string_constant,
)
from graphferry.exporter.lowering import Const, Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.ir.types import STRING, DType

_Sparse = tuple[Value, Value, Value]
_MURMUR_SEED = 0xDECAFCAFFE
_CROSS_SEPARATOR = "_X_"


@tf.rule("StringToHashBucketFast")
def hash_bucket_fast(op: Emitter, x: Value, *, num_buckets: int) -> Value:
    return shaped_like(op, bucket(op, hashed(op, x), num_buckets), x)


@tf.rule("StringToHashBucket")
def hash_bucket(op: Emitter, x: Value, *, num_buckets: int) -> Value:
    return shaped_like(op, bucket(op, hashed(op, x, "murmur", [_MURMUR_SEED, 0]), num_buckets), x)


@tf.rule("StringToHashBucketStrong")
def hash_bucket_strong(op: Emitter, x: Value, *, num_buckets: int, key: list[int]) -> Value:
    return shaped_like(op, bucket(op, hashed(op, x, "siphash", key), num_buckets), x)


class _Column(NamedTuple):
    values: Value
    rows: Sequences


def _columns(
    op: Emitter, indices: list[Value], values: list[Value], shapes: list[Value], dense: list[Value]
) -> list[_Column]:
    sparse = zip(indices, values, shapes, strict=True)
    return [
        *(
            _Column(x, rows_by_segment_ids(op, column(op, at, 0), op.Gather(shape, 0)))
            for at, x, shape in sparse
        ),
        *(_Column(flat(op, x), equal_rows(op, op.size(x, 0), op.size(x, 1))) for x in dense),
    ]


def _combinations(
    op: Emitter, columns: Sequence[_Column], values: Iterable[Value]
) -> tuple[Sequences, list[Value]]:
    """Return each column's value in every way of taking one from each. The last column varies fastest."""
    crosses = Sequences.of_lengths(op, product(op, [rows.lengths for _, rows in columns]))
    rest, chosen = crosses.positions, []
    for (_, rows), choices in reversed(list(zip(columns, values, strict=True))):
        count = crosses.for_each_row(rows.lengths)
        chosen.append(op.Gather(choices, crosses.for_each_row(rows.starts) + op.Mod(rest, count)))
        rest /= count
    return crosses, chosen[::-1]


def _joined_cross(op: Emitter, columns: Sequence[_Column], separator: Value) -> tuple[Sequences, Value]:
    crosses, parts = _combinations(op, columns, (decimal(op, x) for x, _ in columns))
    return crosses, concatenated(op, parts, separator)


def _cross(
    op: Emitter, columns: Sequence[_Column], dtype: DType, buckets: int, key: int
) -> tuple[Sequences, Value]:
    if dtype == STRING:
        return _joined_cross(op, columns, string_constant(op, _CROSS_SEPARATOR))
    prints = (hashed(op, x) if x.dtype == STRING else op.cast(x, "uint64") for x, _ in columns)
    crosses, parts = _combinations(op, columns, prints)
    hashes = functools.reduce(functools.partial(chained, op), parts, op.constant(key % 2**64, "uint64"))
    return crosses, bucket(op, hashes, buckets)


def _as_sparse(op: Emitter, rows: Sequences, values: Value) -> _Sparse:
    return coordinates_of(rows), values, op.ints(rows.count, rows.longest)


# TensorFlow goes by the output's type alone.
@tf.rule("SparseCross", ignores="hashed_output internal_type")
def sparse_cross(
    op: Emitter,
    indices: list[Value],
    values: list[Value],
    shapes: list[Value],
    dense: list[Value],
    *,
    num_buckets: int,
    hash_key: int,
    out_type: DType,
) -> _Sparse:
    columns = _columns(op, indices, values, shapes, dense)
    return _as_sparse(op, *_cross(op, columns, out_type, num_buckets, hash_key))


@tf.rule("SparseCrossV2")
def sparse_cross_v2(
    op: Emitter,
    indices: list[Value],
    values: list[Value],
    shapes: list[Value],
    dense: list[Value],
    separator: Value,
) -> _Sparse:
    return _as_sparse(
        op, *_joined_cross(op, _columns(op, indices, values, shapes, dense), op.scalar(separator))
    )


@tf.rule("SparseCrossHashed")
def sparse_cross_hashed(
    op: Emitter,
    indices: list[Value],
    values: list[Value],
    shapes: list[Value],
    dense: list[Value],
    buckets: Value,
    strong: Const[bool],
    salt: Value,
) -> _Sparse:
    def fingerprints(x: Value, is_dense: bool) -> Value:
        if x.dtype != STRING:
            if is_dense and not strong:
                return op.cast(x, "uint64")
            # Only an integer's first four bytes are hashed.
            data = op.Mod(op.Unsqueeze(op.Mod(x, 2**32), [1]) / [1, 1 << 8, 1 << 16, 1 << 24], 256)
            x = packed(op, data, equal_rows(op, op.size(x, 0), 4))
        return hashed(op, x, "siphash", salt) if strong else hashed(op, x)

    columns = _columns(op, indices, values, shapes, dense)
    prints = (fingerprints(x, position >= len(values)) for position, (x, _) in enumerate(columns))
    crosses, parts = _combinations(op, columns, prints)
    return _as_sparse(
        op, crosses, bucket(op, functools.reduce(functools.partial(chained, op), parts), buckets)
    )


@tf.rule("RaggedCross", ignores="hashed_output")
def ragged_cross(
    op: Emitter,
    ragged: list[Value],
    splits: list[Value],
    indices: list[Value],
    values: list[Value],
    shapes: list[Value],
    dense: list[Value],
    *,
    input_order: str,
    num_buckets: int,
    hash_key: int,
    out_values_type: DType,
    out_row_splits_type: DType,
) -> tuple[Value, Value]:
    by_kind = {
        "R": (_Column(x, rows_by_splits(op, at)) for x, at in zip(ragged, splits, strict=True)),
        "S": iter(_columns(op, indices, values, shapes, [])),
        "D": iter(_columns(op, [], [], [], dense)),
    }
    if [input_order.count(kind) for kind in "RSD"] != [len(ragged), len(values), len(dense)]:
        raise Unsupported(f"has input_order={input_order!r}, which does not fit its inputs")
    columns = [next(by_kind[kind]) for kind in input_order if kind in by_kind]
    rows, crosses = _cross(op, columns, out_values_type, num_buckets, hash_key)
    return crosses, op.cast(rows.offsets, out_row_splits_type)
