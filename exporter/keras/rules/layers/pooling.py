"""Pooling over sliding, adaptive and global windows."""

from graphferry.exporter.composites.math.reductions import Over
from graphferry.exporter.composites.nn import pooling
from graphferry.exporter.keras.dialect import keras
from graphferry.exporter.keras.windows import (
    Sizes,
    in_channels_first,
    is_channels_last,
    per_axis,
    spatial_axes,
    window_of,
)
from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.tensorflow.windows import unambiguous


def _window_rules(kind: str, *, average: bool) -> None:
    @keras.layer(f"{kind}Pooling1D {kind}Pooling2D {kind}Pooling3D")
    def sliding_pool(
        op: Emitter,
        x: Value,
        *,
        pool_size: Sizes,
        strides: Sizes | None,
        padding: str,
        data_format: str | None,
    ) -> Value:
        window = window_of(per_axis(pool_size, x.rank - 2), strides or pool_size, padding)
        pool = pooling.average_pool if average else pooling.max_pool
        return in_channels_first(op, x, data_format, lambda x: pool(op, x, unambiguous(window, x)))

    @keras.layer(f"Adaptive{kind}Pooling1D Adaptive{kind}Pooling2D Adaptive{kind}Pooling3D")
    def adaptive_pool(op: Emitter, x: Value, *, output_size: Sizes, data_format: str | None) -> Value:
        counts = op.ints(per_axis(output_size, x.rank - 2))
        return in_channels_first(
            op, x, data_format, lambda x: pooling.adaptive_pool(op, x, counts, average=average)
        )


_window_rules("Average", average=True)
_window_rules("Max", average=False)


@keras.layer("GlobalMaxPooling1D GlobalMaxPooling2D GlobalMaxPooling3D")
def global_max_pool(op: Emitter, x: Value, *, data_format: str | None, keepdims: bool = False) -> Value:
    return Over(op, spatial_axes(x, data_format), keepdims).max(x)


@keras.layer("GlobalAveragePooling2D GlobalAveragePooling3D")
def global_average_pool(op: Emitter, x: Value, *, data_format: str | None, keepdims: bool = False) -> Value:
    return Over(op, spatial_axes(x, data_format), keepdims).mean(x)


@keras.layer("GlobalAveragePooling1D")
def average_of_steps(
    op: Emitter, x: Value, *, mask: Value | None, data_format: str | None, keepdims: bool = False
) -> Value:
    """It is the only pooling that heeds a mask. A row that is all masked gives NaN, as in Keras."""
    steps = Over(op, spatial_axes(x, data_format), keepdims)
    if mask is None:
        return steps.mean(x)
    weights = op.Unsqueeze(op.cast(mask, x.dtype), [2 if is_channels_last(data_format) else 1])
    return steps.sum(op.Where(op.cast(weights, "bool"), x * weights, 0)) / steps.sum(weights)
