"""Attention, and the encodings of positions."""

from graphferry.exporter.composites.tensor.layout import merge_axes, swap_last_axes
from graphferry.exporter.composites.tensor.slicing import split_evenly
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.paddle import attention
from graphferry.exporter.paddle.attention import attend, unpacked
from graphferry.exporter.paddle.dialects import legacy, pir
from graphferry.exporter.paddle.layers import check_not_random


@pir.rule("fused_softmax_mask")
@legacy.rule("fused_softmax_mask", "X, Mask -> Out")
def masked_softmax(op: Emitter, x: Value, mask: Value) -> Value:
    return op.Softmax(x + op.cast(mask, x.dtype), axis=-1)


@pir.rule("fused_softmax_mask_upper_triangle")
@legacy.rule("fused_softmax_mask_upper_triangle", "X -> Out")
def causal_softmax(op: Emitter, x: Value) -> Value:
    return attention.causal_softmax(op, x)


@pir.rule("flash_attn", ignores="return_softmax rng_name")
@legacy.rule("flash_attn", "q, k, v, fixed_seed_offset, attn_mask -> out", ignores="return_softmax rng_name")
def flash_attention(
    op: Emitter,
    q: Value,
    k: Value,
    v: Value,
    seed: Value | None = None,
    mask: Value | None = None,
    *,
    dropout: float = 0.0,
    causal: bool = False,
    is_test: bool = False,
) -> Value:
    check_not_random(dropout, is_test)
    return attend(op, q, k, v, mask, causal=causal)


@pir.rule("flash_attn_qkvpacked", ignores="return_softmax rng_name")
def packed_flash_attention(
    op: Emitter,
    qkv: Value,
    seed: Value | None = None,
    mask: Value | None = None,
    *,
    dropout: float = 0.0,
    causal: bool = False,
    is_test: bool = False,
) -> Value:
    check_not_random(dropout, is_test)
    q = merge_axes(op, op.Slice(qkv, [0], [-2], [2]), 2, 4)
    return attend(op, q, op.Gather(qkv, -2, axis=2), op.Gather(qkv, -1, axis=2), mask, causal=causal)


@pir.rule("memory_efficient_attention", ignores="max_seqlen_q max_seqlen_k")
@legacy.rule(
    "memory_efficient_attention", "query, key, value, bias -> output", ignores="max_seqlen_q max_seqlen_k"
)
def memory_efficient_attention(
    op: Emitter,
    q: Value,
    k: Value,
    v: Value,
    bias: Value | None = None,
    starts_of_queries: Value | None = None,
    starts_of_keys: Value | None = None,
    diagonals: Value | None = None,
    lengths: Value | None = None,
    most_queries: Value | None = None,
    most_keys: Value | None = None,
    *,
    causal: bool,
    dropout_p: float,
    scale: float,
    is_test: bool = False,
) -> Value:
    if any(given is not None for given in (starts_of_queries, starts_of_keys, diagonals, lengths)):
        raise Unsupported("takes sequences of several lengths", "Pad them, and give it a mask")
    check_not_random(dropout_p, is_test)
    return attend(op, q, k, v, bias, scale=None if scale < 0 else scale, causal=causal)


@pir.rule("self_dp_attention")
@legacy.rule("self_dp_attention", "X -> Out")
def self_attention(op: Emitter, qkv: Value, *, alpha: float = 1.0, head_number: int = 1) -> Value:
    q, k, v = unpacked(op, qkv, head_number)
    return attend(op, q, k, v, None, scale=alpha)


@pir.rule("multihead_matmul")
@legacy.rule(
    "multihead_matmul",
    "Input, W, Bias, BiasQK -> Out",
    transpose_q="transpose_Q",
    transpose_k="transpose_K",
    transpose_v="transpose_V",
)
def projected_attention(
    op: Emitter,
    x: Value,
    weight: Value,
    bias: Value,
    mask: Value | None = None,
    *,
    transpose_q: bool = False,
    transpose_k: bool = True,
    transpose_v: bool = False,
    alpha: float = 1.0,
    head_number: int = 1,
) -> Value:
    if transpose_q or transpose_v or not transpose_k:
        raise Unsupported("transposes other than its keys")
    q, k, v = unpacked(op, x @ op.Flatten(weight, axis=1) + op.Reshape(bias, [-1]), head_number)
    return merge_axes(op, attend(op, q, k, v, mask, scale=alpha), 2, 4)


def _angles(op: Emitter, steps: Value, exponents: Value, base: float) -> Value:
    """Return [steps, bands], in float64."""
    positions = op.Unsqueeze(op.cast(op.Range(0, steps, 1), "float64"), [1])
    return positions / op.Pow(op.constant(base, "float64"), exponents)


@pir.rule("add_position_encoding")
@legacy.rule("add_position_encoding", "X -> Out")
def add_position_encoding(op: Emitter, x: Value, *, alpha: float = 1.0, beta: float = 1.0) -> Value:
    half = op.cast(op.size(x, 2) / 2, "float64")
    angles = _angles(op, op.size(x, 1), op.Where(half > 1, op.Range(0, half, 1) / (half - 1), 1), 10000)
    return x * alpha + op.cast(op.Concat(op.Sin(angles), op.Cos(angles), axis=1), x.dtype) * beta


@pir.rule("fused_rotary_position_embedding")
@legacy.rule("fused_rotary_position_embedding", "q, k, v, sin, cos, position_ids -> out_q, out_k, out_v")
def rotary_embedding(
    op: Emitter,
    q: Value,
    k: Value | None = None,
    v: Value | None = None,
    sin: Value | None = None,
    cos: Value | None = None,
    positions: Value | None = None,
    *,
    use_neox_rotary_style: bool = True,
    time_major: bool = False,
    rotary_emb_base: float = 10000.0,
) -> tuple[Value | None, ...]:
    """Paddle's "neox" style turns neighbouring channels, and its other style the two halves."""
    steps, width = op.size(q, 0 if time_major else 1), op.size(q, 3)
    channels = op.Range(0, width, 1)
    if sin is None or cos is None:
        if positions is not None or not use_neox_rotary_style:
            raise Unsupported("turns halves, or takes position_ids, without `sin` and `cos`")
        exponents = op.cast(channels / 2 * 2, "float64") / op.cast(width, "float64")
        angles = _angles(op, steps, exponents, rotary_emb_base)
        sin, cos = op.Sin(angles), op.Cos(angles)
    rows = op.Unsqueeze(op.Range(0, steps, 1), [0]) if positions is None else positions
    rows = op.Unsqueeze(swap_last_axes(op, rows) if time_major else rows, [2])
    sines, cosines = (op.Gather(op.cast(_table(op, table), q.dtype), rows) for table in (sin, cos))

    def turned(x: Value) -> Value:
        if use_neox_rotary_style:
            signs = 2 * op.Mod(channels, 2) - 1
            return x * cosines + op.Gather(x, channels - signs, axis=3) * op.cast(signs, x.dtype) * sines
        first, second = split_evenly(op, x, 3, 2)
        return x * cosines + op.Concat(-second, first, axis=3) * sines

    return tuple(None if x is None else turned(x) for x in (q, k, v))


def _table(op: Emitter, table: Value) -> Value:
    """Return [steps, width]."""
    if table.rank == 4 and table.shape[0] != 1:
        raise Unsupported("has a `sin` and a `cos` for each sequence")
    return op.Squeeze(table, [0, 2]) if table.rank == 4 else table
