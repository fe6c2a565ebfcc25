"""Normalization across images, across channels and within each row."""

from __future__ import annotations

from graphferry.exporter.composites.math.reductions import Over
from graphferry.exporter.composites.nn.patches import tap_positions
from graphferry.exporter.lowering import Emitter, Value


def batch_statistics(op: Emitter, x: Value) -> tuple[Value, Value]:
    """Return each channel's mean and variance."""
    others = [0, *range(2, x.rank)]
    mean = op.ReduceMean(x, others)
    centred = x - mean
    return op.Squeeze(mean, others), op.ReduceMean(centred * centred, others, keepdims=0)


def unit_length(op: Emitter, x: Value, axes: list[int], least_norm: float) -> Value:
    return x / op.Sqrt(op.Max(Over(op, axes, keepdims=True).sum(x * x), least_norm**2))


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


def root_mean_square(
    op: Emitter, x: Value, scale: Value | None, *, epsilon: float, axis: int
) -> tuple[Value, Value]:
    """Normalize the axes from `axis` on. Return the factors too."""
    wide, axes = (
        op.cast(x, "float64" if x.dtype == "float64" else "float32"),
        list(range(x.axis(axis), x.rank)),
    )
    factors = op.Reciprocal(op.Sqrt(op.ReduceMean(wide * wide, axes) + epsilon))
    y = wide * factors
    y = y if scale is None else y * op.Reshape(op.cast(scale, y.dtype), op.Shape(x, start=axis))
    return op.cast(y, x.dtype), op.Squeeze(factors, axes)


def layer_norm(
    op: Emitter,
    x: Value,
    scale: Value | None = None,
    bias: Value | None = None,
    *,
    epsilon: float = 1e-5,
    begin_norm_axis: int = 1,
) -> Value:
    axis = x.axis(begin_norm_axis)
    dtype = next((given.dtype for given in (scale, bias) if given is not None), x.dtype)

    def shaped(vector: Value) -> Value:
        return (
            vector if axis == x.rank - 1 and vector.rank == 1 else op.Reshape(vector, op.Shape(x, start=axis))
        )

    gain = op.Expand(op.constant(1, dtype), op.Shape(x, start=axis)) if scale is None else shaped(scale)
    shift = None if bias is None else shaped(bias)
    return op.cast(op.LayerNormalization(op.cast(x, dtype), gain, shift, axis=axis, epsilon=epsilon), x.dtype)
