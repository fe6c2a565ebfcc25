"""Inverses, determinants, decompositions and systems of equations."""

import numpy as np

from graphferry.exporter.composites.math import linalg
from graphferry.exporter.composites.tensor.checks import checked
from graphferry.exporter.composites.tensor.diagonals import Band
from graphferry.exporter.composites.tensor.layout import swap_last_axes
from graphferry.exporter.lowering import Complex, Emitter, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir, release
from graphferry.ir.onnx.emit.control_flow import branch, repeat


@pir.rule("inverse")
@legacy.rule("inverse", "Input -> Output")
def inverse(op: Emitter, x: Value | Complex) -> Value | Complex:
    return linalg.complex_inverse(op, x) if isinstance(x, Complex) else linalg.inverse(op, x)


@pir.rule("cholesky")
@legacy.rule("cholesky", "X -> Out")
def cholesky(op: Emitter, x: Value, *, upper: bool = False) -> Value:
    return linalg.cholesky(op, x, upper=upper)


@pir.rule("triangular_solve")
@legacy.rule("triangular_solve", "X, Y -> Out")
def triangular_solve(
    op: Emitter,
    a: Value,
    b: Value,
    *,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
) -> Value:
    return linalg.triangular_solve(op, a, b, upper=upper, transpose=transpose, unitriangular=unitriangular)


@pir.rule("cholesky_solve")
@legacy.rule("cholesky_solve", "X, Y -> Out")
def cholesky_solve(op: Emitter, b: Value, factor: Value, *, upper: bool = False) -> Value:
    halfway = linalg.triangular_solve(op, factor, b, upper=upper, transpose=upper)
    return linalg.triangular_solve(op, factor, halfway, upper=upper, transpose=not upper)


@pir.rule("solve")
@legacy.rule("solve", "X, Y -> Out")
def solve(op: Emitter, a: Value, b: Value) -> Value:
    differ = (
        isinstance(m, int) and isinstance(n, int) and m != n for m, n in zip(a.shape, b.shape, strict=False)
    )
    if b.rank == a.rank - 1 and not any(differ):  # Paddle then takes `b` for a vector for each matrix.
        sizes = op.Shape(a, end=-1)
        # With other sizes, `b` is one matrix for all, and the result has another rank.
        reason = "solve's right side is not a vector for each matrix, so export with --shape"
        sizes = checked(op, sizes, op.Equal(sizes, op.Shape(b)), reason)
        return op.Squeeze(linalg.solve(op, a, op.reshape(b, sizes, 1)), [-1])
    return linalg.solve(op, a, b)


@pir.rule("matrix_power")
@legacy.rule("matrix_power", "X -> Out")
def matrix_power(op: Emitter, x: Value, *, n: int) -> Value:
    if n == 0:
        return op.Expand(linalg.unit_diagonal(op, x), op.Shape(x))
    power = base = linalg.inverse(op, x) if n < 0 else x
    for digit in f"{abs(n):b}"[1:]:
        power = power @ power @ base if digit == "1" else power @ power
    return power


@pir.rule("det")
@legacy.rule("determinant", "Input -> Out")
def det(op: Emitter, x: Value) -> Value:
    return linalg.determinant(op, x)


@pir.rule("slogdet_v2")
def sign_and_log_det(op: Emitter, x: Value) -> tuple[Value, Value]:
    """Paddle's CPU kernel takes the logarithm last, so a determinant can overflow or vanish before it."""
    determinant = linalg.determinant(op, x)
    return op.Sign(determinant), op.Log(op.Abs(determinant))


@pir.rule("slogdet")
@legacy.rule("slogdeterminant", "Input -> Out")
def slogdet(op: Emitter, x: Value) -> Value:
    return op.Concat(*(op.Unsqueeze(part, [0]) for part in sign_and_log_det(op, x)), axis=0)


@pir.rule("lu")
@legacy.rule("lu", "X -> Out, Pivots, Infos", pivot="pivots")
def lu(op: Emitter, x: Value, *, pivot: bool = True) -> tuple[Value, Value, Value]:
    """As in LAPACK, rows count from 1, and the last result is the first row whose pivot is 0."""
    if not pivot:
        raise Unsupported("has pivot=False", "Save the model with pivot=True")
    factors, swaps, _ = linalg.lu(op, x)
    is_zero = op.cast(op.Equal(Band().read(op, factors), 0), "int32")
    first_zero = op.ArgMax(op.Pad(is_zero, [1, 0], None, [-1]), axis=-1, keepdims=0)
    first_zero = op.ints(first_zero) if x.rank == 2 and release(op) < (3, 0) else first_zero
    return op.cast(factors, x.dtype), swaps + 1, op.cast(first_zero, "int32")


def _permutation_matrix(op: Emitter, factors: Value, pivots: Value) -> Value:
    """Return the P of A = PLU, by following each row of A through the exchanges."""
    rows = op.Range(0, op.size(factors, -2), 1)

    def exchange(k: Value, places: Value) -> list[Value]:
        other = op.cast(op.Gather(pivots, op.ints(k), axis=-1), "int64") - 1
        return [op.Where(op.Equal(places, k), other, op.Where(op.Equal(places, other), k, places))]

    (places,) = repeat(op, op.size(pivots, -1), [op.Expand(rows, op.Shape(factors, end=-1))], exchange)
    return op.cast(op.Equal(op.Unsqueeze(places, [-1]), rows), factors.dtype)


@pir.rule("lu_unpack", ignores="unpack_ludata unpack_pivots")
@legacy.rule("lu_unpack", "X, Pivots -> Pmat, L, U", ignores="unpack_ludata unpack_pivots")
def lu_unpack(op: Emitter, factors: Value, pivots: Value) -> tuple[Value, Value, Value]:
    inner = op.ints(op.Min(op.size(factors, -2), op.size(factors, -1)))
    lower = op.Trilu(factors, -1, upper=0) + linalg.unit_diagonal(op, factors)
    return (
        _permutation_matrix(op, factors, pivots),
        op.Slice(lower, [0], inner, [-1]),
        op.Slice(op.Trilu(factors), [0], inner, [-2]),
    )


@pir.rule("lu_solve")
def lu_solve(op: Emitter, b: Value, factors: Value, pivots: Value, *, trans: str = "N") -> Value:
    p = _permutation_matrix(op, factors, pivots)
    if trans == "N":
        return linalg.solve_factored(op, factors, swap_last_axes(op, p) @ b)
    return p @ linalg.solve_factored(op, factors, b, transpose=True)


@pir.rule("qr")
@legacy.rule("qr", "X -> Q, R")
def qr(op: Emitter, x: Value, *, mode: str = "reduced") -> tuple[Value | None, Value]:
    q, r = linalg.qr(op, x, full=mode == "complete")
    return None if mode == "r" else q, r


@pir.rule("svd")
@legacy.rule("svd", "X -> U, S, VH")
def svd(op: Emitter, x: Value, *, full_matrices: bool = False) -> tuple[Value, Value, Value]:
    values, left, right = linalg.svd(op, x, full=full_matrices)
    return left, values, swap_last_axes(op, right)


@pir.rule("svdvals")
def svdvals(op: Emitter, x: Value) -> Value:
    """Paddle makes one axis of all the batch's."""
    values = linalg.singular_values(op, x)
    return op.Flatten(values, axis=x.rank - 2) if x.rank > 3 else values


@pir.rule("eigh", triangle="UPLO")
@pir.rule("eigvalsh", ignores="is_test", triangle="uplo")
@legacy.rule("eigh eigvalsh", "X -> Eigenvalues, Eigenvectors", triangle="UPLO")
def eigh(op: Emitter, x: Value, *, triangle: str = "L") -> tuple[Value, Value]:
    return linalg.symmetric_eigen(op, x, upper=triangle == "U")


def _rank(op: Emitter, x: Value, absolute: Value, relative: Value | float, hermitian: bool) -> Value:
    """Count the singular values that exceed both tolerances."""
    values = linalg.singular_values(op, linalg.symmetric_from(op, x, upper=False) if hermitian else x)
    greatest = op.ReduceMax(values, [x.rank - 2], keepdims=0)
    exceeds = values > op.Unsqueeze(op.Max(op.cast(absolute, x.dtype), greatest * relative), [-1])
    dtype = "int64" if release(op) >= (3, 1) else "int32"
    return op.ReduceSum(op.cast(exceeds, dtype), [exceeds.rank - 1], keepdims=0)


def _rounding(op: Emitter, x: Value) -> Value:
    return op.cast(op.Max(op.size(x, -2), op.size(x, -1)), x.dtype) * float(np.finfo(x.dtype).eps)


@pir.rule("matrix_rank_tol")
@legacy.rule("matrix_rank", "X, TolTensor|tol -> Out")
def matrix_rank_tol(
    op: Emitter, x: Value, tolerance: Value, *, use_default_tol: bool = True, hermitian: bool = False
) -> Value:
    return _rank(op, x, tolerance, _rounding(op, x) if use_default_tol else 0, hermitian)


@pir.rule("matrix_rank")
def matrix_rank(
    op: Emitter, x: Value, *, tol: float = 0.0, use_default_tol: bool = True, hermitian: bool = False
) -> Value:
    tolerance = op.constant(0 if use_default_tol else tol, x.dtype)
    return matrix_rank_tol(op, x, tolerance, use_default_tol=use_default_tol, hermitian=hermitian)


@pir.rule("matrix_rank_atol_rtol")
def matrix_rank_atol_rtol(
    op: Emitter, x: Value, atol: Value, rtol: Value | None = None, *, hermitian: bool = False
) -> Value:
    relative = op.Where(op.Equal(atol, 0), _rounding(op, x), 0) if rtol is None else rtol
    return _rank(op, x, atol, relative, hermitian)


@pir.rule("lstsq")
@legacy.rule("lstsq", "X, Y, rcond -> Solution, Residuals, Rank, SingularValues")
def lstsq(op: Emitter, a: Value, b: Value, rcond: Value, *, driver: str = "gels") -> tuple[Value, ...]:
    cutoff = op.scalar(rcond, "float64")
    if driver in ("gelsd", "gelss"):
        cutoff = op.Where(cutoff > 0, cutoff, float(np.finfo(a.dtype).eps) / 2)
    solution, rank, values = linalg.least_squares(op, a, b, cutoff=0 if driver == "gels" else op.Relu(cutoff))

    rows, columns, misses = op.size(a, -2), op.size(a, -1), a @ solution - b
    has_residuals = rows > columns
    if release(op) >= (3, 1) and driver != "gels":
        is_full_rank = op.Equal(op.Size(op.NonZero(op.Reshape(rank < columns, [-1]))), 0)
        has_residuals = op.constant(False) if driver == "gelsy" else has_residuals & is_full_rank
    (residuals,) = branch(
        op,
        has_residuals,
        lambda: [op.ReduceSum(misses * misses, [misses.rank - 2], keepdims=0)],
        lambda: [op.constant([], a.dtype)],
    )
    if set(a.shape[:-2]) == {1}:  # Paddle drops a batch of one. We can only if its size is fixed.
        solution = op.Squeeze(solution, list(range(a.rank - 2)))
    return solution, residuals, op.cast(rank, "int32"), values
