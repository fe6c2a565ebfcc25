"""Dense linear algebra on batches of matrices. Each body is a loop with a turn for each row."""

import math

import numpy as np

from graphferry.custom_ops.body import Body, Value
from graphferry.custom_ops.declaration import CustomOp

_SQUARES = "float32|float64[matrices, order, order]"
_SIDES = "float32|float64[matrices, order, columns]"


def row_at(op: Body, matrices: Value, index: Value) -> Value:
    return op.Gather(matrices, op.Unsqueeze(index, [0]), axis=1)


def column_at(op: Body, matrices: Value, index: Value) -> Value:
    return op.Gather(matrices, op.Unsqueeze(index, [0]), axis=2)


def _with_row(op: Body, matrices: Value, index: Value, row: Value) -> Value:
    return op.ScatterElements(matrices, op.Expand(index, op.Shape(row)), row, axis=1)


def _turns(op: Body, matrices: Value) -> Value:
    return op.Min(op.size("order"), op.Size(matrices))  # none for an empty batch


def _inverse(op: Body, x: Value) -> Value:
    """Gauss-Jordan elimination beside the identity. Rows stay where they are, and are sorted at the end."""
    order, zero = op.size("order"), op.CastLike(0.0, x)
    rows = op.Unsqueeze(op.Range(0, order, 1), [1])
    identity = op.CastLike(op.Equal(rows, op.Range(0, order, 1)), x)
    widened = op.Concat(x, op.Expand(identity, op.Shape(x)), axis=2)

    def eliminate(k: Value, m: Value, ranks: Value, singular: Value) -> list[Value]:
        column = column_at(op, m, k)
        chosen = op.ArgMax(op.Where(ranks < 0, op.Abs(column), op.CastLike(-1.0, x)), axis=1)
        pivot, is_chosen = op.GatherElements(column, chosen, axis=1), op.Equal(rows, chosen)
        places = op.Expand(chosen, op.shape(1, 1, order * 2))
        row = op.GatherElements(m, places, axis=1)
        m = op.ScatterElements(m - column / pivot * row, places, row / pivot, axis=1)
        return [m, op.Where(is_chosen, k, ranks), singular | op.Equal(pivot, zero)]

    unranked, regular = (
        op.filled(op.shape("matrices", order, 1), -1),
        op.Expand(np.False_, op.shape("matrices", 1, 1)),
    )
    m, ranks, singular = op.repeat(_turns(op, x), eliminate, widened, unranked, regular)
    unsorted = op.Slice(m, op.shape(order), op.shape(order * 2), [2])
    inverse = op.ScatterElements(x, op.Expand(ranks, op.Shape(x)), unsorted, axis=1)
    return op.Where(singular, op.CastLike(math.nan, x), inverse)


def _cholesky(op: Body, x: Value, *, upper: bool) -> Value:
    """Work out the upper factor row by row."""
    given, zero = x if upper else op.Transpose(x, perm=[0, 2, 1]), op.CastLike(0.0, x)
    columns = op.Range(0, op.size("order"), 1)

    def next_row(k: Value, factor: Value, failed: Value) -> list[Value]:
        rest = row_at(op, given, k) - op.Transpose(column_at(op, factor, k), perm=[0, 2, 1]) @ factor
        root = op.Sqrt(column_at(op, rest, k))
        return [_with_row(op, factor, k, op.Where(columns < k, zero, rest / root)), failed | ~(root > zero)]

    state = op.Expand(zero, op.Shape(x)), op.Expand(np.False_, op.shape("matrices", 1, 1))
    factor, failed = op.repeat(_turns(op, x), next_row, *state)
    return op.Where(
        failed, op.CastLike(math.nan, x), factor if upper else op.Transpose(factor, perm=[0, 2, 1])
    )


def _triangular_solve(op: Body, a: Value, b: Value, *, upper: bool, unitriangular: bool) -> Value:
    triangle = op.Trilu(a, 1 if upper else -1, upper=int(upper))

    def substitute(turn: Value, solution: Value) -> list[Value]:
        k = op.size("order") - 1 - turn if upper else turn
        row = row_at(op, b, k) - row_at(op, triangle, k) @ solution
        return [
            _with_row(op, solution, k, row if unitriangular else row / column_at(op, row_at(op, a, k), k))
        ]

    return op.repeat(_turns(op, b), substitute, op.Expand(op.CastLike(0.0, b), op.Shape(b)))[0]


INVERSE = CustomOp(
    name="Inverse",
    inputs={"x": _SQUARES},
    outputs={"inverse": _SQUARES},
    body=_inverse,
    row_axis="matrices",
)

CHOLESKY = CustomOp(
    name="Cholesky",
    inputs={"x": _SQUARES},
    outputs={"factor": _SQUARES},
    attributes={"upper": False},
    body=_cholesky,
    row_axis="matrices",
)

TRIANGULAR_SOLVE = CustomOp(
    name="TriangularSolve",
    inputs={"a": _SQUARES, "b": _SIDES},
    outputs={"solution": _SIDES},
    attributes={"upper": True, "unitriangular": False},
    body=_triangular_solve,
    row_axis="matrices",
)
