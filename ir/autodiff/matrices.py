"""Gradients of determinants, and of our custom ops on stacks of square matrices."""

from __future__ import annotations

from graphferry.ir import ops
from graphferry.ir.autodiff.registry import Step, register_gradient
from graphferry.ir.variable import Variable


def _transposed(x: Variable) -> Variable:
    return ops.transpose(x, perm=[0, 2, 1])


@register_gradient("Det")
def _determinant(s: Step) -> Variable:
    """Each cofactor is the determinant with that element's row replaced by a unit row, singular or not."""
    numbers = ops.range(0, ops.shape(s.x)[-1], 1)
    is_same = numbers[:, None] == numbers
    units = ops.cast(is_same, to=s.x.dtype)[:, None]
    replaced = ops.where(is_same[:, None, :, None], units, s.x[..., None, None, :, :])
    return s.g[..., None, None] * ops.det(replaced)


@register_gradient("Inverse")
def _inverse(s: Step) -> Variable:
    return -(_transposed(s.y) @ s.g @ _transposed(s.y))


@register_gradient("TriangularSolve")
def _triangular_solve(s: Step) -> Variable:
    upper, has_ones = bool(s.attributes["upper"]), bool(s.attributes["unitriangular"])
    of_sides = ops.triangular_solve(_transposed(s.x), s.g, upper=not upper, unitriangular=has_ones)
    if s.wrt:
        return of_sides
    return ops.trilu(-(of_sides @ _transposed(s.y)), has_ones * (1 if upper else -1), upper=int(upper))


@register_gradient("Cholesky")
def _cholesky(s: Step) -> Variable:
    """It reads one triangle of its input, so the other gets no gradient."""

    def lower_half(x: Variable) -> Variable:
        return (ops.trilu(x, upper=0) + ops.trilu(x, -1, upper=0)) / 2

    upper = s.attributes["upper"]
    right, g = (s.y, _transposed(s.g)) if upper else (_transposed(s.y), s.g)
    once = ops.triangular_solve(right, lower_half(right @ g))
    twice = ops.triangular_solve(right, _transposed(once))
    result = lower_half(twice + _transposed(twice))
    return _transposed(result) if upper else result
