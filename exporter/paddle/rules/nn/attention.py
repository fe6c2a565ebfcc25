"""Attention, and the encodings of positions."""

import math

from graphferry.exporter.composites.tensor.layout import merge_axes, reshape, swap_last_axes
from graphferry.exporter.composites.tensor.slicing import split_evenly
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir


@pir.rule("fused_softmax_mask")
@legacy.rule("fused_softmax_mask", "X, Mask -> Out")
def masked_softmax(op: Emitter, x: Value, mask: Value) -> Value:
    return op.Softmax(x + op.cast(mask, x.dtype), axis=-1)


@pir.rule("fused_softmax_mask_upper_triangle")
@legacy.rule("fused_softmax_mask_upper_triangle", "X -> Out")
def causal_softmax(op: Emitter, x: Value) -> Value:
    """Paddle's releases disagree on where the diagonal lies unless `x` is square, and then this fails."""
    if all(isinstance(size, int) for size in x.shape[-2:]) and x.shape[-2] != x.shape[-1]:
        raise Unsupported("is causal, with different numbers of queries and keys", "Give it a mask instead")
    steps = op.Range(0, op.size(x, -2), 1)
    return op.Softmax(op.Where(steps <= op.Unsqueeze(steps, [1]), x, -math.inf), axis=-1)


def attend(
    op: Emitter,
    q: Value,
    k: Value,
    v: Value,
    mask: Value | None,
    *,
    scale: float | None = None,
    causal: bool = False,
) -> Value:
    """All are [batch, steps, heads, width]. Neighbouring heads of `q` may share one of `k` and `v`."""
    q, k, v = (op.Transpose(x, perm=[0, 2, 1, 3]) for x in (q, k, v))
    if not isinstance(q.shape[1], int) or q.shape[1] != k.shape[1]:
        shared = op.Range(0, op.size(q, 1), 1) / (op.size(q, 1) / op.size(k, 1))
        k, v = op.Gather(k, shared, axis=1), op.Gather(v, shared, axis=1)
    q = q / op.Sqrt(op.cast(op.size(q, 3), q.dtype)) if scale is None else q * scale
    scores = q @ swap_last_axes(op, k)
    scores = scores if mask is None else scores + op.cast(mask, scores.dtype)
    weights = causal_softmax(op, scores) if causal else op.Softmax(scores, axis=-1)
    return op.Transpose(weights @ v, perm=[0, 2, 1, 3])


def check_not_random(rate: float, is_test: bool) -> None:
    if rate and not is_test:
        raise Unsupported("drops values at random, as in training", "Prune the program first")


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


def unpacked(op: Emitter, qkv: Value, heads: Value | int) -> list[Value]:
    """Split what follows the first two axes into the heads of the queries, the keys and the values."""
    width = op.ReduceProd(op.Shape(qkv, start=2)) / heads / 3
    parts = reshape(op, qkv, op.Shape(qkv, end=2), 3, heads, width)
    return [op.Gather(parts, i, axis=2) for i in range(3)]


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
