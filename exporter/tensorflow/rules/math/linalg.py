"""Inverses, determinants, decompositions and systems of equations."""

import numpy as np

from graphferry.exporter.composites.math import linalg
from graphferry.exporter.composites.tensor.layout import merge_axes, swap_last_axes
from graphferry.exporter.lowering import Complex, Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.ir.onnx.emit.control_flow import Results, loop
from graphferry.ir.types import DType

# Each turn squares a root's error, or halves it if the matrix is singular.
_ROOT_TURNS, _ROOT_TOLERANCE = 60, 1e-7


@tf.rule("MatrixInverse BatchMatrixInverse")
def inverse(op: Emitter, x: Value | Complex, *, adjoint: bool) -> Value | Complex:
    if isinstance(x, Complex):
        return linalg.complex_inverse(
            op, x.conjugate().map(lambda m: swap_last_axes(op, m)) if adjoint else x
        )
    return linalg.inverse(op, swap_last_axes(op, x) if adjoint else x)


@tf.rule("MatrixSolve BatchMatrixSolve")
def solve(op: Emitter, a: Value | Complex, b: Value | Complex, *, adjoint: bool) -> Value | Complex:
    if isinstance(a, Value) and isinstance(b, Value):
        return linalg.solve(op, swap_last_axes(op, a) if adjoint else a, b)
    wide_a, wide_b = (Complex.of(z).map(lambda part: op.cast(part, "float64")) for z in (a, b))
    solution = Complex.of(inverse(op, wide_a, adjoint=adjoint)).product(wide_b, Value.__matmul__)
    return solution.map(lambda part: op.cast(part, Complex.of(b).real.dtype))


@tf.rule("MatrixTriangularSolve BatchMatrixTriangularSolve")
def triangular_solve(op: Emitter, a: Value, b: Value, *, lower: bool, adjoint: bool) -> Value:
    return linalg.triangular_solve(op, a, b, upper=not lower, transpose=adjoint)


@tf.rule("MatrixSolveLs BatchMatrixSolveLs")
def least_squares(op: Emitter, a: Value, b: Value, ridge: Value, *, fast: bool) -> Value:
    """Only the fast method takes the regularizer, and only the other copes with a low rank."""
    if fast:
        return linalg.least_squares(op, a, b, cutoff=0, ridge=ridge).solution
    cutoff = op.cast(op.Min(op.size(a, -2), op.size(a, -1)), "float64") * float(np.finfo(a.dtype).eps)
    return linalg.least_squares(op, a, b, cutoff=cutoff).solution


def _from_bands(op: Emitter, bands: Value, main: Value | int) -> Value:
    """Spread diagonals, the highest first, over square matrices. `main` says which is the main one.

    An element's place in its diagonal is its row.
    """
    count, order = op.size(bands, -2), op.size(bands, -1)
    columns = op.Range(0, order, 1)
    rows = op.Unsqueeze(columns, [1])
    band = rows - columns + main
    places = op.Where((band >= 0) & (band < count), band * order + rows, -1)
    flat = op.Pad(merge_axes(op, bands, bands.rank - 2, bands.rank), [0, 1], None, [-1])
    return op.Gather(flat, places, axis=-1)


@tf.rule("BandedTriangularSolve")
def banded_triangular_solve(op: Emitter, bands: Value, b: Value, *, lower: bool, adjoint: bool) -> Value:
    a = _from_bands(op, bands, 0 if lower else op.size(bands, -2) - 1)
    return triangular_solve(op, a, b, lower=lower, adjoint=adjoint)


@tf.rule("TridiagonalSolve", ignores="partial_pivoting")
def tridiagonal_solve(op: Emitter, diagonals: Value, b: Value, *, perturb_singular: bool) -> Value:
    if perturb_singular:
        raise Unsupported("has perturb_singular=True", "Save the model without it")
    return linalg.solve_banded(op, _from_bands(op, diagonals, 1), b)


@tf.rule("TridiagonalMatMul")
def tridiagonal_product(op: Emitter, above: Value, main: Value, below: Value, x: Value) -> Value:
    def rows(y: Value, start: int, stop: int) -> Value:
        return op.Slice(y, [start], [stop], [-2])

    above, main, below = (swap_last_axes(op, diagonal) for diagonal in (above, main, below))
    end = np.iinfo(np.int64).max
    from_next = op.Pad(rows(above, 0, -1) * rows(x, 1, end), [0, 1], None, [-2])
    from_previous = op.Pad(rows(below, 1, end) * rows(x, 0, -1), [1, 0], None, [-2])
    return main * x + from_next + from_previous


@tf.rule("Cholesky BatchCholesky")
def cholesky(op: Emitter, x: Value) -> Value:
    return linalg.cholesky(op, x)


@tf.rule("MatrixDeterminant BatchMatrixDeterminant")
def determinant(op: Emitter, x: Value) -> Value:
    return linalg.determinant(op, x)


@tf.rule("LogMatrixDeterminant")
def log_determinant(op: Emitter, x: Value) -> tuple[Value, Value]:
    return linalg.log_determinant(op, x)


@tf.rule("Lu")
def lu(op: Emitter, x: Value, *, output_idx_type: DType) -> tuple[Value, Value]:
    factors, _, permutation = linalg.lu(op, x)
    return op.cast(factors, x.dtype), op.cast(permutation, output_idx_type)


@tf.rule("Qr")
def qr(op: Emitter, x: Value, *, full_matrices: bool) -> tuple[Value, Value]:
    return linalg.qr(op, x, full=full_matrices)


@tf.rule("Svd BatchSvd")
def svd(op: Emitter, x: Value, *, compute_uv: bool, full_matrices: bool) -> tuple[Value, ...]:
    return tuple(linalg.svd(op, x, full=full_matrices)) if compute_uv else (linalg.singular_values(op, x),)


@tf.rule("SelfAdjointEigV2 BatchSelfAdjointEigV2")
def eigen(op: Emitter, x: Value, *, compute_v: bool) -> tuple[Value, Value | None]:
    values, vectors = linalg.symmetric_eigen(op, x)
    return values, vectors if compute_v else None


@tf.rule("SelfAdjointEig BatchSelfAdjointEig")
def eigen_stacked(op: Emitter, x: Value) -> Value:
    values, vectors = linalg.symmetric_eigen(op, x)
    return op.Concat(op.Unsqueeze(values, [-2]), vectors, axis=-2)


@tf.rule("MatrixSquareRoot")
def square_root(op: Emitter, x: Value) -> Value:
    """Newton's method in its incremental form, which is stable and copes with a singular matrix.

    With a negative eigenvalue it does not settle, and the result is NaN.
    """

    def norm(m: Value) -> Value:
        return op.Sqrt(op.ReduceSum(m * m, [x.rank - 2, x.rank - 1]))

    def refine(state: Results) -> Results:
        turn, root, step = state
        root += step
        is_moving = norm(step) > _ROOT_TOLERANCE
        step = op.Where(is_moving, step @ linalg.inverse(op, root) @ step / -2, 0)
        return [(turn < _ROOT_TURNS) & (op.Size(op.NonZero(is_moving)) > 0), turn + 1, root, step]

    wide = op.cast(x, "float64")
    identity = op.Expand(linalg.unit_diagonal(op, wide), op.Shape(x))
    _, root, step = loop(
        op, op.constant(True), [op.constant(1), identity, (wide / norm(wide) - identity) / 2], refine
    )
    return op.cast(op.Where(norm(step) > 0, np.nan, root * op.Sqrt(norm(wide))), x.dtype)
