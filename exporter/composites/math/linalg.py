"""Linear algebra on tensors whose last two axes are matrices. Decompositions work in float64."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from graphferry.exporter.composites.tensor.diagonals import Band
from graphferry.exporter.composites.tensor.layout import swap_last_axes
from graphferry.exporter.lowering import Complex, Emitter, Value
from graphferry.ir.onnx.emit.control_flow import branch


def _on_matrices(op: Emitter, name: str, *operands: Value, **attributes: bool) -> list[Value]:
    """Apply a custom op that takes one batch axis."""
    batch = op.Shape(operands[0], end=-2)
    flat = (op.reshape(x, op.ReduceProd(batch), op.Shape(x, start=-2)) for x in operands)
    return [op.reshape(y, batch, op.Shape(y, start=1)) for y in op.custom(name, *flat, **attributes)]


def _in_own_precision(op: Emitter, name: str, *operands: Value, **attributes: bool) -> Value:
    dtype = operands[0].dtype
    wide = (op.cast(x, "float64" if dtype == "float64" else "float32") for x in operands)
    return op.cast(_on_matrices(op, name, *wide, **attributes)[0], dtype)


def _wide(op: Emitter, x: Value) -> Value:
    return op.cast(x, "float64")


def _shorter_side(op: Emitter, x: Value) -> Value:
    return op.Min(op.size(x, -2), op.size(x, -1))


def unit_diagonal(op: Emitter, x: Value) -> Value:
    """Return an identity matrix with the dtype and the last two sizes of `x`."""
    rows, columns = (op.Range(0, op.size(x, axis), 1) for axis in (-2, -1))
    return op.cast(op.Equal(op.Unsqueeze(rows, [1]), columns), x.dtype)


def broadcast_batches(op: Emitter, *matrices: Value) -> list[Value]:
    shapes = [op.ints(op.Shape(x, end=-2), 1, 1) for x in matrices]
    broadcast = list(matrices)
    for source, shape in enumerate(shapes):
        broadcast = [x if i == source else op.Expand(x, shape) for i, x in enumerate(broadcast)]
    return broadcast


def inverse(op: Emitter, x: Value) -> Value:
    return _in_own_precision(op, "Inverse", x)


def cholesky(op: Emitter, x: Value, *, upper: bool = False) -> Value:
    return _in_own_precision(op, "Cholesky", x, upper=upper)


def triangular_solve(
    op: Emitter, a: Value, b: Value, *, upper: bool, transpose: bool = False, unitriangular: bool = False
) -> Value:
    a, b = broadcast_batches(op, swap_last_axes(op, a) if transpose else a, b)
    return _in_own_precision(
        op, "TriangularSolve", a, b, upper=upper != transpose, unitriangular=unitriangular
    )


def solve(op: Emitter, a: Value, b: Value) -> Value:
    """Multiplying by an inverse loses digits, so it is done in float64."""
    return op.cast(inverse(op, _wide(op, a)) @ _wide(op, b), b.dtype)


def complex_inverse(op: Emitter, z: Complex) -> Complex:
    """A + iB multiplies as the real matrix [[A, -B], [B, A]] does."""
    a, b = _wide(op, z.real), _wide(op, z.imaginary)
    blocks = op.Concat(op.Concat(a, -b, axis=-1), op.Concat(b, a, axis=-1), axis=-2)
    left = op.Slice(inverse(op, blocks), [0], op.Shape(a, start=-1), [-1])
    halves = op.several("Split", 2, op.cast(left, z.real.dtype), axis=-2, num_outputs=2)
    return Complex(*halves)


class Lu(NamedTuple):
    factors: Value  # L below the diagonal, and U from there on
    swaps: Value  # the row that each pivot's row was exchanged with
    permutation: Value  # the row of the input that each row of LU is


def lu(op: Emitter, x: Value) -> Lu:
    """The factors stay in float64."""
    factors, swaps, permutation = _on_matrices(op, "Lu", _wide(op, x))
    return Lu(factors, op.Slice(swaps, [0], op.ints(_shorter_side(op, x)), [-1]), permutation)


def solve_factored(op: Emitter, factors: Value, b: Value, *, transpose: bool = False) -> Value:
    """Solve LU x = b, or the same with the transpose of LU."""
    for upper in (transpose, not transpose):
        b = triangular_solve(op, factors, b, upper=upper, transpose=transpose, unitriangular=not upper)
    return b


def solve_banded(op: Emitter, a: Value, b: Value) -> Value:
    """Elimination skips zeros, so with a few diagonals it takes quadratic time."""
    factors, _, permutation = lu(op, a)
    rows = op.Expand(op.Unsqueeze(permutation, [-1]), op.Shape(b))
    return op.cast(solve_factored(op, factors, op.GatherElements(_wide(op, b), rows, axis=-2)), b.dtype)


def _signed_pivots(op: Emitter, x: Value) -> Value:
    """Return numbers whose product is the determinant."""
    factors, swaps, _ = lu(op, x)
    stayed, pivots = (
        op.Equal(op.cast(swaps, "int64"), op.Range(0, op.size(x, -1), 1)),
        Band().read(op, factors),
    )
    return op.Where(stayed, pivots, -pivots)


def determinant(op: Emitter, x: Value) -> Value:
    return op.cast(op.ReduceProd(_signed_pivots(op, x), [x.rank - 2], keepdims=0), x.dtype)


def log_determinant(op: Emitter, x: Value) -> tuple[Value, Value]:
    """Return the determinant's sign, and the logarithm of its size."""
    pivots, last = _signed_pivots(op, x), [x.rank - 2]
    sign = op.ReduceProd(op.Sign(pivots), last, keepdims=0)
    logarithm = op.ReduceSum(op.Log(op.Abs(pivots)), last, keepdims=0)
    return op.cast(sign, x.dtype), op.cast(logarithm, x.dtype)


def qr(op: Emitter, x: Value, *, full: bool) -> tuple[Value, Value]:
    q, r = _on_matrices(op, "Qr", _wide(op, x), full=full)
    batch, inner = op.Shape(x, end=-2), op.size(x, -2) if full else _shorter_side(op, x)
    q, r = op.reshape(q, batch, op.size(x, -2), inner), op.reshape(r, batch, inner, op.size(x, -1))
    return op.cast(q, x.dtype), op.cast(r, x.dtype)


def _by_shorter_side(op: Emitter, x: Value, compute: Callable[[Value], list[Value]]) -> Sequence[Value]:
    """Give `compute` matrices that are not tall. It returns singular values, and then any vectors."""

    def of_transpose() -> list[Value]:
        values, *vectors = compute(swap_last_axes(op, _wide(op, x)))
        return [values, *reversed(vectors)]

    is_tall = op.size(x, -2) > op.size(x, -1)
    results = branch(op, is_tall, of_transpose, lambda: compute(_wide(op, x)))
    return [op.cast(y, x.dtype) for y in results]


def singular_values(op: Emitter, x: Value) -> Value:
    return _by_shorter_side(op, x, lambda m: _on_matrices(op, "Svd", m)[:1])[0]


def svd(op: Emitter, x: Value, *, full: bool) -> Sequence[Value]:
    """Return s, U and V, such that x = U diag(s) V'."""

    def decompose(m: Value) -> list[Value]:
        values, left = _on_matrices(op, "Svd", m)
        # M'U is V diag(s). QR finds V even where s is 0, and leaves only s, with signs, in R.
        right, r = qr(op, swap_last_axes(op, m) @ left, full=full)
        is_flipped = op.ReduceSum(op.Trilu(r, upper=0), [m.rank - 1], keepdims=0) < 0
        return [values, left, op.Where(op.Unsqueeze(is_flipped, [-2]), -right, right)]

    return _by_shorter_side(op, x, decompose)


def symmetric_from(op: Emitter, x: Value, *, upper: bool) -> Value:
    """Mirror one triangle."""
    beyond_diagonal = op.Trilu(x, 1 if upper else -1, upper=int(upper))
    return op.Trilu(x, upper=int(upper)) + swap_last_axes(op, beyond_diagonal)


def symmetric_eigen(op: Emitter, x: Value, *, upper: bool = False) -> tuple[Value, Value]:
    """Return the eigenvalues, rising, and the vectors.

    No eigenvalue of A exceeds its norm c, so those of cI - A are also its singular values.
    """
    a = symmetric_from(op, _wide(op, x), upper=upper)
    norm = op.Sqrt(op.ReduceSum(a * a, [x.rank - 2, x.rank - 1]))
    values, vectors = _on_matrices(op, "Svd", norm * unit_diagonal(op, a) - a)
    return op.cast(op.Squeeze(norm, [-1]) - values, x.dtype), op.cast(vectors, x.dtype)


class LeastSquares(NamedTuple):
    solution: Value
    rank: Value  # int64
    singular_values: Value


def least_squares(
    op: Emitter, a: Value, b: Value, *, cutoff: Value | float, ridge: Value | float = 0
) -> LeastSquares:
    """Find the shortest solution. Singular values up to `cutoff` times the greatest count as 0."""
    values, left, right = svd(op, _wide(op, a), full=False)
    counts = values > op.Slice(values, [0], [1], [-1]) * cutoff
    gains = op.Unsqueeze(op.Where(counts, 1 / (values + ridge / values), 0), [-1])
    solution = right @ (gains * (swap_last_axes(op, left) @ _wide(op, b)))
    rank = op.ReduceSum(op.cast(counts, "int64"), [a.rank - 2], keepdims=0)
    return LeastSquares(op.cast(solution, b.dtype), rank, op.cast(values, a.dtype))
