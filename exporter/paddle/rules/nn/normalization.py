"""Normalization."""

from graphferry.exporter.composites.nn import normalization
from graphferry.exporter.composites.nn.normalization import root_mean_square
from graphferry.exporter.composites.tensor.layout import along, channels_first, moved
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
        return op.BatchNormalization(x, gain, shift, *normalization.batch_statistics(op, x), epsilon=epsilon)

    # Under mixed precision the statistics are float32, and so is the arithmetic.
    y = channels_first(op, op.cast(x, mean.dtype), data_format.endswith("C"), normalize)
    return op.cast(y, x.dtype), mean, variance


@legacy.rule(
    "inplace_abn", "X, Mean, Variance, Scale, Bias -> Y", ignores="momentum MomentumTensor use_sync_bn"
)
def activated_batch_norm(
    op: Emitter,
    x: Value,
    mean: Value,
    variance: Value,
    scale: Value,
    bias: Value,
    *,
    epsilon: float = 1e-5,
    data_layout: str = "NCHW",
    is_test: bool = False,
    use_global_stats: bool = False,
    trainable_statistics: bool = False,
    activation: str = "",
    alpha: float = 0.1,
) -> Value:
    y, *_ = batch_norm(
        op, x, mean, variance, scale, bias, epsilon=epsilon, data_format=data_layout,
        is_test=is_test, use_global_stats=use_global_stats, trainable_statistics=trainable_statistics,
    )  # fmt: skip
    match activation:
        case "" | "identity":
            return y
        case "leaky_relu":
            return op.Max(y, y * alpha)
        case "elu":
            return op.Elu(y, alpha=alpha)
    raise Unsupported(f"has activation={activation!r}")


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
    return normalization.layer_norm(op, x, scale, bias, epsilon=epsilon, begin_norm_axis=begin_norm_axis)


@pir.rule("fused_rms_norm_ext fast_rms_norm")
def rms_norm(op: Emitter, x: Value, scale: Value, *, epsilon: float) -> Value:
    """The result has the dtype of the scale."""
    return op.cast(
        root_mean_square(op, op.cast(x, "float32"), scale, epsilon=epsilon, axis=-1)[0], scale.dtype
    )


@pir.rule("fast_ln")
def last_axis_norm(op: Emitter, x: Value, scale: Value, bias: Value, *, epsilon: float) -> Value:
    y = layer_norm(
        op, *(op.cast(part, "float32") for part in (x, scale, bias)), epsilon=epsilon, begin_norm_axis=-1
    )
    return op.cast(y, scale.dtype)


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
    normalized = layer_norm(op, op.Reshape(x, [0, 0, -1]), epsilon=epsilon, begin_norm_axis=2)
    return _affine(op, op.Reshape(normalized, op.Shape(x)), scale, bias)


@pir.rule("affine_channel")
@legacy.rule("affine_channel", "X, Scale, Bias -> Out")
def affine_channel(
    op: Emitter, x: Value, scale: Value, bias: Value, *, data_layout: str = "AnyLayout"
) -> Value:
    return _affine(op, x, scale, bias) if data_layout == "NCHW" else x * scale + bias


@pir.rule("lrn")
@legacy.rule("lrn", "X -> Out")
def local_response(
    op: Emitter,
    x: Value,
    *,
    n: int = 5,
    k: float = 2.0,
    alpha: float = 1e-4,
    beta: float = 0.75,
    data_format: str = "NCHW",
) -> Value:
    if n % 2 == 0:
        raise Unsupported(f"has the even n={n}")
    return channels_first(
        op, x, data_format == "NHWC", lambda x: normalization.local_response(op, x, n // 2, k, alpha, beta)
    )


@pir.rule("spectral_norm")
@legacy.rule("spectral_norm", "Weight, U, V -> Out")
def spectral_norm(
    op: Emitter, weight: Value, u: Value, v: Value, *, dim: int = 0, power_iters: int = 1, eps: float = 1e-12
) -> Value:
    def unit(vector: Value) -> Value:
        return vector / (op.Sqrt(op.ReduceSum(vector * vector)) + eps)

    matrix = op.Flatten(moved(op, weight, dim, 0), axis=1)
    u, v = op.Reshape(u, [-1]), op.Reshape(v, [-1])
    for _ in range(power_iters):
        v = unit(u @ matrix)
        u = unit(matrix @ v)
    return weight / op.ReduceSum(u * (matrix @ v))


@legacy.rule(
    "data_norm",
    "X, BatchSize, BatchSum, BatchSquareSum, scale_w, bias -> Y, Means, Scales",
    ignores="data_layout epsilon summary_decay_rate sync_stats",
)
def data_norm(
    op: Emitter,
    x: Value,
    count: Value,
    total: Value,
    squares: Value,
    scale: Value | None = None,
    bias: Value | None = None,
    *,
    slot_dim: int = -1,
    enable_scale_and_shift: bool = False,
) -> tuple[Value, Value, Value]:
    means, scales = total / count, op.Sqrt(count / squares)
    y = (x - means) * scales
    if enable_scale_and_shift:
        y = _affine(op, y, scale, bias)
    if slot_dim > 0:  # A slot starts with how often it was shown, and is blank if that is never.
        shows = op.Gather(x, op.Range(0, op.size(x, 1), 1) / slot_dim * slot_dim, axis=1)
        y = op.Where(op.Abs(shows) < 1e-7, 0, y)
    return y, means, scales
