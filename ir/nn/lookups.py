"""Layers that read a few rows of a table."""

from __future__ import annotations

from typing import Literal

import numpy.typing as npt

from graphferry.errors import GraphferryError
from graphferry.ir import ops, randomness
from graphferry.ir.building import builder, checks, scopes
from graphferry.ir.building.composite import components
from graphferry.ir.building.segments import segment_sum, segments_of
from graphferry.ir.nn.layer import layer, with_shape
from graphferry.ir.types import Kind
from graphferry.ir.variable import Variable


def _table(count: int, features: int, dtype: npt.DTypeLike, sparse: bool | None) -> Variable:
    if min(count, features) < 1:
        raise GraphferryError(f"a layer cannot have a weight of shape {(count, features)}")
    values = randomness.generator().normal(0, features**-0.5, (count, features))
    table = builder.new_weight("weight", values.astype(dtype))
    if sparse is not None:
        table.meta["sparse"] = sparse
    return table


@layer
def embedding(
    ids: Variable,
    count: int,
    features: int,
    *,
    dtype: npt.DTypeLike = "float32",
    sparse: bool | None = None,
    name: str | None = None,
) -> Variable:
    """Look each id up in a table of `count` rows.

    With `sparse=True`, a step trains only the rows that it read. By default the result is that of the dense
    update, and rows that it would not change are skipped. `sparse=False` skips none.
    """
    if ids.kind is Kind.RAGGED:
        raise GraphferryError(
            f"{ids.name!r} is ragged: pad it with ir.to_dense, or pool it with embedding_bag"
        )
    return ops.gather(_table(count, features, dtype, sparse), ids)


@layer
def embedding_bag(
    ids: Variable,
    count: int,
    features: int,
    *,
    mode: Literal["mean", "sum"] = "mean",
    weights: Variable | None = None,
    padding_id: int | None = None,
    dtype: npt.DTypeLike = "float32",
    sparse: bool | None = None,
    name: str | None = None,
) -> Variable:
    """Pool the embeddings of each bag: a row of a ragged input, or the last axis of a dense one.

    `weights` has a factor for each id, and a mean divides by their sum. An empty bag gives zeros.
    """
    if mode not in ("mean", "sum"):
        raise GraphferryError(f"the mode is 'mean' or 'sum', not {mode!r}")
    offsets = None
    if ids.kind is Kind.RAGGED and ids.type.lod_level == ids.rank == 1:
        ids, offsets = components(ids)
    if ids.kind is not Kind.DENSE or not ids.rank:
        raise GraphferryError(f"bags are dense, or ragged with one level and one axis; not {ids.type}")
    table = _table(count, features, dtype, sparse)

    factors = ops.expand(builder.constant(1, table.dtype), ops.shape(ids))
    if weights is not None:
        if weights.rank != ids.rank or not weights.type.admits(ids.shape or ()):
            raise GraphferryError(f"the ids are {ids.type}, so their weights cannot be {weights.type}")
        factors = _one_for_each(weights, ids, offsets)
    if padding_id is not None:
        is_padding = ids == padding_id
        factors = ops.where(is_padding, 0, factors)
        ids = ops.where(is_padding, min(max(padding_id, 0), count - 1), ids)  # It need not have a row.

    def summed(items: Variable) -> Variable:
        if offsets is None:
            return ops.reduce_sum(items, [items.rank - 2], keepdims=0)
        sums = segment_sum(items, segments_of(offsets, ids), ops.shape(offsets) - 1)
        return with_shape(sums, (None, (items.shape or ())[-1]))

    total = summed(ops.gather(table, ids) * factors[..., None])
    if mode == "sum":
        return total
    divisor = summed(factors[..., None])
    return total / ops.where(divisor == 0, 1, divisor)


def _one_for_each(weights: Variable, ids: Variable, offsets: Variable | None) -> Variable:
    """Return a bag's weights, in a run that fails unless they lie as the ids do."""
    problem = f"{weights.name!r} must have one weight for each id in {ids.name!r}"
    if weights.kind is Kind.RAGGED:
        if offsets is None or weights.type.lod_level != 1:
            raise GraphferryError(f"{problem}, so it can only be ragged as they are")
        weights, own = components(weights)
        common = ops.min(ops.size(own), ops.size(offsets))
        holds = [checks.same_sizes(own, offsets), own[:common] == offsets[:common]]
        return checks.after(checks.all_of(holds, problem), weights)
    # Unlike a check, this lets a server stack calls. It fails where too few would broadcast.
    with scopes.changed(path=problem):
        return ops.reshape(weights, ops.shape(ids), allowzero=1)


@layer
def sparse_matmul(x: Variable, matrix: Variable, *, name: str | None = None) -> Variable:
    """Multiply a sparse input (rows, k) by a dense (k, columns), without making it dense."""
    if x.kind is not Kind.SPARSE or matrix.kind is not Kind.DENSE or (x.rank, matrix.rank) != (2, 2):
        raise GraphferryError(f"expected a sparse matrix and a dense one, not {x.type} and {matrix.type}")
    (rows, inner), (matrix_rows, columns) = x.shape or (), matrix.shape or ()
    if not matrix.type.admits((inner, None)):
        raise GraphferryError(f"{x.type} cannot be multiplied by {matrix.type}")
    indices, values, shape = components(x)
    if not isinstance(inner, int) or not isinstance(matrix_rows, int):
        problem = f"{x.name!r} must have as many columns as {matrix.name!r} has rows"
        indices = checks.after(checks.all_of([shape[1] == ops.shape(matrix)[0]], problem), indices)
    products = ops.gather(matrix, indices[:, 1]) * values[:, None]
    return with_shape(segment_sum(products, indices[:, 0], shape[:1]), (rows, columns))
