"""What a loop's body computes from rows of numbers, as a sum of products.

Products are multiplied out, and a slice of columns moves back to the weights. So the order of operands, the
grouping of sums, and whether the gates share one matrix make no difference.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.constants import can_derive_from
from graphferry.exporter.rewrites.editor import Editor
from graphferry.exporter.rewrites.matching import (
    array_of,
    attribute,
    attributes_of,
    is_float32,
    made_by,
    operand,
    operands,
    shape_of,
)
from graphferry.exporter.rewrites.recurrent.learnt import Learnt, Matrix, is_learnt
from graphferry.ir.onnx.emit import eager
from graphferry.ir.onnx.emit.value import Value as Emitted
from graphferry.ir.onnx.emit.value import type_of, weight_of
from graphferry.ir.onnx.traits import ELEMENTWISE, RESHAPES
from graphferry.ir.types import Array, static

_MOST_TERMS = 32
_MOST_DEPTH = 64  # of nodes
_ROUNDING = 2e-7  # as between 1/6 and the nearest float32
_ON_WEIGHTS = (*RESHAPES, "Add", "Cast", "Concat", "Gather", "Mul", "Slice", "Split", "Sub", "Transpose")


class Mismatch(Exception):
    """The loop does something that the native operators do not."""


class Activation(NamedTuple):
    """As the native operators name it."""

    name: str
    alpha: float | None = None
    beta: float | None = None


LINEAR = Activation("Affine", 1.0, 0.0)
_UNIT_CLIP = Activation("HardSigmoid", 1.0, 0.0)
_DEFAULT_ALPHAS = {"Elu": 1.0, "LeakyRelu": 0.01}


@dataclass(frozen=True, eq=False)
class Projected:
    """`term @ matrix`"""

    term: Term
    matrix: Matrix


@dataclass(frozen=True, eq=False)
class Bias:
    """A learnt row. A constant one is the coefficient of `ONE`."""

    row: Learnt


@dataclass(frozen=True, eq=False)
class Activated:
    function: Activation
    argument: Sum


Factor = Value | Projected | Bias | Activated
Term = frozenset[Factor]  # their product, element by element
Sum = dict[Term, Array]  # each term, with its coefficient in each column

ONE: Term = frozenset()


def added(first: Sum, second: Sum) -> Sum:
    total = dict(first)
    for term, coefficient in second.items():
        total[term] = total[term] + coefficient if term in total else coefficient
    if len(total) > _MOST_TERMS:
        raise Mismatch
    return {term: coefficient for term, coefficient in total.items() if coefficient.any()}


def scaled(formula: Sum, scale: Array | float) -> Sum:
    return {term: coefficient * scale for term, coefficient in formula.items()}


def divided(formula: Sum, factor: Factor) -> tuple[Sum, Sum]:
    """Return the quotient and the remainder."""
    quotient = {term - {factor}: coefficient for term, coefficient in formula.items() if factor in term}
    return quotient, {term: coefficient for term, coefficient in formula.items() if factor not in term}


def are_same(first: Sum, second: Sum) -> bool:
    return first.keys() == second.keys() and all(
        np.allclose(coefficient, second[term], rtol=_ROUNDING, atol=0) for term, coefficient in first.items()
    )


def alone(factor: Factor, width: int) -> Sum:
    return {frozenset([factor]): np.ones(width)}


def _multiplied(first: Sum, second: Sum) -> Sum:
    product: Sum = {}
    for term, coefficient in first.items():
        if any(term & other for other in second):
            raise Mismatch
        product = added(product, {term | other: coefficient * c for other, c in second.items()})
    return product


def _projected(formula: Sum, matrix: Matrix) -> Sum:
    result: Sum = {}
    for term, coefficient in formula.items():
        if term == ONE:
            if isinstance(matrix, Learnt):
                raise Mismatch
            result[ONE] = coefficient @ matrix
        else:
            weights = matrix if (coefficient == 1).all() else coefficient[:, None] * matrix
            result |= alone(Projected(term, weights), matrix.shape[1])
    return result


def width_of(value: Value) -> int:
    """Return the number of columns of a float32 matrix."""
    shape = shape_of(value)
    if len(shape) != 2 or not isinstance(shape[1], int) or not shape[1] or not is_float32(value):
        raise Mismatch
    return shape[1]


class Weights:
    """Finds the values that depend on weights alone. Lowering folds only the small ones."""

    def __init__(self, op: Editor) -> None:
        self._op = op
        self._has_learnt = any(map(is_learnt, op.root.inputs))
        self._arrays: dict[Value, Array | None] = {}
        self._hoisted: dict[Value, Emitted | None] = {}

    def matrix(self, value: Value) -> Matrix | None:
        """Return a constant's elements, or else a value that is made of learnt weights."""
        if (array := self.array(value)) is not None:
            return array
        may_be_learnt = self._has_learnt and is_float32(value) and static(type_of(value).shape) is not None
        hoisted = self._hoist(value) if may_be_learnt else None
        return None if hoisted is None else Learnt(hoisted)

    def _hoist(self, value: Value, depth: int = _MOST_DEPTH) -> Emitted | None:
        """Compute a value again in front of the loop, if it needs only constants and learnt weights."""
        if value not in self._hoisted:
            self._hoisted[value] = None
            node = made_by(value, *_ON_WEIGHTS)
            if is_learnt(value) or weight_of(value) is not None:
                self._hoisted[value] = self._op.value(value)
            elif node is not None and depth and None not in node.inputs:
                inputs = [self._hoist(x, depth - 1) for x in operands(node)]
                if all(x is not None for x in inputs):
                    self._hoisted.update(zip(node.outputs, self._op.variant(node, inputs), strict=True))
        return self._hoisted[value]

    def array(self, value: Value, depth: int = _MOST_DEPTH) -> Array | None:
        if value not in self._arrays:
            self._arrays[value] = None
            weight, node = weight_of(value), made_by(value, *_ON_WEIGHTS)
            if weight is not None and can_derive_from(weight):
                self._arrays[value] = array_of(value)
            elif node is not None and depth and None not in node.inputs:
                self._fold(node, depth - 1)
        return self._arrays[value]

    def _fold(self, node: Node, depth: int) -> None:
        # From the last, so that a table is not read only to find that its indices vary.
        if all(self.array(x, depth) is not None for x in reversed(operands(node))):
            inputs = map(self.array, operands(node))
            results = eager.run(node.op_type, len(node.outputs), *inputs, **attributes_of(node))
            self._arrays.update(zip(node.outputs, results, strict=True))


class Formulas:
    """Reads values as sums. Those for which `is_given` holds are factors, and are not looked into."""

    def __init__(self, weights: Weights, is_given: Callable[[Value], bool]) -> None:
        self._weights = weights
        self._is_given = is_given
        self._sums: dict[tuple[Value, range], Sum] = {}  # so that one value is always the same factor
        self._depth = 0

    def of(self, value: Value) -> Sum:
        self._depth = 0
        return self._read(value, range(width_of(value)))

    def _read(self, value: Value, columns: range) -> Sum:
        if (value, columns) not in self._sums:
            self._depth += 1
            self._sums[value, columns] = self._new(value, columns)
            self._depth -= 1
        return self._sums[value, columns]

    def _new(self, value: Value, columns: range) -> Sum:
        node = value.producer()
        if self._is_given(value) and len(columns) == width_of(value):
            return alone(value, len(columns))
        if node is None or node.domain or self._depth > _MOST_DEPTH:
            raise Mismatch
        if node.op_type in ("Gemm", "MatMul"):
            return self._product(node, columns)
        if node.op_type in ("Slice", "Split"):
            start = self._first_column(node, value)
            return self._read(operands(node)[0], range(columns.start + start, columns.stop + start))
        if node.op_type in ("Clip", "Max"):
            return self._clipped(node, columns)
        if node.op_type not in ELEMENTWISE and node.op_type != "Identity":
            raise Mismatch
        return self._elementwise(node, columns)

    def _elementwise(self, node: Node, columns: range) -> Sum:
        x, *others = (self._operand(each, node.outputs[0], columns) for each in operands(node))
        match node.op_type, others:
            case "Identity", []:
                return x
            case "Neg", []:
                return scaled(x, -1)
            case "Add", [y]:
                return added(x, y)
            case "Sub", [y]:
                return added(x, scaled(y, -1))
            case "Mul", [y]:
                return _multiplied(x, y)
            case "Div", [y] if y.keys() == {ONE} and y[ONE].all():
                return scaled(x, 1 / y[ONE])
            case "Relu" | "Sigmoid" | "Softsign" | "Tanh", []:  # Their Softplus overflows.
                return alone(Activated(Activation(node.op_type), x), len(columns))
            case "Elu" | "LeakyRelu", []:
                alpha = attribute(node, "alpha", _DEFAULT_ALPHAS[node.op_type])
                return alone(Activated(Activation(node.op_type, alpha), x), len(columns))
        raise Mismatch

    def _clipped(self, node: Node, columns: range) -> Sum:
        """Read a hard sigmoid, which is clipped between 0 and some limit."""
        inner = made_by(node.inputs[0], "Min")
        if node.op_type == "Clip" and len(operands(node)) == 3:
            x, low, high = operands(node)
        elif node.op_type == "Max" and inner is not None and len(node.inputs) == len(inner.inputs) == 2:
            (x, high), low = operands(inner), operands(node)[1]
        else:
            raise Mismatch
        argument, least, most = (self._operand(each, node.outputs[0], columns) for each in (x, low, high))
        if least or most.keys() != {ONE} or not (most[ONE] > 0).all():
            raise Mismatch
        return {frozenset([Activated(_UNIT_CLIP, scaled(argument, 1 / most[ONE]))]): most[ONE]}

    def _operand(self, value: Value, result: Value, columns: range) -> Sum:
        """Only a constant may be broadcast along the columns, and it must be the same in every row."""
        array, width = self._weights.matrix(value), width_of(result)
        if array is None:
            if width_of(value) != width:
                raise Mismatch
            return self._read(value, columns)
        if isinstance(array, Learnt):
            if array.shape not in ((width,), (1, width)):
                raise Mismatch
            return alone(Bias(array.reshape(1, width)[:, columns.start : columns.stop]), len(columns))
        if array.shape[:-1] not in ((), (1,)) or not np.isfinite(array).all():
            raise Mismatch
        row = np.broadcast_to(array.ravel(), width).astype(np.float64)
        return added({}, {ONE: row[columns.start : columns.stop]})

    def _product(self, node: Node, columns: range) -> Sum:
        x, weight, *bias = operands(node)
        matrix = self._weights.matrix(weight)
        if matrix is None or matrix.ndim != 2 or attribute(node, "transA"):
            raise Mismatch
        matrix = (matrix.T if attribute(node, "transB") else matrix)[:, columns.start : columns.stop]
        total = scaled(self._times(x, matrix), attribute(node, "alpha", 1))
        for each in bias:
            shift = self._operand(each, node.outputs[0], columns)
            total = added(total, scaled(shift, attribute(node, "beta", 1)))
        return total

    def _times(self, x: Value, matrix: Matrix) -> Sum:
        if self._is_given(x) and len(shape_of(x)) == 2:  # The matrix says how wide it is.
            return _projected(alone(x, len(matrix)), matrix)
        joined = made_by(x, "Concat")
        if joined is None or attribute(joined, "axis") not in (1, -1):
            return _projected(self._read(x, range(width_of(x))), matrix)
        parts = operands(joined)
        bounds = [0, *itertools.accumulate(map(width_of, parts[:-1])), len(matrix)]
        matrices = [matrix[start:stop, :] for start, stop in itertools.pairwise(bounds)]
        return functools.reduce(added, map(self._times, parts, matrices))

    def _first_column(self, node: Node, part: Value) -> int:
        """Return where a part of a matrix starts, if it has every row and its columns are in order."""
        width = width_of(operands(node)[0])
        if node.op_type == "Split":
            if attribute(node, "axis", 0) not in (1, -1):
                raise Mismatch
            return sum(map(width_of, node.outputs[: part.index()]))
        starts, axes, steps = (array_of(operand(node, position)) for position in (1, 3, 4))
        is_dense = operand(node, 4) is None or (steps is not None and steps.tolist() == [1])
        if starts is None or axes is None or axes.tolist() not in ([1], [-1]) or not is_dense:
            raise Mismatch
        return slice(int(starts[0]), None).indices(width)[0]
