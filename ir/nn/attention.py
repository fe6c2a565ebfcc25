"""Attention."""

from __future__ import annotations

from graphferry.errors import GraphferryError
from graphferry.ir import ops
from graphferry.ir.nn.layer import known_size, layer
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
    width = known_size(x, 2)
    if width % heads:
        raise GraphferryError(f"{heads} heads do not divide a width of {width}")

    def project(source: Variable) -> Variable:
        return ops.transpose(
            ops.reshape(linear(source, width), [0, 0, heads, width // heads]), perm=[0, 2, 1, 3]
        )

    memory = x if context is None else context
    mixed = attention(project(x), project(memory), project(memory), mask=mask, causal=causal)
    return linear(ops.reshape(ops.transpose(mixed, perm=[0, 2, 1, 3]), [0, 0, width]), width)
