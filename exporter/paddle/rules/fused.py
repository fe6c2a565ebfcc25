"""Operators that stand for several plain ones."""

from graphferry.exporter.helpers.layout import merge_axes, swap_last_axes
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir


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
    if activation_type not in ("", "relu"):
        raise Unsupported(f"has activation_type={activation_type!r}")
    if padding_weights:  # four more rows and columns, for the processor's caches
        weight = op.Slice(weight, [0, 0], [-4, -4])
    y = merge_axes(op, x, in_num_col_dims, x.rank) @ weight
    y = y if bias is None else y + op.Reshape(bias, [-1])
    return op.Relu(y) if activation_type else y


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
