"""Dense layers, and those that do nothing at inference."""

from collections.abc import Mapping
from typing import Any

from graphferry.exporter.composites.math.einsum import einsum
from graphferry.exporter.composites.math.reductions import Over
from graphferry.exporter.keras.activations import activate, activation_layer
from graphferry.exporter.keras.dialect import Layer, keras, keras_version
from graphferry.exporter.keras.masks import same_tensor, with_mask
from graphferry.exporter.keras.precision import each_tensor
from graphferry.exporter.lowering import Emitter, Value

# An Activation without a function passes masks on, as these do and as Keras 2's Identity does not.
keras.only_in_training(
    "ActivityRegularization AlphaDropout Dropout GaussianDropout GaussianNoise"
    " SpatialDropout1D SpatialDropout2D SpatialDropout3D",
    otherwise="Activation",
)


@keras.layer("Identity")
def identity(op: Emitter, x: Any) -> Any:
    return (
        each_tensor(lambda part: with_mask(part, None), x)
        if keras_version(op)[0] == 2
        else each_tensor(same_tensor, x)
    )


@keras.layer(
    "Dense", weights="kernel bias:use_bias", children=activation_layer, passes_mask=True, ignores="units"
)
def dense(
    op: Emitter,
    x: Value,
    *,
    kernel: Value,
    bias: Value | None,
    children: Mapping[str, Layer],
    activation: Any = None,
) -> Value:
    y = op.MatMul(op.cast(x, kernel.dtype), kernel)
    return activate(op, y if bias is None else y + bias, activation, children)


@keras.layer(
    "EinsumDense",
    weights="kernel bias:bias_axes",
    children=activation_layer,
    ignores="output_shape gptq_unpacked_column_size",
)
def einsum_dense(
    op: Emitter,
    x: Value,
    *,
    kernel: Value,
    bias: Value | None,
    equation: str,
    children: Mapping[str, Layer],
    activation: Any = None,
) -> Value:
    y = einsum(op, equation, [op.cast(x, kernel.dtype), kernel])
    assert isinstance(y, Value)
    return activate(op, y if bias is None else y + bias, activation, children)


@keras.layer(
    "TernaryDense",
    weights="kernel bias:use_bias",
    children=activation_layer,
    passes_mask=True,
    ignores="units",
)
def ternary_dense(
    op: Emitter,
    x: Value,
    *,
    kernel: Value,
    bias: Value | None,
    threshold: float | None,
    children: Mapping[str, Layer],
    activation: Any = None,
) -> Value:
    """Its kernel is -1, 0 or 1. Without a threshold, the mean magnitude sets one and scales the result."""
    magnitudes = op.Abs(kernel)
    mean = Over(op).mean(magnitudes)
    signs = op.Where(magnitudes > (mean * 0.5 if threshold is None else threshold), op.Sign(kernel), 0)
    kernel = signs * mean if threshold is None else signs
    return dense(op, x, kernel=kernel, bias=bias, children=children, activation=activation)
