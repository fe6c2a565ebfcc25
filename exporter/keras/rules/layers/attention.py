"""Attention layers. Releases differ most in what a query gets that may attend to nothing."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from graphferry.exporter.composites.tensor.layout import merge_axes, swap_last_axes
from graphferry.exporter.keras import masks, precision
from graphferry.exporter.keras.dialect import keras, keras_version
from graphferry.exporter.keras.masks import mask_of, with_mask
from graphferry.exporter.keras.serialized import Config
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.ir.types import DType, static

_PENALTY = -1e9  # which Keras adds to a masked score
_REPLACEMENT = -1e30  # so large that to add it is to replace the score


class _Masking(NamedTuple):
    replaces: bool  # a masked score, or else adds to it
    clears: bool  # the masked weights after the softmax, which otherwise sum to 1 even if all are masked


def _weights(op: Emitter, scores: Value, allowed: Value | None, masking: _Masking, axes: int = 1) -> Value:
    """Return the softmax over the last `axes` axes."""
    if allowed is not None:
        # Not a Where on the scores, which is several times slower.
        scores += (1 - op.cast(allowed, scores.dtype)) * (_REPLACEMENT if masking.replaces else _PENALTY)
    if axes == 1:
        weights = op.Softmax(scores, axis=-1)
    else:  # As Keras rounds it: each weight of a row that is all masked is 1.
        last = list(range(-axes, 0))
        largest = op.ReduceMax(scores, last)
        weights = op.Exp(scores - (op.Log(op.ReduceSum(op.Exp(scores - largest), last)) + largest))
    return weights * op.cast(allowed, weights.dtype) if allowed is not None and masking.clears else weights


def _distances(op: Emitter, query: Value, value: Value, axis: int) -> Value:
    """Return how far each key lies behind each query, as [1, queries, keys]."""
    queries, keys = (op.Range(0, op.size(x, axis), 1) for x in (query, value))
    return op.Unsqueeze(queries, [0, 2]) - keys


def _all_of(op: Emitter, parts: Sequence[Value | None]) -> Value | None:
    given = [op.cast(part, "bool") for part in parts if part is not None]
    return functools.reduce(operator.and_, given) if given else None


def _refuse_dropout(training: bool | None, dropout: float) -> None:
    if training and dropout:
        raise Unsupported("is called with training=True, so its dropout is random", "Call it without that")


def _scales(config: Config) -> str:
    return (
        "scale:use_scale concat_score_weight" if config.get("score_mode") == "concat" else "scale:use_scale"
    )


@keras.layer("Attention AdditiveAttention", weights=_scales)
def attention(
    op: Emitter,
    inputs: list[Value],
    mask: Any = None,
    training: bool | None = None,
    return_attention_scores: bool = False,
    use_causal_mask: bool = False,
    *,
    scale: Value | None,
    concat_score_weight: Value | None,
    layer_type: str,
    score_mode: str = "dot",
    causal: bool = False,
    dropout: float = 0.0,
) -> Any:
    _refuse_dropout(training, dropout)
    version, (query, value, key) = keras_version(op), (inputs + inputs[1:])[:3]
    if layer_type == "AdditiveAttention" or score_mode == "concat":
        sums = op.Unsqueeze(query, [-2]) + op.Unsqueeze(key, [-3])
        if concat_score_weight is None:
            scores = op.ReduceSum(_scaled(op.Tanh(sums), scale), [-1], keepdims=0)
        else:
            scores = op.ReduceSum(op.Tanh(_scaled(sums, scale)), [-1], keepdims=0) * concat_score_weight
    elif score_mode == "dot":
        scores = _scaled(query @ swap_last_axes(op, key), scale)
    else:
        raise Unsupported(f"has score_mode={score_mode!r:.60}")

    query_mask, allowed, *_ = mask or [mask_of(x) for x in inputs]
    is_causal = causal or use_causal_mask
    if allowed is not None and (allowed.rank == 2 or is_causal or version < (3, 0)):
        allowed = op.Unsqueeze(allowed, [-2])
    allowed = _all_of(op, [allowed, _distances(op, query, key, -2) >= 0 if is_causal else None])
    weights = _weights(op, scores, allowed, _Masking(replaces=version >= (3, 16), clears=version >= (3, 16)))
    y = weights @ value
    if query_mask is not None:
        y *= op.cast(op.Unsqueeze(query_mask, [-1]), y.dtype)
    if masks.lists_pass_masks(version):
        y = with_mask(y, query_mask if masks.passes_given_mask(version) else mask_of(query))
    return (y, weights) if return_attention_scores else y


def _scaled(x: Value, scale: Value | None) -> Value:
    return x if scale is None else x * scale


def _projections(config: Config) -> str:
    parts = ["query", "key", *(["gate"] if config.get("use_gate") else []), "value", "output"]
    return " ".join(f"{part}_dense/kernel {part}_dense/bias:use_bias" for part in parts)


_SIZES = (
    "num_heads key_dim value_dim head_dim num_query_heads num_key_value_heads output_shape use_gate "
    "query_shape key_shape value_shape flash_attention"
)


@keras.layer("MultiHeadAttention GroupedQueryAttention", weights=_projections, autocast=False, ignores=_SIZES)
def multi_head_attention(
    op: Emitter,
    query: Value,
    value: Value,
    key: Value | None = None,
    *,
    query_mask: Value | None = None,
    value_mask: Value | None = None,
    key_mask: Value | None = None,
    attention_mask: Value | None = None,
    return_attention_scores: bool = False,
    training: bool | None = None,
    use_causal_mask: bool = False,
    attention_axes: Any = None,
    sliding_window: int | None = None,
    softmax_robust_masking: bool = False,
    dropout: float = 0.0,
    weights: Mapping[str, Value],
    layer_type: str,
    dtype: DType,
    compute_dtype: DType,
) -> Any:
    _refuse_dropout(training, dropout)
    version = keras_version(op)
    own = [_mask_after_cast(version, x, compute_dtype) for x in (query, value, key)]
    passed = mask_of(query) if (2, 10) <= version < (3, 0) else own[0]
    given = [query_mask, value_mask, key_mask]
    if version >= (3, 8) and layer_type == "MultiHeadAttention":
        given[0] = None
        for x in (query, value, key):  # It takes their masks away, from all later readers too.
            if x is not None and x.dtype == compute_dtype:
                masks.set_mask(x, None)
    query_mask, value_mask, key_mask = (
        ours if theirs is None else theirs for ours, theirs in zip(own, given, strict=True)
    )
    query, value, key = precision.floats_as(op, (query, value, value if key is None else key), dtype)

    # Keras 2 counts the axes of the masks from the front.
    of_queries, of_keys = (2, 1) if version < (3, 0) else (-1, -2)
    implied = [
        None if query_mask is None else op.Unsqueeze(query_mask, [of_queries]),
        *(op.Unsqueeze(each, [of_keys]) for each in (value_mask, key_mask) if each is not None),
        _distances(op, query, value, 1) >= 0 if use_causal_mask else None,
        None if sliding_window is None else op.Abs(_distances(op, query, value, 1)) < sliding_window,
    ]
    allowed = _all_of(op, [*implied, attention_mask])
    if version >= (3, 7) and query.rank == 3 and not dropout and not return_attention_scores:
        masking = _Masking(replaces=True, clears=False)  # It calls `dot_product_attention`.
    else:
        masking = _Masking(replaces=version >= (3, 13) or softmax_robust_masking, clears=version >= (3, 10))

    def projected(part: str, x: Value, axes: int = 1) -> Value:
        return _project(op, x, weights[f"{part}_dense/kernel"], weights.get(f"{part}_dense/bias"), axes)

    heads = projected("query", query), projected("key", key), projected("value", value)
    y, scores = _attend(op, *heads, _attention_axes(attention_axes, query.rank), allowed, masking)
    if "gate_dense/kernel" in weights:
        y *= op.Sigmoid(projected("gate", query))
    y = with_mask(projected("output", y, 2), passed)
    return (y, scores) if return_attention_scores else y


def _mask_after_cast(version: tuple[int, ...], x: Value | None, dtype: DType) -> Value | None:
    if x is None or version < (2, 10):  # which began to read masks
        return None
    return mask_of(x) if x.dtype == dtype or version >= (3, 14) else None


def _project(op: Emitter, x: Value, kernel: Value, bias: Value | None, axes: int) -> Value:
    """Contract the last axes of `x` with the first of `kernel`, as a plain product with its bias."""
    sizes = static(kernel.shape) or ()
    y = merge_axes(op, x, x.rank - axes, x.rank) @ op.reshape(kernel, math.prod(sizes[:axes]), -1)
    y = y if bias is None else y + op.Reshape(bias, [-1])
    return op.Reshape(y, [0] * (y.rank - 1) + list(sizes[axes:])) if len(sizes) > axes + 1 else y


def _attention_axes(given: Any, rank: int) -> list[int]:
    axes = range(1, rank - 1) if given is None else [given] if isinstance(given, int) else given
    if not axes or not all(0 <= axis < rank - 1 for axis in axes):
        raise Unsupported(f"has attention_axes={given!r:.60}, for a query of rank {rank}")
    return list(axes)


def _attend(
    op: Emitter,
    query: Value,
    key: Value,
    value: Value,
    axes: list[int],
    allowed: Value | None,
    masking: _Masking,
) -> tuple[Value, Value]:
    """Each tensor is [..., heads, width], but for the scores, which are [..., heads, *queries, *keys]."""
    rank, count = query.rank, len(axes)
    order = [*(axis for axis in range(rank - 1) if axis not in axes), *axes, rank - 1]
    first = rank - 1 - count  # of the axes, once they are in that order
    heads, width = static(query.shape[-2:]) or ()
    groups, _ = static(key.shape[-2:]) or ()
    if groups != heads:
        key, value = (
            op.Gather(x, [h // (heads // groups) for h in range(heads)], axis=-2) for x in (key, value)
        )
    ordered = [op.Transpose(x, perm=order) for x in (query * (1 / math.sqrt(width)), key, value)]
    queries, keys, values = (merge_axes(op, x, first, rank - 1) for x in ordered)
    scores = queries @ swap_last_axes(op, keys)
    if count > 1:
        scores = op.reshape(scores, op.Shape(ordered[0], end=-1), op.Shape(ordered[1], start=first, end=-1))
    while allowed is not None and allowed.rank < scores.rank:
        allowed = op.Unsqueeze(allowed, [-2 * count - 1])
    weights = _weights(op, scores, allowed, masking, count)
    y = merge_axes(op, merge_axes(op, weights, first + count, weights.rank), first, first + count) @ values
    if count > 1:
        y = op.reshape(y, op.Shape(ordered[0], end=-1), op.Shape(values, start=-1))
    return op.Transpose(y, perm=[order.index(axis) for axis in range(rank)]), weights
