"""Keras's preprocessing of features, which TensorFlow spells as if each row depended on the whole batch."""

from __future__ import annotations

from dataclasses import replace

from graphferry.exporter.composites.text.hashing import crossed_by_rows
from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.patterns.matching import Matcher, attribute
from graphferry.ir.operator import Operator


def bins_of_fixed_count(match: Matcher, bincount: Operator) -> Operator | None:
    """One-hot and multi-hot encodings look for the batch's largest value, and then make no use of it.

    Before:  DenseBincount(x, Minimum(most, Maximum(least, any)), weights), with constants `most <= least`
    After:   DenseBincount(x, most, weights)
    """
    x, size, weights = bincount.inputs
    capped = match.made_by(size, "Minimum")
    raised = capped and match.made_by(capped.inputs[1], "Maximum")
    if not capped or not raised:
        return None
    most, least = match.constant(capped.inputs[0]), match.constant(raised.inputs[0])
    if most is None or least is None or most.shape or least.shape or most > least:
        return None
    return replace(bincount, inputs=(x, capped.inputs[0], weights))


def dense_cross(match: Matcher, to_dense: Operator) -> Operator | None:
    """Each row of dense columns has as many crosses, so the sparse form has no gaps.

    Before:  SparseToDense(SparseCross(dense columns)), with hashes as the result
    After:   the hashes, as a matrix
    """
    cross = match.made_by(to_dense.inputs[0], "SparseCross")
    if cross is None or not cross.inputs or attribute(cross, "N") or attribute(cross, "out_type") != "int64":
        return None
    indices, shape, values, _ = map(match.source, to_dense.inputs)
    if (indices, values, shape) != cross.outputs[:3]:
        return None
    attributes = {name: attribute(cross, name) for name in ("num_buckets", "hash_key")}
    return replace(to_dense, type="dense_cross", inputs=cross.inputs, attributes=attributes)


@tf.rule("dense_cross")
def _dense_cross(op: Emitter, *columns: Value, num_buckets: int, hash_key: int) -> Value:
    return crossed_by_rows(op, columns, num_buckets, hash_key)
