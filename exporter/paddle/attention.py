"""Scaled dot-product attention, as Paddle's attention and transformer operators compute it."""

import math

from graphferry.exporter.composites.tensor.layout import swap_last_axes
from graphferry.exporter.lowering import Emitter, Unsupported, Value


def attend(
    op: Emitter,
    q: Value,
    k: Value,
    v: Value,
    mask: Value | None,
    *,
    scale: float | None = None,
    causal: bool = False,
) -> Value:
    """All are [batch, steps, heads, width]. Neighbouring heads of `q` may share one of `k` and `v`."""
    q, k, v = (op.Transpose(x, perm=[0, 2, 1, 3]) for x in (q, k, v))
    if not isinstance(q.shape[1], int) or q.shape[1] != k.shape[1]:
        shared = op.Range(0, op.size(q, 1), 1) / (op.size(q, 1) / op.size(k, 1))
        k, v = op.Gather(k, shared, axis=1), op.Gather(v, shared, axis=1)
    q = q / op.Sqrt(op.cast(op.size(q, 3), q.dtype)) if scale is None else q * scale
    scores = q @ swap_last_axes(op, k)
    scores = scores if mask is None else scores + op.cast(mask, scores.dtype)
    weights = causal_softmax(op, scores) if causal else op.Softmax(scores, axis=-1)
    return op.Transpose(weights @ v, perm=[0, 2, 1, 3])


def unpacked(op: Emitter, qkv: Value, heads: Value | int) -> list[Value]:
    """Split what follows the first two axes into the heads of the queries, the keys and the values."""
    width = op.ReduceProd(op.Shape(qkv, start=2)) / heads / 3
    parts = op.reshape(qkv, op.Shape(qkv, end=2), 3, heads, width)
    return [op.Gather(parts, i, axis=2) for i in range(3)]


def causal_softmax(op: Emitter, x: Value) -> Value:
    """Paddle's releases disagree on where the diagonal lies unless `x` is square, and then this fails."""
    if all(isinstance(size, int) for size in x.shape[-2:]) and x.shape[-2] != x.shape[-1]:
        raise Unsupported("is causal, with different numbers of queries and keys", "Give it a mask instead")
    steps = op.Range(0, op.size(x, -2), 1)
    return op.Softmax(op.Where(steps <= op.Unsqueeze(steps, [1]), x, -math.inf), axis=-1)
