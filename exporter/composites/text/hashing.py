"""TensorFlow's way from hashes to buckets, and of combining the hashes of several features."""

from __future__ import annotations

from collections.abc import Sequence

from graphferry.exporter.composites.text.strings import hashed, shaped_like
from graphferry.exporter.lowering import Emitter, Value
from graphferry.ir.types import STRING


def bucket(op: Emitter, hashes: Value, count: Value | int) -> Value:
    """With no buckets, the result is still an int64 that is not negative."""
    count = op.scalar(op.ints(count))
    return op.cast(op.Mod(hashes, op.cast(op.Where(count > 0, count, 2**63 - 1), "uint64")), "int64")


def chained(op: Emitter, first: Value, second: Value) -> Value:
    """FingerprintCat64."""

    def fold(x: Value) -> Value:
        return op.BitwiseXor(x, op.BitShift(x, 47, direction="RIGHT"))

    factor = op.constant(0xC6A4A7935BD1E995, "uint64")
    mixed = op.BitwiseXor(op.BitwiseXor(first, factor), fold(second * factor) * factor)
    return fold(fold(mixed * factor) * factor)


def crossed_by_rows(op: Emitter, columns: Sequence[Value], buckets: int, key: int) -> Value:
    """Return a matrix of the hashed crosses of matrices. The last column varies fastest."""
    rows, width = op.size(columns[0], 0), op.constant(1)
    hashes = op.constant([[key % 2**64]], "uint64")
    for x in columns:
        prints = shaped_like(op, hashed(op, x), x) if x.dtype == STRING else op.cast(x, "uint64")
        width *= op.size(x, 1)
        hashes = op.reshape(chained(op, op.Unsqueeze(hashes, [2]), op.Unsqueeze(prints, [1])), rows, width)
    # With no rows, TensorFlow finds no longest one.
    return op.reshape(bucket(op, hashes, buckets), rows, op.Where(rows > 0, width, 0))
