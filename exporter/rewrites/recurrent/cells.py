"""Compare the formula of a next state with the equations of ONNX's LSTM, GRU and RNN."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
from onnx_ir import Value

from graphferry.exporter.rewrites.recurrent.formulas import (
    LINEAR,
    ONE,
    Activated,
    Activation,
    Bias,
    Mismatch,
    Projected,
    Sum,
    added,
    alone,
    are_same,
    divided,
    scaled,
    width_of,
)
from graphferry.exporter.rewrites.recurrent.learnt import Matrix, stacked
from graphferry.ir.onnx.emit.value import Value as Emitted
from graphferry.ir.types import Array

T = TypeVar("T")


class Gate(NamedTuple):
    """`x @ matrices[x] + h @ matrices[h] + bias`, where a matrix or the bias may be missing."""

    matrices: Mapping[Value, Matrix]
    bias: Matrix | None
    state_bias: Matrix | None = None  # which a GRU adds before it resets


@dataclass(frozen=True)
class Cell:
    op_type: str
    states: Sequence[Value]  # the body's parameters: h, and an LSTM's c
    gates: Sequence[Gate]  # in ONNX's order
    activations: Sequence[Activation]
    peepholes: Array | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def x(self) -> Value:
        """The one value besides h that the gates read."""
        sources = {source for gate in self.gates for source in gate.matrices} - {self.states[0]}
        if len(sources) != 1:
            raise Mismatch
        return sources.pop()

    def weights(self) -> list[Emitted | Array]:
        """Return the operator's W, R and B."""
        x, h = self.x, self.states[0]
        size = width_of(h)
        width = next(len(gate.matrices[x]) for gate in self.gates if x in gate.matrices)
        of_x = [gate.matrices.get(x, np.zeros((width, size), "float32")).T for gate in self.gates]
        of_h = [gate.matrices.get(h, np.zeros((size, size), "float32")).T for gate in self.gates]
        biases = [gate.bias for gate in self.gates] + [gate.state_bias for gate in self.gates]
        biases_in_full = [np.zeros(size) if bias is None else bias for bias in biases]
        return [stacked(parts) for parts in (of_x, of_h, biases_in_full)]

    def attributes(self) -> dict[str, Any]:
        lists: dict[str, list[Any]] = {
            "activations": [each.name for each in self.activations],
            "activation_alpha": [each.alpha for each in self.activations if each.alpha is not None],
            "activation_beta": [each.beta for each in self.activations if each.beta is not None],
        }
        given = {name: values for name, values in lists.items() if values}
        return {"hidden_size": width_of(self.states[0]), **given, **self.settings}


def find_cell(h: Value, following: Mapping[Value, Sum]) -> Cell:
    """Return the cell whose output is the state `h`. `following` has the next value of each state."""
    cell: Cell = _first_match(lambda match: match(h, following), [_lstm, _gru, _simple])
    return cell


def _simple(h: Value, following: Mapping[Value, Sum]) -> Cell:
    """h' = f(x W + h R + b)"""
    function, argument = _activation(following[h])
    return Cell("RNN", [h], [_gate(argument)], [function])


def _lstm(h: Value, following: Mapping[Value, Sum]) -> Cell:
    """c' = forget * c + admit * g(x W + h R + b), and h' = show * squash(c')"""

    def with_output_gate(show: Activated) -> Cell:
        squash, next_c = _activation(_quotient(following[h], show))
        c = _first_match(lambda c: c, [c for c in following if c is not h and are_same(following[c], next_c)])
        kept, new = divided(next_c, c)
        return _first_match(
            lambda admit: with_gates(c, _activation(kept), admit, _quotient(new, admit), show, squash),
            _activated_in(new),
        )

    def with_gates(
        c: Value,
        forget: tuple[Activation, Sum],
        admit: Activated,
        new: Sum,
        show: Activated,
        squash: Activation,
    ) -> Cell:
        if not admit.function == show.function == forget[0]:
            raise Mismatch
        old_c = alone(c, width_of(h))
        seen = (admit.argument, old_c), (show.argument, following[c]), (forget[1], old_c)
        gates, peepholes = zip(*(_with_peephole(*pair) for pair in seen), strict=True)
        g, candidate = _activation(new)
        vector = np.concatenate(peepholes, dtype="float32")[None]
        activations = [admit.function, g, squash]
        return Cell("LSTM", [h, c], [*gates, _gate(candidate)], activations, vector if vector.any() else None)

    return _first_match(with_output_gate, _activated_in(following[h]))


def _with_peephole(argument: Sum, c: Sum) -> tuple[Gate, Array]:
    """Read a gate to which a multiple of `c` may be added."""
    term, coefficient = next(iter(c.items()))
    if term not in argument or not coefficient.all():
        return _gate(argument), np.zeros_like(coefficient)
    peephole = argument[term] / coefficient
    return _gate(added(argument, scaled(c, -peephole))), peephole


def _gru(h: Value, following: Mapping[Value, Sum]) -> Cell:
    """h' = n + update * (h - n), where n = g(x W + reset * (h R + b') + b) or g(x W + (reset * h) R + b)"""
    old = alone(h, width_of(h))

    def with_update_gate(update: Activated) -> Cell:
        change, new = divided(following[h], update)
        argument = update.argument
        if are_same(new, old) and update.function.name == "Sigmoid":  # Its gate admits, where ONNX's keeps.
            change, new, argument = scaled(change, -1), added(old, change), scaled(argument, -1)
        if not are_same(added(change, new), old):
            raise Mismatch
        g, candidate = _activation(new)
        reset, gate, is_after = _with_reset(candidate, h)
        if reset.function != update.function:
            raise Mismatch
        gates = [_gate(argument), _gate(reset.argument), gate]
        return Cell("GRU", [h], gates, [update.function, g], settings={"linear_before_reset": int(is_after)})

    return _first_match(with_update_gate, _activated_in(following[h]))


def _with_reset(argument: Sum, h: Value) -> tuple[Activated, Gate, bool]:
    """Return a GRU's reset gate, its candidate without that, and whether it comes after the matrix."""
    resets = _activated_in(argument)
    if resets:
        reset, (of_h, of_x) = resets[0], divided(argument, resets[0])
    else:
        products = [f for term in argument for f in term if isinstance(f, Projected) and len(f.term) == 2]
        product = _first_match(lambda product: product, [each for each in products if h in each.term])
        reset = _first_match(lambda reset: reset, _activated_in([product.term]))
        scale, of_x = divided(argument, product)
        if scale.keys() != {ONE}:
            raise Mismatch
        of_h = {frozenset([Projected(frozenset([h]), product.matrix)]): scale[ONE]}
    from_x, from_h = _gate(of_x), _gate(of_h)
    if h in from_x.matrices or from_h.matrices.keys() - {h}:
        raise Mismatch
    return reset, Gate({**from_x.matrices, **from_h.matrices}, from_x.bias, from_h.bias), bool(resets)


def _gate(argument: Sum) -> Gate:
    matrices: dict[Value, Matrix] = {}
    bias: Matrix | None = argument.get(ONE)
    for term, coefficient in argument.items():
        if term == ONE:
            continue
        match list(term):
            case [Bias(row=row)]:
                learnt = (row if (coefficient == 1).all() else row * coefficient).reshape(-1)
                bias = learnt if bias is None else learnt + bias
                continue
            case [Projected(term=projected, matrix=matrix)] if len(projected) == 1:
                (source,) = projected
            case _:
                raise Mismatch
        if not isinstance(source, Value):
            raise Mismatch
        matrix = matrix if (coefficient == 1).all() else matrix * coefficient
        matrices[source] = matrices[source] + matrix if source in matrices else matrix
    return Gate(matrices, bias)


def _activation(formula: Sum) -> tuple[Activation, Sum]:
    """Return a formula as a function of another. What has no activation has the linear one."""
    for factor in _activated_in(formula):
        if are_same(formula, alone(factor, 1)):
            return factor.function, factor.argument
    return LINEAR, formula


def _quotient(formula: Sum, factor: Activated) -> Sum:
    quotient, remainder = divided(formula, factor)
    if remainder:
        raise Mismatch
    return quotient


def _activated_in(terms: Iterable[Iterable[object]]) -> list[Activated]:
    return list(dict.fromkeys(factor for term in terms for factor in term if isinstance(factor, Activated)))


def _first_match(match: Callable[[Any], T], candidates: Iterable[Any]) -> T:
    for candidate in candidates:
        with contextlib.suppress(Mismatch):
            return match(candidate)
    raise Mismatch
