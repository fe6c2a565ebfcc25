"""Attention."""

from __future__ import annotations

from collections.abc import Sequence

from graphferry.errors import GraphferryError
from graphferry.ir import ops
from graphferry.ir.nn.layer import known_size, layer, layer_like
from graphferry.ir.nn.layers import linear
from graphferry.ir.types import lowest
from graphferry.ir.variable import Variable


@layer
def attention(
    query: Variable,
    key: Variable,
    value: Variable,
    *,
    mask: Variable | None = None,
    causal: bool = False,
    name: str | None = None,
) -> Variable:
    """Scaled dot-product attention over (..., length, width).

    `mask` broadcasts to (..., queries, keys) and is true where a query may look. With `causal`,
    query i looks at keys 0 to i.
    """
    swapped = [*range(key.rank - 2), key.rank - 1, key.rank - 2]
    scores = query @ ops.transpose(key, perm=swapped) * known_size(query, -1) ** -0.5
    hidden = lowest(scores.dtype)
    if mask is not None:
        scores = ops.where(mask, scores, hidden)
    if causal:
        queries, keys = (ops.range(0, ops.shape(x)[-2], 1) for x in (query, key))
        scores = ops.where(keys <= queries[:, None], scores, hidden)
    return ops.softmax(scores, axis=-1) @ value


@layer
def multi_head_attention(
    x: Variable,
    heads: int,
    *,
    context: Variable | None = None,
    mask: Variable | None = None,
    causal: bool = False,
    name: str | None = None,
) -> Variable:
    """Let (batch, length, width) attend to `context`, by default itself, with projections in and out.

    `mask` broadcasts to (batch, heads, queries, keys).
    """
    width, memory = known_size(x, 2), x if context is None else context
    projections = [linear(source, width) for source in (x, memory, memory)]
    return _attend_by_heads(projections, heads, mask, causal)


@layer_like(multi_head_attention)
def cached_attention(
    x: Variable,
    heads: int,
    cache: Variable | None = None,
    *,
    mask: Variable | None = None,
    name: str | None = None,
) -> tuple[Variable, Variable]:
    """Causal `multi_head_attention` for steps that follow those in `cache`. Also return the longer cache.

    A cache is (batch, steps so far, 2 * width): each step's key, and then its value.
    """
    width = known_size(x, 2)
    query, key, value = (linear(x, width) for _ in range(3))
    longer = ops.concat(key, value, axis=2)
    if cache is not None:
        if not cache.type.admits(((x.shape or ())[0], None, 2 * width)):
            raise GraphferryError(f"a cache for {x.type} is [batch, steps, {2 * width}], not {cache.type}")
        longer = ops.concat(cache, longer, axis=1)
        key, value = longer[..., :width], longer[..., width:]
    new, total = ops.shape(x)[1], ops.shape(longer)[1]
    visible = ops.range(0, total, 1) <= ops.range(total - new, total, 1)[:, None]
    return _attend_by_heads([query, key, value], heads, visible if mask is None else visible & mask), longer


def _attend_by_heads(
    projections: Sequence[Variable], heads: int, mask: Variable | None, causal: bool = False
) -> Variable:
    width = known_size(projections[0], 2)
    if heads < 1 or width % heads:
        raise GraphferryError(f"{heads} heads do not divide a width of {width}")
    query, key, value = (
        ops.transpose(ops.reshape(x, [0, 0, heads, width // heads]), perm=[0, 2, 1, 3]) for x in projections
    )
    mixed = attention(query, key, value, mask=mask, causal=causal)
    return linear(ops.reshape(ops.transpose(mixed, perm=[0, 2, 1, 3]), [0, 0, width]), width)
