"""Operators that run only on a GPU. Their answers come from plain operators, joined as Paddle documents."""

import itertools

import numpy as np
import paddle
import paddle.nn.functional as F
from translation import gpu_op

from support.draws import pir_only

_EPSILON = 1e-3
_UNQUANTIZED = {"quant_scale": -1.0, "quant_round_type": 0, "quant_max_bound": 0.0, "quant_min_bound": 0.0}


def _slots(names, *values):
    """Slots past the values get None."""
    return dict(itertools.zip_longest(names.split(), values))


def _attention(q, k, v, mask=None, scale=None, causal=False):
    k, v = (paddle.repeat_interleave(x, q.shape[2] // x.shape[2], 2) for x in (k, v))
    scores = paddle.matmul(q.transpose([0, 2, 1, 3]), k.transpose([0, 2, 3, 1])) * (
        scale or q.shape[3] ** -0.5
    )
    scores = scores if mask is None else scores + mask
    scores = scores + paddle.triu(paddle.full_like(scores, -1e9), 1) if causal else scores
    return paddle.matmul(F.softmax(scores), v.transpose([0, 2, 1, 3])).transpose([0, 2, 1, 3])


def _norm(x, scale, shift, epsilon=_EPSILON):
    return F.layer_norm(x, x.shape[-1:], scale, shift, epsilon)


def _rms(x, scale):
    return x * paddle.rsqrt((x * x).mean(-1, keepdim=True) + _EPSILON) * scale


def _dropout(d):
    """Return a rate, a mode, and the factor that they come to in inference."""
    rate, mode = d.pick(0.1, 0.25), d.pick("upscale_in_train", "downgrade_in_infer")
    return rate, mode, 1 if mode == "upscale_in_train" else 1 - rate


def _flash(d, op_type, inputs, answer, causal):
    options = {"dropout": 0.1, "causal": causal, "return_softmax": False, "is_test": True, "rng_name": ""}
    return gpu_op(d, op_type, inputs, _slots("out softmax softmax_lse seed_offset", answer), **options)


def flash_attention(d):
    batch, steps, causal, shared = d.size(1, 2), d.size(2, 3), d.flag(), d.pick(1, 2, 4)
    q, k, v = (d.floats(batch, steps, heads, 2) for heads in (4, shared, shared))
    mask = None if causal else d.floats(batch, 1, steps, steps)
    inputs = _slots("q k v attn_mask", q, k, v, mask)
    return _flash(d, "flash_attn", inputs, _attention(q, k, v, mask, causal=causal), causal)


@pir_only
def packed_flash_attention(d):
    qkv, causal = d.floats(d.size(1, 2), 3, d.int(3, 4), 2, 2), d.flag()
    answer = _attention(qkv[:, :, :-2].flatten(2, 3), qkv[:, :, -2], qkv[:, :, -1], causal=causal)
    return _flash(d, "flash_attn_qkvpacked", {"qkv": qkv}, answer, causal)


def memory_efficient_attention(d):
    batch, scale = d.size(1, 2), d.each(-1.0, 0.3)
    q, k, v, bias = (d.floats(batch, *shape) for shape in ((2, 2, 4), (3, 2, 4), (3, 2, 4), (2, 2, 3)))
    inputs = _slots("query key value bias", q, k, v, bias)
    outputs = _slots("output logsumexp seed_and_offset", _attention(q, k, v, bias, max(scale, 0)))
    options = {
        "max_seqlen_q": -1,
        "max_seqlen_k": -1,
        "causal": False,
        "dropout_p": np.float64(0),
        "is_test": True,
    }
    return gpu_op(d, "memory_efficient_attention", inputs, outputs, scale=scale, **options)


def self_attention(d):
    qkv = d.floats(d.size(1, 2), 3, 3, 2, 4)
    outputs = {"Out": _attention(*qkv.unbind(2), scale=0.4)}
    return gpu_op(d, "self_dp_attention", {"X": qkv}, outputs, alpha=0.4, head_number=2)


def projected_attention(d):
    batch = d.size(1, 2)
    x, weight, bias, mask = d.floats(batch, 3, 4), d.weight(4, 3, 4), d.weight(3, 4), d.floats(batch, 2, 3, 3)
    qkv = (paddle.matmul(x, weight.flatten(1)) + bias.flatten()).reshape([-1, 3, 3, 2, 2])
    inputs = _slots("Input W Bias BiasQK", x, weight, bias, mask)
    outputs = {"Out": _attention(*qkv.unbind(2), mask, 0.6).flatten(2)}
    flips = {"transpose_Q": False, "transpose_K": True, "transpose_V": False}
    return gpu_op(d, "multihead_matmul", inputs, outputs, alpha=0.6, head_number=2, **flips)


def causal_softmax(d):
    x = d.floats(d.size(1, 2), 2, 3, 3)
    answer = F.softmax(x + paddle.triu(paddle.full_like(x, -1e4), 1))
    return gpu_op(d, "fused_softmax_mask_upper_triangle", {"X": x}, {"Out": answer})


def rotary_embedding(d):
    batch, neighbours, has_tables = d.size(1, 2), d.number % 4 != 1, d.number % 4 != 2
    q, k, positions = d.floats(batch, 3, 2, 4), d.floats(batch, 3, 2, 4), None
    if has_tables:
        shape = d.pick([5, 4], [1, 5, 1, 4])
        tables = d.weight(*shape), d.weight(*shape)
        positions = d.ints(batch, 3, low=0, high=4) if d.flag() else None
        rows = paddle.arange(3).unsqueeze(0) if positions is None else positions
        sin, cos = (F.embedding(rows, table.reshape([5, 4])).unsqueeze(2) for table in tables)
    else:
        angles = paddle.to_tensor([[[t, t, t / 100, t / 100]] for t in range(3)], "float32")
        tables, sin, cos = (None, None), angles.sin(), angles.cos()

    def turned(x):
        a, b, c, e = x.unbind(3)
        return x * cos + paddle.stack([-b, a, -e, c] if neighbours else [-c, -e, a, b], 3) * sin

    inputs = _slots("q k sin cos position_ids", q, k, *tables, positions)
    options = {"use_neox_rotary_style": neighbours, "time_major": False, "rotary_emb_base": 1e4}
    return gpu_op(
        d, "fused_rotary_position_embedding", inputs, _slots("out_q out_k", turned(q), turned(k)), **options
    )


rotary_embedding.draws = 4


def dropouts(d):
    rows, (rate, mode, factor) = d.size(), _dropout(d)
    x, y, bias, scale, shift = (
        d.floats(rows, 2, 3),
        d.floats(rows, 2, 3),
        d.weight(3),
        d.weight(3),
        d.weight(3),
    )
    options = {"p": rate, "is_test": True, "mode": mode, "seed": 0, "fix_seed": False}
    added = gpu_op(
        d, "fused_dropout_add", {"x": x, "y": y}, _slots("out seed_offset", x * factor + y), **options
    )
    inputs = _slots("X Residual Bias LnScale LnBias", x, y, bias, scale, shift)
    outputs = _slots(
        "Y BiasDropoutResidualOut DropoutMaskOut LnMean LnVariance",
        _norm(y + (x + bias) * factor, scale, shift),
    )
    options = {"dropout_rate": rate, "dropout_implementation": mode, "is_test": True, "ln_epsilon": _EPSILON}
    options |= {"dropout_fix_seed": False, "dropout_seed": 0}
    return added + gpu_op(d, "fused_bias_dropout_residual_layer_norm", inputs, outputs, **options)


def residual_norms(d):
    rows, (bias, scale, shift) = d.size(), (d.weight(4) for _ in range(3))
    x, y = d.floats(rows, 4), d.floats(rows, 4)
    inputs = _slots("x bias residual norm_weight norm_bias", x, bias, y, scale, shift)
    total, scaled, options = (
        x + bias + y,
        x + bias + y * 0.5,
        {"epsilon": _EPSILON, "begin_norm_axis": 1} | _UNQUANTIZED,
    )
    by_variance = _slots("out residual_out mean variance", _norm(scaled, scale, shift), scaled)
    by_squares = _slots("out residual_out inv_var", _rms(total, scale) + shift, total)
    return (
        *gpu_op(d, "fused_bias_residual_layernorm", inputs, by_variance, residual_alpha=0.5, **options),
        *gpu_op(d, "fused_rms_norm_quant" if d.pir else "rms_norm", inputs, by_squares, **options),
    )


@pir_only
def plain_norms(d):
    x, scale, shift = d.floats(d.size(), 2, 4), d.weight(4), d.weight(4)
    inputs = _slots("x scale bias", x, scale, shift)
    results = gpu_op(d, "fast_ln", inputs, _slots("y mean invvar", _norm(x, scale, shift)), epsilon=_EPSILON)
    for op_type, options in {
        "rms_norm": {"normalized_shape": [4], "epsilon": np.float64(_EPSILON)},
        "fused_rms_norm_ext": {},
        "fast_rms_norm": {},
    }.items():
        outputs = _slots("y invvar", _rms(x, scale))
        results += gpu_op(d, op_type, {"x": x, "scale": scale}, outputs, **{"epsilon": _EPSILON} | options)
    return results


def norms_of_inference_passes(d):
    batch, scale, shift, bias, weight = d.size(1, 2), d.weight(4), d.weight(4), d.weight(4), d.weight(4, 4)
    x, y, options = d.floats(batch, 3, 4), d.floats(batch, 3, 4), {"epsilon": _EPSILON, "begin_norm_axis": 2}
    ids, tables = [d.ints(batch, 3, low=0, high=4) for _ in range(2)], [d.weight(5, 4), d.weight(5, 4)]

    def fused(op_type, slots, operands, total, **attributes):
        outputs = {"Out": _norm(total, scale, shift)}
        return gpu_op(d, op_type, _slots(slots, scale, shift, *operands), outputs, **attributes)

    embedded, projected = (
        F.embedding(ids[0], tables[0]) + F.embedding(ids[1], tables[1]),
        F.relu(x @ weight + bias) + y,
    )
    projection = {"x_num_col_dims": 2, "activation_type": "relu"} | options
    return (
        *fused("skip_layernorm", "Scale Bias X Y", (x, y), x + y, **options),
        *fused(
            "fused_embedding_eltwise_layernorm",
            "Scale Bias Ids Embs",
            (ids, tables),
            embedded,
            epsilon=_EPSILON,
        ),
        *fused(
            "fused_fc_elementwise_layernorm",
            "Scale Bias1 X W Y Bias0",
            (x, weight, y, bias),
            projected,
            **projection,
        ),
    )


def _dropout_options(rate, mode, *names):
    values = {"rate": rate, "implementation": mode, "fix_seed": False, "seed": 0}
    return {f"{name}_{key}": value for name in names for key, value in values.items()} | {
        "is_test": True,
        "ring_id": -1,
    }


def feed_forward(d):
    (rate, mode, factor), before, activation = _dropout(d), d.each(True, False), d.pick("relu", "gelu")
    x, norms = d.floats(d.size(), 2, 3), [d.weight(3) for _ in range(4)]
    layers = d.weight(3, 4), d.weight(4), d.weight(4, 3), d.weight(3)
    y = getattr(F, activation)((_norm(x, *norms[:2]) if before else x) @ layers[0] + layers[1]) * factor
    y = x + (y @ layers[2] + layers[3]) * factor
    slots = "X Linear1Weight Linear1Bias Linear2Weight Linear2Bias Ln1Scale Ln1Bias Ln2Scale Ln2Bias"
    results = """Out Dropout1Mask Dropout2Mask Ln1Mean Ln1Variance Ln2Mean Ln2Variance Linear1Out Ln1Out
        Dropout1Out Dropout2Out"""
    options = {
        "pre_layer_norm": before,
        "ln1_epsilon": _EPSILON,
        "ln2_epsilon": 1e-5,
        "act_method": activation,
    }
    options |= _dropout_options(rate, mode, "dropout1", "dropout2") | {"add_residual": True}
    outputs = _slots(results, y if before else _norm(y, *norms[2:], 1e-5))
    return gpu_op(d, "fused_feedforward", _slots(slots, x, *layers, *norms), outputs, **options)


def attention_block(d):
    batch, (rate, mode, factor), before, cached = d.size(1, 2), _dropout(d), d.each(True, False), d.flag()
    x, mask, norms = (
        d.floats(batch, 3, 4),
        d.floats(batch, 1, 3, 3 + 2 * cached),
        [d.weight(4) for _ in range(4)],
    )
    layers = d.weight(3, 2, 2, 4), d.weight(3, 2, 2), d.weight(4, 4), d.weight(4)
    y = paddle.einsum("bse,thwe->bsthw", _norm(x, *norms[:2]) if before else x, layers[0]) + layers[1]
    (q, k, v), cache = y.unbind(2), d.floats(2, batch, 2, 2, 2) if cached else None
    if cached:
        k, v = (paddle.concat([cache[i].transpose([0, 2, 1, 3]), new], 1) for i, new in enumerate((k, v)))
    y = x + ((_attention(q, k, v, mask) * factor).flatten(2) @ layers[2] + layers[3]) * factor
    slots = "X SrcMask CacheKV QKVW QKVBias OutLinearW OutLinearBias LnScale LnBias Ln2Scale Ln2Bias"
    results = """Y CacheKVOut LnMean LnVariance LnOut QKVOut QKVBiasOut TransposeOut2 QKOut QKTVOut SoftmaxOut
        AttnDropoutMaskOut AttnDropoutOut SrcMaskOut FMHAOut OutLinearOut DropoutMaskOut Ln2Mean Ln2Variance
        BiasDropoutResidualOut"""
    grown = paddle.stack([k, v]).transpose([0, 1, 3, 2, 4]) if cached else None
    options = {"pre_layer_norm": before, "epsilon": _EPSILON, "ln_epsilon": 1e-5, "add_residual": True}
    options |= _dropout_options(rate, mode, "dropout", "attn_dropout") | {
        "num_heads": -1,
        "transpose_qkv_wb": False,
    }
    outputs = _slots(results, y if before else _norm(y, *norms[2:], 1e-5), grown)
    return gpu_op(d, "fused_attention", _slots(slots, x, mask, cache, *layers, *norms), outputs, **options)


def activations(d):
    x, bias, name = d.floats(d.size(), 4), d.weight(4), d.each("gelu", "swiglu", "geglu")
    gate, values = (x + bias).split(2, 1)
    answer = {"gelu": F.gelu(x + bias), "swiglu": F.silu(gate) * values, "geglu": F.gelu(gate) * values}[name]
    options = {"act_method": name, "compute_dtype": "default"} | _UNQUANTIZED
    return gpu_op(d, "fused_bias_act", {"x": x, "bias": bias}, {"out": answer}, **options)


activations.draws = 3


def product_and_activation(d):
    x, y, bias, flips = (
        d.floats(3, 3),
        d.weight(3, 3),
        d.weight(3),
        {"trans_x": d.flag(), "trans_y": d.flag()},
    )
    z, inputs = paddle.matmul(x, y, *flips.values()) + bias, _slots("X Y Bias", x, y, bias)
    answers = {"none": z, "relu": F.relu(z), "gelu": F.gelu(z, approximate=True)}
    return [
        gpu_op(d, "fused_gemm_epilogue", inputs, {"Out": answer}, activation=name, **flips)[0]
        for name, answer in answers.items()
    ]


def transpose_flatten_concat(d):
    xs, order = [d.floats(2, 3, size, 2) for size in (1, 2)], [0, 2, 3, 1]
    outputs = {"Out": paddle.concat([x.transpose(order).flatten(1) for x in xs], 1)}
    return gpu_op(
        d,
        "fusion_transpose_flatten_concat",
        {"X": xs},
        outputs,
        trans_axis=order,
        flatten_axis=1,
        concat_axis=1,
    )


@pir_only
def depthwise_with_bias(d):
    rank = d.each(2, 3)
    x, weight, bias = d.floats(d.size(1, 2), 2, *[3] * rank), d.weight(2, 1, *[2] * rank), d.weight(2)
    outputs = {"out": getattr(F, f"conv{rank}d")(x, weight, bias, 2, 1, groups=2)}
    window = {
        "strides": [2] * rank,
        "paddings": [1] * rank,
        "dilations": [1] * rank,
        "padding_algorithm": "EXPLICIT",
    }
    inputs, layout = _slots("input filter bias", x, weight, bias), "NCHW" if rank == 2 else "NCDHW"
    return gpu_op(d, f"depthwise_conv{rank}d_bias", inputs, outputs, groups=2, data_format=layout, **window)


def correlation(d):
    images, reach, stride, spacing = d.size(1, 2), d.int(1, 3), d.int(1, 2), d.int(1, 2)
    x, y, padding = d.floats(images, 2, 5, 6), d.floats(images, 2, 5, 6), reach + d.int(-1, 1)

    def shifted(image, down, right):
        rows = slice(reach + down, 5 + 2 * padding - reach + down, stride)
        return F.pad(image, [padding] * 4)[
            :, :, rows, reach + right : 6 + 2 * padding - reach + right : stride
        ]

    moves = [step * spacing for step in range(-(reach // spacing), reach // spacing + 1)]
    costs = [(shifted(x, 0, 0) * shifted(y, down, right)).mean(1) for down in moves for right in moves]
    window = {
        "pad_size": padding,
        "max_displacement": reach,
        "stride1": stride,
        "stride2": spacing,
        "kernel_size": 1,
    }
    outputs = {"Output": paddle.stack(costs, 1)}
    return gpu_op(d, "correlation", {"Input1": x, "Input2": y}, outputs, corr_type_multiply=1, **window)


def _top_p(d, chances, top_p, threshold, outputs, **attributes):
    inputs = {"x": chances, "ps": top_p, "threshold": threshold}
    if d.pir:
        attributes = {"seed": -1, "k": 0, "mode": "truncated"} | attributes
    return gpu_op(d, "top_p_sampling", inputs, outputs, **attributes or {"random_seed": -1})


def top_p_sampling_of_one_candidate(d):
    chances = F.softmax(d.floats(d.size(), 5))
    outputs = _slots("out ids", *paddle.topk(chances, 1))
    if d.pir:
        outputs |= _slots("topk_scores topk_ids", *paddle.topk(chances, 3))
    top_p = paddle.full_like(chances[:, :1], 0.1)
    return _top_p(d, chances, top_p, None, outputs, **({"k": 3} if d.pir else {}))


def top_p_sampling(d):
    """Draws differ, so this compares each class's share of them, to six standard errors."""
    count, d.tolerance = 10_000, 0.03
    mode, least = d.each(*itertools.product(["truncated", "non-truncated"][: 1 + d.pir], [0, 0.2]))
    shares = {
        ("truncated", 0): [0, 0.5 / 0.9, 0.1 / 0.9, 0.3 / 0.9],
        ("truncated", 0.2): [0, 0.5 / 0.9, 0, 0.4 / 0.9],
        ("non-truncated", 0): [0, 0.5 / 0.95, 0.15 / 0.95, 0.3 / 0.95],
        ("non-truncated", 0.2): [0, 0.5 / 0.8, 0, 0.3 / 0.8],
    }
    chances = d.fed([[0.05, 0.5, 0.15, 0.3]], "float32").tile([count, 1])
    top_p, threshold = (paddle.full([count, 1], value, "float32") for value in (0.9, least))
    outputs = _slots("out ids", *paddle.topk(chances, 1)) | (_slots("topk_scores topk_ids") if d.pir else {})
    _, ids = _top_p(
        d, chances, top_p, threshold if least else None, outputs, **({"mode": mode} if d.pir else {})
    )
    d.reference = [chances[0] * 0 + paddle.assign(np.array(shares[mode, least], "float32"))]
    return F.one_hot(ids[:, 0], 4).mean(0)


top_p_sampling.draws = 4
