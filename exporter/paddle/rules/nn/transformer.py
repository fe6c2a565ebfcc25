"""The blocks of a transformer that Paddle fuses, with their residuals and normalization."""

import functools

from graphferry.exporter.composites.nn.normalization import layer_norm, root_mean_square
from graphferry.exporter.composites.tensor.layout import merge_axes, swap_last_axes
from graphferry.exporter.lowering import Const, Emitter, Unsupported, Value
from graphferry.exporter.paddle.attention import attend, unpacked
from graphferry.exporter.paddle.dialects import legacy, pir
from graphferry.exporter.paddle.layers import (
    activated,
    biased,
    check_not_quantized,
    check_not_random,
    fully_connected,
)

_QUANTIZATION = "quant_round_type quant_max_bound quant_min_bound"


def _dropout(x: Value, rate: float, mode: str, is_test: bool) -> Value:
    """Dropout, in inference."""
    check_not_random(rate, is_test)
    return x if mode == "upscale_in_train" or not rate else x * (1 - rate)


def _normalized(op: Emitter, x: Value, scale: Value | None, bias: Value | None, epsilon: float) -> Value:
    return layer_norm(op, x, scale, bias, epsilon=epsilon, begin_norm_axis=-1)


def _check_one_process(ring_id: int) -> None:
    if ring_id != -1:
        raise Unsupported("is one shard of a layer", "Save the whole model")


@pir.rule("fused_dropout_add", ignores="seed fix_seed")
@legacy.rule("fused_dropout_add", "x, y, seed_tensor -> out", ignores="seed fix_seed")
def dropout_add(
    op: Emitter,
    x: Value,
    y: Value,
    seed: Value | None = None,
    *,
    p: Const[float],
    mode: str,
    is_test: bool = False,
) -> Value:
    return _dropout(x, p, mode, is_test) + y


@pir.rule("fused_bias_dropout_residual_layer_norm", ignores="dropout_fix_seed dropout_seed")
@legacy.rule(
    "fused_bias_dropout_residual_layer_norm",
    "X, Residual, Bias, LnScale, LnBias -> Y",
    ignores="dropout_fix_seed dropout_seed",
)
def dropout_add_norm(
    op: Emitter,
    x: Value,
    residual: Value,
    bias: Value | None = None,
    scale: Value | None = None,
    shift: Value | None = None,
    *,
    dropout_rate: float = 0.5,
    dropout_implementation: str = "downgrade_in_infer",
    ln_epsilon: float = 1e-5,
    is_test: bool = False,
) -> Value:
    total = residual + _dropout(biased(op, x, bias), dropout_rate, dropout_implementation, is_test)
    return _normalized(op, total, scale, shift, ln_epsilon)


def _summed(op: Emitter, x: Value, bias: Value | None, residual: Value | None) -> Value:
    if residual is None and bias is not None:
        raise Unsupported("has a bias without a residual, which only some of Paddle's kernels add")
    return x if residual is None else biased(op, x + residual, bias)


@pir.rule("fused_bias_residual_layernorm", ignores=_QUANTIZATION)
@legacy.rule(
    "fused_bias_residual_layernorm",
    "x, bias, residual, norm_weight, norm_bias -> out, residual_out",
    ignores=_QUANTIZATION,
)
def add_layer_norm(
    op: Emitter,
    x: Value,
    bias: Value | None = None,
    residual: Value | None = None,
    scale: Value | None = None,
    shift: Value | None = None,
    *,
    epsilon: float,
    residual_alpha: float,
    begin_norm_axis: int,
    quant_scale: float,
) -> tuple[Value, Value]:
    check_not_quantized(quant_scale)
    total = _summed(op, x, bias, None if residual is None else residual * residual_alpha)
    if residual is not None and scale is None and shift is None:
        return total, total
    return layer_norm(op, total, scale, shift, epsilon=epsilon, begin_norm_axis=begin_norm_axis), total


@pir.rule("fused_rms_norm_quant rms_norm", ignores=_QUANTIZATION)
@legacy.rule(
    "rms_norm", "x, bias, residual, norm_weight, norm_bias -> out, residual_out", ignores=_QUANTIZATION
)
def add_rms_norm(
    op: Emitter,
    x: Value,
    second: Value | None = None,
    residual: Value | None = None,
    scale: Value | None = None,
    shift: Value | None = None,
    *,
    epsilon: float,
    begin_norm_axis: int = -1,
    quant_scale: float = 0.0,
    normalized_shape: list[int] | None = None,
) -> tuple[Value, Value]:
    """`second` is a bias. In 3.3 the name `rms_norm` passed to a plain operator, where it is the scale."""
    if normalized_shape is not None:
        return root_mean_square(op, x, second, epsilon=epsilon, axis=-max(len(normalized_shape), 1))
    check_not_quantized(quant_scale)
    total = _summed(op, x, second, residual)
    y, _ = root_mean_square(op, total, scale, epsilon=epsilon, axis=begin_norm_axis)
    return y if shift is None else y + op.Reshape(shift, op.Shape(x, start=begin_norm_axis)), total


@pir.rule("skip_layernorm", ignores="begin_norm_axis")
@legacy.rule("skip_layernorm", "X, Y, Scale, Bias -> Out", ignores="begin_norm_axis")
def skip_layer_norm(op: Emitter, x: Value, y: Value, scale: Value, shift: Value, *, epsilon: float) -> Value:
    return _normalized(op, x + y, scale, shift, epsilon)


@pir.rule("fused_embedding_eltwise_layernorm")
@legacy.rule("fused_embedding_eltwise_layernorm", "Ids, Embs, Bias, Scale -> Out")
def embeddings_norm(
    op: Emitter, ids: list[Value], tables: list[Value], shift: Value, scale: Value, *, epsilon: float = 1e-5
) -> Value:
    rows = (op.Gather(table, merge_axes(op, i, 1, i.rank)) for table, i in zip(tables, ids, strict=True))
    return _normalized(op, functools.reduce(Value.__add__, rows), scale, shift, epsilon)


@pir.rule("fused_fc_elementwise_layernorm")
@legacy.rule("fused_fc_elementwise_layernorm", "X, W, Y, Bias0, Scale, Bias1 -> Out")
def projection_add_norm(
    op: Emitter,
    x: Value,
    weight: Value,
    residual: Value,
    bias: Value | None = None,
    scale: Value | None = None,
    shift: Value | None = None,
    *,
    x_num_col_dims: int = 1,
    activation_type: str = "",
    epsilon: float = 1e-5,
    begin_norm_axis: int = 1,
) -> Value:
    y = fully_connected(op, x, weight, bias, in_num_col_dims=x_num_col_dims, activation_type=activation_type)
    return layer_norm(op, y + residual, scale, shift, epsilon=epsilon, begin_norm_axis=begin_norm_axis)


@pir.rule(
    "fused_feedforward", ignores="dropout1_fix_seed dropout2_fix_seed dropout1_seed_val dropout2_seed_val"
)
@legacy.rule(
    "fused_feedforward",
    "X, Dropout1Seed, Dropout2Seed, Linear1Weight, Linear1Bias, Linear2Weight, Linear2Bias,"
    " Ln1Scale, Ln1Bias, Ln2Scale, Ln2Bias -> Out",
    ignores="dropout1_fix_seed dropout2_fix_seed dropout1_seed dropout2_seed",
    dropout1_prob="dropout1_rate",
    dropout2_prob="dropout2_rate",
)
def feed_forward(
    op: Emitter,
    x: Value,
    seed1: Value | None,
    seed2: Value | None,
    weight1: Value,
    bias1: Value | None,
    weight2: Value,
    bias2: Value | None = None,
    scale1: Value | None = None,
    shift1: Value | None = None,
    scale2: Value | None = None,
    shift2: Value | None = None,
    *,
    pre_layer_norm: bool,
    ln1_epsilon: float,
    ln2_epsilon: float,
    act_method: str,
    dropout1_prob: float,
    dropout2_prob: float,
    dropout1_implementation: str,
    dropout2_implementation: str,
    is_test: bool,
    add_residual: bool = True,
    ring_id: int = -1,
) -> Value:
    _check_one_process(ring_id)
    y = _normalized(op, x, scale1, shift1, ln1_epsilon) if pre_layer_norm else x
    y = _dropout(
        activated(op, biased(op, y @ weight1, bias1), act_method),
        dropout1_prob,
        dropout1_implementation,
        is_test,
    )
    y = _dropout(biased(op, y @ weight2, bias2), dropout2_prob, dropout2_implementation, is_test)
    y = x + y if add_residual else y
    return y if pre_layer_norm else _normalized(op, y, scale2, shift2, ln2_epsilon)


@pir.rule("fused_attention", ignores="attn_dropout_fix_seed attn_dropout_seed dropout_fix_seed dropout_seed")
@legacy.rule(
    "fused_attention",
    "X, LnScale, LnBias, QKVW, QKVBias, CacheKV, SrcMask, OutLinearW, OutLinearBias, Ln2Scale, Ln2Bias"
    f" -> {'_ ' * 18} CacheKVOut, Y",
    ignores="attn_dropout_fix_seed attn_dropout_seed dropout_fix_seed dropout_seed",
)
def attention_block(
    op: Emitter,
    x: Value,
    scale1: Value | None,
    shift1: Value | None,
    qkv_weight: Value,
    qkv_bias: Value | None,
    cache: Value | None,
    mask: Value | None,
    weight: Value,
    bias: Value | None = None,
    scale2: Value | None = None,
    shift2: Value | None = None,
    *,
    num_heads: int = -1,
    transpose_qkv_wb: bool = False,
    pre_layer_norm: bool,
    epsilon: float,
    ln_epsilon: float,
    attn_dropout_rate: float,
    attn_dropout_implementation: str,
    dropout_rate: float,
    dropout_implementation: str,
    is_test: bool,
    add_residual: bool = True,
    ring_id: int = -1,
) -> tuple[Value | None, ...]:
    """Of its twenty results, the last two are for inference: the grown cache, and the output."""
    _check_one_process(ring_id)
    y = _normalized(op, x, scale1, shift1, epsilon) if pre_layer_norm else x
    heads = num_heads if transpose_qkv_wb else op.size(qkv_weight, 1)
    matrix = qkv_weight if transpose_qkv_wb else swap_last_axes(op, op.Flatten(qkv_weight, axis=3))
    q, k, v = unpacked(op, biased(op, y @ matrix, qkv_bias), heads)
    if cache is not None:  # [keys and values, batch, heads, steps, width]
        new = op.Transpose(
            op.Concat(op.Unsqueeze(k, [0]), op.Unsqueeze(v, [0]), axis=0), perm=[0, 1, 3, 2, 4]
        )
        cache = op.Concat(cache, new, axis=3)
        k, v = (op.Transpose(op.Gather(cache, i), perm=[0, 2, 1, 3]) for i in range(2))
    y = _dropout(
        merge_axes(op, attend(op, q, k, v, mask), 2, 4),
        attn_dropout_rate,
        attn_dropout_implementation,
        is_test,
    )
    y = _dropout(biased(op, y @ weight, bias), dropout_rate, dropout_implementation, is_test)
    y = x + y if add_residual else y
    return *[None] * 18, cache, y if pre_layer_norm else _normalized(op, y, scale2, shift2, ln_epsilon)
