"""Gradients of operators that reduce axes."""

from __future__ import annotations

from collections.abc import Callable

from graphferry.ir import ops
from graphferry.ir.autodiff.registry import Step, register_gradient
from graphferry.ir.variable import Variable


def _sum_alike(s: Step, x: Variable) -> Variable:
    """Sum over the operator's axes, and keep them."""
    return ops.reduce_sum(x, s.optional(1), noop_with_empty_axes=s.attributes.get("noop_with_empty_axes"))


def _spread(s: Step, reduced: Variable) -> Variable:
    """Give something of the output's shape that of the input."""
    axes = s.optional(1)
    if axes is not None and axes.shape != (0,) and not s.attributes.get("keepdims", 1):
        reduced = ops.unsqueeze(reduced, axes)
    return ops.expand(reduced, ops.shape(s.x))


def _reduction(op_type: str, slope: Callable[[Step], Variable]) -> None:
    register_gradient(op_type)(lambda s: _spread(s, s.g) * slope(s))


def _share(s: Step) -> Variable:
    return ops.cast(ops.size(s.y), to=s.x.dtype) / ops.cast(ops.size(s.x), to=s.x.dtype)


def _share_among_ties(s: Step) -> Variable:
    hits = ops.cast(s.x == _spread(s, s.y), to=s.x.dtype)
    return hits / _sum_alike(s, hits)


def product_of_others(x: Variable, product: Variable, zeros: Variable) -> Variable:
    """`x` is one of some factors. `product` is that of those that are not 0, and `zeros` counts the rest."""
    is_zero = x == 0
    return ops.where(zeros == ops.cast(is_zero, to=x.dtype), product / ops.where(is_zero, 1, x), 0)


def _other_factors(s: Step) -> Variable:
    noop = s.attributes.get("noop_with_empty_axes")
    product = ops.reduce_prod(ops.where(s.x == 0, 1, s.x), s.optional(1), noop_with_empty_axes=noop)
    return product_of_others(s.x, product, _sum_alike(s, ops.cast(s.x == 0, to=s.x.dtype)))


register_gradient("ReduceSum")(lambda s: _spread(s, s.g))
register_gradient("GlobalAveragePool")(lambda s: _spread(s, s.g * _share(s)))
register_gradient("ReduceMean")(lambda s: _spread(s, s.g * _share(s)))
_reduction("ReduceMax", _share_among_ties)
_reduction("ReduceMin", _share_among_ties)
_reduction("ReduceProd", _other_factors)
_reduction("ReduceLogSum", lambda s: 1 / _sum_alike(s, s.x))
_reduction("ReduceL1", lambda s: ops.sign(s.x))
_reduction("ReduceL2", lambda s: s.x / _spread(s, ops.where(s.y == 0, 1, s.y)))
_reduction("ReduceSumSquare", lambda s: 2 * s.x)
_reduction("ReduceLogSumExp", lambda s: ops.exp(s.x - _spread(s, s.y)))


@register_gradient("GlobalMaxPool")
def _global_max_pool(s: Step) -> Variable:
    hits = ops.cast(s.x == s.y, to=s.x.dtype)
    return s.g * hits / ops.reduce_sum(hits, list(range(2, s.x.rank)))


@register_gradient("CumSum")
def _cumulative_sum(s: Step) -> Variable:
    return ops.cum_sum(
        s.g, s.input(1), exclusive=s.attributes.get("exclusive"), reverse=not s.attributes.get("reverse")
    )
