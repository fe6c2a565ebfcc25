"""Normalization across images and across channels."""

from __future__ import annotations

from graphferry.exporter.composites.nn.patches import tap_positions
from graphferry.exporter.lowering import Emitter, Value


def batch_statistics(op: Emitter, x: Value) -> tuple[Value, Value]:
    """Return each channel's mean and variance."""
    others = [0, *range(2, x.rank)]
    mean = op.ReduceMean(x, others)
    centred = x - mean
    return op.Squeeze(mean, others), op.ReduceMean(centred * centred, others, keepdims=0)


def neighbours_sum(op: Emitter, x: Value, radius: int) -> Value:
    """Add up the channels that lie within `radius` of each."""
    padded = op.Pad(x, [radius, radius], None, [1])
    taps = op.Gather(padded, tap_positions(op, 2 * radius + 1, op.size(x, 1), 1), axis=1)
    return op.ReduceSum(taps, [1], keepdims=0)


def local_response(op: Emitter, x: Value, radius: int, bias: float, alpha: float, beta: float) -> Value:
    """Divide by (bias + alpha * the neighbouring channels' sum of squares) ** beta."""
    size = 2 * radius + 1
    if alpha > 0 and beta > 0:  # all that onnxruntime's kernel takes
        return op.LRN(x, size=size, bias=bias, alpha=alpha * size, beta=beta)
    return x * op.Pow(neighbours_sum(op, x * x, radius) * alpha + bias, op.constant(-beta, x.dtype))
