"""Normalization over the batch, over groups of channels, and within each row."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from graphferry.exporter.composites.math.reductions import Over
from graphferry.exporter.composites.nn.normalization import layer_norm, unit_length
from graphferry.exporter.composites.tensor.layout import moved
from graphferry.exporter.keras.dialect import Layer, keras, keras_version
from graphferry.exporter.keras.serialized import Config
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.ir.types import DType

Axes = int | Sequence[int]

_WITHOUT_TRAINING = "Call it without training=True, and save the model again"


def _axes(x: Value, axis: Axes) -> list[int]:
    return sorted(map(x.axis, [axis] if isinstance(axis, int) else axis))


def _spread(op: Emitter, weight: Value, x: Value, axes: Sequence[int]) -> Value:
    """Shape a weight so that it broadcasts along these axes of `x`."""
    if weight.rank == len(axes) and list(axes) == list(range(axes[0], x.rank)):
        return op.reshape(weight, op.Shape(x, start=axes[0])) if len(axes) > 1 else weight
    return op.reshape(weight, *(op.size(x, i) if i in axes else 1 for i in range(axes[0], x.rank)))


def _affine(op: Emitter, x: Value, axes: Sequence[int], gamma: Value | None, beta: Value | None) -> Value:
    y = x if gamma is None else x * _spread(op, gamma, x, axes)
    return y if beta is None else y + _spread(op, beta, x, axes)


def _standardized(op: Emitter, x: Value, axes: list[int], epsilon: float, mask: Value | None = None) -> Value:
    """Give `x` a mean of 0 and a variance of 1 over these axes. What the mask hides does not count."""
    over = Over(op, axes, keepdims=True)

    def mean(values: Value) -> Value:
        if mask is None:
            return over.mean(values)
        weights = op.Expand(op.cast(mask, x.dtype), op.Shape(x))
        return over.sum(values * weights) / op.Max(over.sum(weights), 1e-7)

    centred = x - mean(x)
    return centred / op.Sqrt(mean(centred * centred) + epsilon)


def _moving_statistics(config: Config) -> str:
    renorm = " moving_stddev renorm_mean renorm_stddev" if config.get("renorm") else ""
    return f"moving_mean moving_variance{renorm}"


@keras.layer(
    "BatchNormalization BatchNormalizationV1 SyncBatchNormalization",
    weights="gamma:scale beta:center",
    state=_moving_statistics,
    passes_mask=True,
    ignores="fused momentum renorm_clipping renorm_momentum synchronized",
)
def batch_norm(
    op: Emitter,
    x: Value,
    training: bool | None = None,
    *,
    gamma: Value | None,
    beta: Value | None,
    moving_mean: Value,
    moving_variance: Value,
    mask: Value | None,
    axis: Axes = -1,
    epsilon: float = 1e-3,
    trainable: bool = True,
    renorm: bool = False,
    virtual_batch_size: int | None = None,
) -> Value:
    x = op.cast(x, moving_mean.dtype)
    if virtual_batch_size:
        # Its config counts an axis that it inserts after the batch, so only the weights can be trusted.
        axis = [i for i in range(1, x.rank) if moving_mean.shape[i + 1] != 1] or -1
    axes = _axes(x, axis)
    if training and trainable:
        if renorm or virtual_batch_size:
            raise Unsupported(
                "is called with training=True, and has renorm or virtual batches", _WITHOUT_TRAINING
            )
        others = [i for i in range(x.rank) if i not in axes]
        counted = None if mask is None or keras_version(op) < (2, 12) else op.Unsqueeze(mask, [-1])
        return _affine(op, _standardized(op, x, others, epsilon, counted), axes, gamma, beta)

    if x.rank > 3 and moving_mean.rank == 1 and axes != [0]:
        ones = op.Expand(op.constant(1, x.dtype), op.Shape(moving_mean))
        weights = ones if gamma is None else gamma, ones * 0 if beta is None else beta
        image = moved(op, x, axes[0], 1)
        y = op.BatchNormalization(image, *weights, moving_mean, moving_variance, epsilon=epsilon)
        return moved(op, y, 1, axes[0])
    factor = (1 if gamma is None else gamma) / op.Sqrt(moving_variance + epsilon)
    return _affine(op, x, axes, factor, (0 if beta is None else beta) - moving_mean * factor)


def _layer_norm_weights(config: Config) -> str:
    return "gamma" if config.get("rms_scaling") else "gamma:scale beta:center"


@keras.layer("LayerNormalization", weights=_layer_norm_weights, passes_mask=True, ignores="center scale")
def layer_normalization(
    op: Emitter,
    x: Value,
    *,
    gamma: Value | None,
    beta: Value | None,
    dtype: DType,
    axis: Axes = -1,
    epsilon: float = 1e-3,
    rms_scaling: bool = False,
) -> Value:
    x, axes = op.cast(x, dtype), _axes(x, axis)
    if rms_scaling:  # Despite its name, it divides by the standard deviation.
        return _affine(
            op, x / op.Sqrt(Over(op, axes, keepdims=True).variance(x) + epsilon), axes, gamma, None
        )
    if axes == list(range(axes[0], x.rank)):
        return layer_norm(op, x, gamma, beta, epsilon=epsilon, begin_norm_axis=axes[0])
    return _affine(op, _standardized(op, x, axes, epsilon), axes, gamma, beta)


@keras.layer("RMSNormalization", weights="scale")
def rms_normalization(
    op: Emitter, x: Value, *, scale: Value, axis: Axes = -1, epsilon: float = 1e-6
) -> Value:
    """Keras lines its scale up with the last axes, whichever it normalizes."""
    return x / op.Sqrt(Over(op, _axes(x, axis), keepdims=True).mean(x * x) + epsilon) * scale


@keras.layer("GroupNormalization", weights="gamma:scale beta:center", passes_mask=True)
def group_normalization(
    op: Emitter,
    x: Value,
    *,
    gamma: Value | None,
    beta: Value | None,
    mask: Value | None,
    groups: int,
    axis: int = -1,
    epsilon: float = 1e-3,
) -> Value:
    """Only Keras 2 heeds a mask, and only one with an axis for the channels."""
    image = moved(op, x, axis, 1)

    def grouped(values: Value) -> Value:
        return op.Reshape(values, op.ints(0, op.size(image, 1) if groups == -1 else groups, -1))

    if mask is not None and mask.rank == x.rank and keras_version(op)[0] == 2:
        counted = grouped(moved(op, op.Expand(mask, op.Shape(x)), axis, 1))
        y = _standardized(op, grouped(image), [2], epsilon, counted)
    else:
        y = layer_norm(op, grouped(image), epsilon=epsilon, begin_norm_axis=2)
    return moved(op, _affine(op, op.reshape(y, op.Shape(image)), [1], gamma, beta), 1, axis)


@keras.layer("UnitNormalization", passes_mask=True)
def unit_normalization(op: Emitter, x: Value, *, dtype: DType, axis: Axes = -1) -> Value:
    return unit_length(op, op.cast(x, dtype), _axes(x, axis), 1e-12 if keras_version(op) >= (3, 6) else 1e-6)


@keras.layer(
    "SpectralNormalization",
    weights="kernel",
    state="vector_u",
    children=lambda config: {"layer": config["layer"]},
    ignores="layer power_iterations",
)
def spectral_normalization(
    op: Emitter, x: Value, training: bool | None = None, *, kernel: Value, children: Mapping[str, Layer]
) -> Value:
    """Training has normalized the kernel in place. An .h5 file holds it once, as this wrapper's."""
    if training:
        raise Unsupported("is called with training=True, so each call changes its kernel", _WITHOUT_TRAINING)
    layer = children["layer"]
    name = "embeddings" if layer.type == "Embedding" else "kernel"
    y: Value = replace(layer, weights={name: kernel, **layer.weights})(op, x)
    return y if keras_version(op)[0] == 2 else op.cast(y, x.dtype)
