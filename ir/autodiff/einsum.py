"""The gradient of Einsum, which is another Einsum."""

from __future__ import annotations

import string
from collections.abc import Sequence

from graphferry.ir import ops
from graphferry.ir.autodiff.registry import Step, register_gradient, unbroadcast
from graphferry.ir.variable import Variable


def _spelt_out(equation: str, ranks: Sequence[int]) -> tuple[list[str], str]:
    """Return a letter for each axis of each operand, and of the result."""
    left, arrow, result = equation.replace(" ", "").partition("->")
    if not arrow:
        result = "..." + "".join(
            sorted(letter for letter in left if letter.isalpha() and left.count(letter) == 1)
        )
    terms = left.split(",")
    hidden = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    spare = "".join(letter for letter in string.ascii_letters if letter not in equation)[: max(hidden)]
    terms = [
        term.replace("...", spare[len(spare) - count :]) for term, count in zip(terms, hidden, strict=True)
    ]
    return terms, result.replace("...", spare)


@register_gradient("Einsum")
def _einsum(s: Step) -> Variable:
    operands = [s.input(i) for i in range(len(s.inputs))]
    terms, result = _spelt_out(s.attributes["equation"], [x.rank for x in operands])
    x, own = operands.pop(s.wrt), terms.pop(s.wrt)
    # The gradient is the same all along an axis that only this operand has, and along a repeated one.
    shared = [letter for letter in dict.fromkeys(own) if letter in "".join([result, *terms])]
    g = (
        ops.einsum(s.g, *operands, equation=f"{','.join([result, *terms])}->{''.join(shared)}")
        if operands or result
        else s.g
    )
    missing = [axis for axis, letter in enumerate(own) if letter not in shared or own.index(letter) < axis]
    g = ops.expand(ops.unsqueeze(g, missing) if missing else g, ops.shape(x))
    for axis, letter in enumerate(own):
        if own.index(letter) < axis:  # Only the diagonal was read.
            g = ops.where(_counting(x, own.index(letter)) == _counting(x, axis), g, 0)
    return unbroadcast(g, x)


def _counting(x: Variable, axis: int) -> Variable:
    return ops.reshape(ops.range(0, ops.shape(x)[axis], 1), [-1] + [1] * (x.rank - axis - 1))
