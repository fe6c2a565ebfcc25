"""Operators that stand for several plain ones."""

from graphferry.exporter.composites.tensor.layout import merge_axes, swap_last_axes
from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.paddle import layers
from graphferry.exporter.paddle.dialects import legacy, pir
from graphferry.exporter.paddle.layers import activated, biased, check_not_quantized


@pir.rule("fused_bias_act", ignores="compute_dtype quant_round_type quant_max_bound quant_min_bound")
@legacy.rule(
    "fused_bias_act",
    "x, bias -> out",
    ignores="compute_dtype quant_round_type quant_max_bound quant_min_bound",
)
def bias_and_activation(
    op: Emitter, x: Value, bias: Value | None = None, *, act_method: str = "gelu", quant_scale: float = -1.0
) -> Value:
    check_not_quantized(quant_scale)
    return activated(op, biased(op, x, bias), act_method)


@pir.rule("fused_gemm_epilogue")
@legacy.rule("fused_gemm_epilogue", "X, Y, Bias -> Out")
def product_and_activation(
    op: Emitter, x: Value, y: Value, bias: Value, *, trans_x: bool, trans_y: bool, activation: str
) -> Value:
    z = (swap_last_axes(op, x) if trans_x else x) @ (swap_last_axes(op, y) if trans_y else y) + bias
    # cuBLAS has only the approximate GELU.
    return op.Gelu(z, approximate="tanh") if activation == "gelu" else activated(op, z, activation)


@pir.rule("linear_v2")
def linear(op: Emitter, x: Value, weight: Value, bias: Value, *, transpose_weight: bool = False) -> Value:
    return x @ (swap_last_axes(op, weight) if transpose_weight else weight) + bias


@pir.rule("fc")
@legacy.rule("fc", "Input, W, Bias -> Out")
def fully_connected(
    op: Emitter,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    *,
    in_num_col_dims: int = 1,
    activation_type: str = "",
    padding_weights: bool = False,
) -> Value:
    return layers.fully_connected(
        op,
        x,
        weight,
        bias,
        in_num_col_dims=in_num_col_dims,
        activation_type=activation_type,
        padding_weights=padding_weights,
    )


@pir.rule("fusion_repeated_fc_relu")
@legacy.rule("fusion_repeated_fc_relu", "X, W, Bias -> ReluOut, Out")
def repeated_fully_connected(
    op: Emitter, x: Value, weights: list[Value], biases: list[Value]
) -> tuple[list[Value], Value]:
    layers = []
    for weight, bias in zip(weights, biases, strict=True):
        x = fully_connected(op, x, weight, bias, activation_type="relu")
        layers.append(x)
    return layers[:-1], x


@pir.rule("fusion_squared_mat_sub")
@legacy.rule("fusion_squared_mat_sub", "X, Y -> SquaredX, SquaredY, SquaredXY, Out")
def pairwise_interactions(op: Emitter, x: Value, y: Value, *, scalar: float = 1.0) -> tuple[Value, ...]:
    product = x @ y
    return x * x, y * y, product * product, (product * product - (x * x) @ (y * y)) * scalar


@legacy.rule("fsp", "X, Y -> Out")
def channel_products(op: Emitter, x: Value, y: Value) -> Value:
    x, y = merge_axes(op, x, 2, 4), merge_axes(op, y, 2, 4)
    return x @ swap_last_axes(op, y) / op.cast(op.size(x, 2), x.dtype)


@pir.rule("fusion_transpose_flatten_concat")
@legacy.rule("fusion_transpose_flatten_concat", "X -> Out")
def transpose_flatten_concat(
    op: Emitter, inputs: list[Value], *, trans_axis: list[int], flatten_axis: int, concat_axis: int
) -> Value:
    parts = (op.Flatten(op.Transpose(x, perm=trans_axis), axis=flatten_axis) for x in inputs)
    return op.Concat(*parts, axis=concat_axis)
