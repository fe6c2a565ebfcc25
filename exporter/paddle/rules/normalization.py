"""Normalization."""

from graphferry.exporter.helpers.layout import along, channels_first
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir


@pir.rule("batch_norm", ignores="momentum")
@legacy.rule(
    "batch_norm",
    "X, Mean, Variance, Scale, Bias -> Y, MeanOut, VarianceOut",
    ignores="momentum MomentumTensor",
    data_format="data_layout",
)
def batch_norm(
    op: Emitter,
    x: Value,
    mean: Value,
    variance: Value,
    scale: Value | None = None,
    bias: Value | None = None,
    *,
    epsilon: float = 1e-5,
    data_format: str = "NCHW",
    is_test: bool = False,
    use_global_stats: bool = False,
    trainable_statistics: bool = False,
) -> tuple[Value, Value, Value]:
    if not (is_test or use_global_stats):
        raise Unsupported("is in training mode", "Prune the program first")
    gain = op.Expand(op.constant(1, mean.dtype), op.Shape(mean)) if scale is None else scale
    shift = op.Expand(op.constant(0, mean.dtype), op.Shape(mean)) if bias is None else bias

    def normalize(x: Value) -> Value:
        if use_global_stats or not trainable_statistics:
            return op.BatchNormalization(x, gain, shift, mean, variance, epsilon=epsilon)
        others = [0, *range(2, x.rank)]
        centred = x - op.ReduceMean(x, others)
        normalized = centred / op.Sqrt(op.ReduceMean(centred * centred, others) + epsilon)
        return _affine(op, normalized, scale, bias)

    # Under mixed precision the statistics are float32, and so is the arithmetic.
    y = channels_first(op, op.cast(x, mean.dtype), data_format.endswith("C"), normalize)
    return op.cast(y, x.dtype), mean, variance


@pir.rule("layer_norm")
@legacy.rule("layer_norm", "X, Scale, Bias -> Y")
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


def _affine(op: Emitter, x: Value, scale: Value | None, bias: Value | None) -> Value:
    x = x if scale is None else x * along(op, op.cast(scale, x.dtype), 1, x.rank)
    return x if bias is None else x + along(op, op.cast(bias, x.dtype), 1, x.rank)


@pir.rule("group_norm")
@legacy.rule("group_norm", "X, Scale, Bias -> Y", data_format="data_layout")
def group_norm(
    op: Emitter,
    x: Value,
    scale: Value | None = None,
    bias: Value | None = None,
    *,
    groups: int,
    epsilon: float = 1e-5,
    data_format: str = "NCHW",
) -> Value:
    def normalize(x: Value) -> Value:
        grouped = layer_norm(op, op.Reshape(x, [0, groups, -1]), epsilon=epsilon, begin_norm_axis=2)
        return _affine(op, op.Reshape(grouped, op.Shape(x)), scale, bias)

    return channels_first(op, x, data_format.endswith("C"), normalize)


@pir.rule("instance_norm")
@legacy.rule("instance_norm", "X, Scale, Bias -> Y")
def instance_norm(
    op: Emitter, x: Value, scale: Value | None = None, bias: Value | None = None, *, epsilon: float = 1e-5
) -> Value:
    if scale is not None and bias is not None and x.rank > 2 and x.dtype == scale.dtype == "float32":
        return op.InstanceNormalization(x, scale, bias, epsilon=epsilon)
    planes = layer_norm(op, op.Reshape(x, [0, 0, -1]), epsilon=epsilon, begin_norm_axis=2)
    return _affine(op, op.Reshape(planes, op.Shape(x)), scale, bias)
