"""LU, QR and singular value decompositions of batches of matrices, in float64 and on the CPU only."""

import math

import numpy as np

from graphferry.custom_ops.body import Body, Value
from graphferry.custom_ops.declaration import CustomOp
from graphferry.custom_ops.ops.linalg.elimination import column_at, row_at

_MATRICES = "float64[matrices, rows, columns]"
_ZERO, _ONE, _TWO, _NAN = map(np.float64, [0, 1, 2, math.nan])
# As in src/linalg/svd.cc.
_MAX_SWEEPS, _ORTHOGONAL, _NEGLIGIBLE = 60, np.float64(1e-15), np.float64(1e-60)


def _row_numbers(op: Body) -> Value:
    return op.Unsqueeze(op.Range(0, op.size("rows"), 1), [1])


def _steps(op: Body, x: Value) -> Value:
    return op.Min(op.size("rows"), op.size("columns"), op.Size(x))  # none for an empty batch


def _identity(op: Body, columns: Value) -> Value:
    one = op.cast(op.Equal(_row_numbers(op), op.Range(0, columns, 1)), "float64")
    return op.Expand(one, op.shape("matrices", "rows", columns))


def _transposed(op: Body, matrices: Value) -> Value:
    return op.Transpose(matrices, perm=[0, 2, 1])


def _lu(op: Body, x: Value) -> list[Value]:
    rows, columns = _row_numbers(op), op.Range(0, op.size("columns"), 1)

    def eliminate(k: Value, m: Value, swaps: Value, order: Value) -> list[Value]:
        sizes = op.Abs(column_at(op, m, k))
        best = op.Max(op.ArgMax(op.Where((rows >= k) & (sizes > _ZERO), sizes, _ZERO), axis=1), k)
        source = op.Where(op.Equal(rows, k), best, op.Where(op.Equal(rows, best), k, rows))
        m = op.GatherND(m, source, batch_dims=1)
        row, column = row_at(op, m, k), column_at(op, m, k)
        pivot = column_at(op, row, k)
        changes = (rows > k) & ~op.Equal(column, _ZERO) & ~op.Equal(pivot, _ZERO)
        reduced = op.Where(columns > k, m - column / pivot * row, column / pivot)
        swaps, order = op.Where(op.Equal(rows, k), best, swaps), op.GatherElements(order, source, axis=1)
        return [op.Where(changes & (columns >= k), reduced, m), swaps, order]

    unmoved = op.Expand(rows, op.shape("matrices", "rows", 1))
    factors, *orders = op.repeat(_steps(op, x), eliminate, x, unmoved, unmoved)
    return [factors, *(op.cast(op.Squeeze(order, [2]), "int32") for order in orders)]


def _qr(op: Body, x: Value, *, full: bool) -> list[Value]:
    """Each reflection is I - v v'. They are kept as columns, and applied to the identity from the last."""
    rows, columns, steps = _row_numbers(op), op.Range(0, op.size("columns"), 1), _steps(op, x)
    inner = op.size("rows") if full else op.Min(op.size("rows"), op.size("columns"))

    def reflect(m: Value, v: Value) -> Value:
        return m - v * (_transposed(op, v) @ m)

    def triangulate(k: Value, m: Value, normals: Value) -> list[Value]:
        column = column_at(op, m, k)
        head, tail = row_at(op, column, k), op.Where(rows > k, column, _ZERO)
        squares = op.ReduceSum(tail * tail, [1])
        length = op.Sqrt(head * head + squares)
        v = op.Where(op.Equal(rows, k), op.Where(head < _ZERO, head - length, head + length), tail)
        v = op.Where(op.Equal(squares, _ZERO), _ZERO, v / op.Sqrt(length * (length + op.Abs(head))))
        return [reflect(m, v), op.Where(op.Equal(columns, k), v, normals)]

    r, normals = op.repeat(steps, triangulate, x, x)
    (q,) = op.repeat(
        steps, lambda k, q: [reflect(q, column_at(op, normals, steps - 1 - k))], _identity(op, inner)
    )
    return [q, op.Slice(op.Where(rows > columns, _ZERO, r), [0], op.shape(inner), [1])]


def _svd(op: Body, x: Value) -> list[Value]:
    """One-sided Jacobi. In turn t of a sweep, all rows i and j with i + j = t (mod rows) rotate at once."""
    count = op.size("rows")
    own = op.Range(0, count, 1)
    scale = op.Max(op.ReduceMax(op.Abs(x), [1, 2]), _ZERO)
    is_finite = op.Equal(op.ReduceSum(x - x, [1, 2]), _ZERO)

    def rotate(turn: Value, m: Value, basis: Value, rotations: Value) -> list[Value]:
        partner = (turn + count - own) % op.Max(count, 1)
        others, squares = op.Gather(m, partner, axis=1), op.ReduceSum(m * m, [2])
        shared, their_squares = op.ReduceSum(m * others, [2]), op.Gather(squares, partner, axis=1)
        is_first, is_alone = op.Unsqueeze(own < partner, [1]), op.Unsqueeze(op.Equal(own, partner), [1])
        is_skew = op.Abs(shared) > op.Sqrt(squares * their_squares) * _ORTHOGONAL
        turns = is_skew & ~is_alone & (op.Min(squares, their_squares) >= _NEGLIGIBLE)
        ratio = (their_squares - squares) / (shared * _TWO)
        sign = op.Where((ratio > _ZERO) | (op.Equal(ratio, _ZERO) & is_first), _ONE, -_ONE)
        tangent = op.Where(turns, sign / (op.Abs(ratio) + op.Sqrt(ratio * ratio + _ONE)), _ZERO)
        secant = op.Sqrt(tangent * tangent + _ONE)
        basis = (basis - tangent * op.Gather(basis, partner, axis=1)) / secant
        return [(m - tangent * others) / secant, basis, rotations + op.Size(op.NonZero(turns))]

    def sweep(m: Value, basis: Value) -> list[Value]:
        m, basis, rotations = op.repeat(count, rotate, m, basis, 0)
        return [rotations > 0, m, basis]

    scaled = op.Where(is_finite & (scale > _ZERO), x / scale, _ZERO)
    m, basis = op.loop(_MAX_SWEEPS, op.Size(x) > 0, sweep, scaled, _identity(op, count))
    lengths, order = op.node("TopK", op.Sqrt(op.ReduceSum(m * m, [2])), op.shape(count), outputs=2, axis=1)
    vectors = op.GatherElements(basis, op.Expand(order, op.Shape(basis)), axis=1)
    vectors = op.branch(
        op.Size(vectors) > 0,
        lambda: vectors * op.Sign(op.GatherElements(vectors, op.ArgMax(op.Abs(vectors), axis=2), axis=2)),
        lambda: vectors,
    )
    values = op.Squeeze(op.Where(is_finite, lengths * scale, _NAN), [2])
    return [values, op.Where(is_finite, _transposed(op, vectors), _NAN)]


# `factors` holds L below its diagonal and U from there on. Row i of LU is row `permutation[i]` of x, and
# comes from exchanging each row k in turn with row `swaps[k]`.
LU = CustomOp(
    name="Lu",
    inputs={"x": _MATRICES},
    outputs={"factors": _MATRICES, "swaps": "int32[matrices, rows]", "permutation": "int32[matrices, rows]"},
    body=_lu,
    row_axis="matrices",
)

QR = CustomOp(
    name="Qr",
    inputs={"x": _MATRICES},
    outputs={"q": "float64[matrices, rows, inner]", "r": "float64[matrices, inner, columns]"},
    attributes={"full": False},
    body=_qr,
    row_axis="matrices",
)

# The singular values, falling, and the left vectors. It suits matrices with no more rows than columns.
SVD = CustomOp(
    name="Svd",
    inputs={"x": _MATRICES},
    outputs={"values": "float64[matrices, rows]", "vectors": "float64[matrices, rows, rows]"},
    body=_svd,
    row_axis="matrices",
)
