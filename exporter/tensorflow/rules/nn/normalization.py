"""Normalization and its gradients."""

from graphferry.exporter.composites.nn import normalization
from graphferry.exporter.composites.tensor.layout import along
from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.windows import from_nchw, in_nchw, to_nchw


@tf.rule("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
def batch_norm(
    op: Emitter,
    x: Value,
    scale: Value,
    offset: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float,
    exponential_avg_factor: float,
    data_format: str,
    is_training: bool,
) -> tuple[Value, ...]:
    """Return the result, the running statistics, and the statistics that were used."""
    wide = op.cast(to_nchw(op, x, data_format), scale.dtype)
    running = used = mean, variance
    if is_training:
        used = normalization.batch_statistics(op, wide)
        count = op.cast(op.Size(wide) / op.size(wide, 1), scale.dtype)
        running = used[0], used[1] * (count / op.Max(count - 1, 1))
        if exponential_avg_factor != 1:
            kept = 1 - exponential_avg_factor
            running = mean * kept + running[0] * (1 - kept), variance * kept + running[1] * (1 - kept)
    y = op.cast(op.BatchNormalization(wide, scale, offset, *used, epsilon=epsilon), x.dtype)
    return from_nchw(op, y, data_format), *running, *used, op.constant(0, scale.dtype)


@tf.rule("FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3")
def batch_norm_gradient(
    op: Emitter,
    gradient: Value,
    x: Value,
    scale: Value,
    mean: Value,
    variance: Value,
    reserve: Value | None = None,
    *,
    epsilon: float,
    data_format: str,
    is_training: bool,
) -> tuple[Value, Value, Value]:
    wide, gradient = (op.cast(to_nchw(op, image, data_format), scale.dtype) for image in (x, gradient))
    others, deviation = [0, *range(2, wide.rank)], along(op, op.Sqrt(variance + epsilon), 1, wide.rank)
    normalized = (wide - along(op, mean, 1, wide.rank)) / deviation
    of_scale, of_offset = (
        op.ReduceSum(part, others, keepdims=0) for part in (gradient * normalized, gradient)
    )
    if is_training:
        gradient = (
            gradient
            - op.ReduceMean(gradient, others)
            - normalized * op.ReduceMean(gradient * normalized, others)
        )
    of_x = op.cast(gradient * (along(op, scale, 1, wide.rank) / deviation), x.dtype)
    return from_nchw(op, of_x, data_format), of_scale, of_offset


@tf.rule("BatchNormWithGlobalNormalization")
def first_batch_norm(
    op: Emitter,
    x: Value,
    mean: Value,
    variance: Value,
    offset: Value,
    scale: Value,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> Value:
    scale = scale if scale_after_normalization else op.Expand(op.constant(1, x.dtype), op.Shape(mean))
    return in_nchw(
        op,
        x,
        "NHWC",
        lambda x: op.BatchNormalization(x, scale, offset, mean, variance, epsilon=variance_epsilon),
    )


@tf.rule("LRN")
def local_response(
    op: Emitter, x: Value, *, depth_radius: int, bias: float, alpha: float, beta: float
) -> Value:
    return in_nchw(
        op, x, "NHWC", lambda x: normalization.local_response(op, x, depth_radius, bias, alpha, beta)
    )


@tf.rule("LRNGrad")
def local_response_gradient(
    op: Emitter,
    gradient: Value,
    x: Value,
    y: Value,
    *,
    depth_radius: int,
    bias: float,
    alpha: float,
    beta: float,
) -> Value:
    gradient, x, y = (to_nchw(op, image) for image in (gradient, x, y))
    norms = normalization.neighbours_sum(op, x * x, depth_radius) * alpha + bias
    through_norms = normalization.neighbours_sum(op, gradient * y / norms, depth_radius) * (2 * alpha * beta)
    return from_nchw(op, gradient * op.Pow(norms, op.constant(-beta, x.dtype)) - x * through_norms)
