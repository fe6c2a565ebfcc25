"""Inverses, factors and systems of equations."""

from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.paddle.dialects import legacy, pir


@pir.rule("inverse")
@legacy.rule("inverse", "Input -> Output")
def inverse(op: Emitter, x: Value) -> Value:
    return _on_matrices(op, "Inverse", x)


@pir.rule("cholesky")
@legacy.rule("cholesky", "X -> Out")
def cholesky(op: Emitter, x: Value, *, upper: bool = False) -> Value:
    return _on_matrices(op, "Cholesky", x, upper=upper)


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
    if transpose:
        a = op.Transpose(a, perm=[*range(a.rank - 2), a.rank - 1, a.rank - 2])
    a, b = (op.Expand(x, op.ints(op.Shape(other, end=-2), 1, 1)) for x, other in [(a, b), (b, a)])
    return _on_matrices(op, "TriangularSolve", a, b, upper=upper != transpose, unitriangular=unitriangular)


@pir.rule("cholesky_solve")
@legacy.rule("cholesky_solve", "X, Y -> Out")
def cholesky_solve(op: Emitter, b: Value, factor: Value, *, upper: bool = False) -> Value:
    halfway = triangular_solve(op, factor, b, upper=upper, transpose=upper)
    return triangular_solve(op, factor, halfway, upper=upper, transpose=not upper)


@pir.rule("solve")
@legacy.rule("solve", "X, Y -> Out")
def solve(op: Emitter, a: Value, b: Value) -> Value:
    """Multiplying by an inverse loses digits, so it is done in float64."""
    inverted, wide = inverse(op, op.cast(a, "float64")), op.cast(b, "float64")
    differ = (
        isinstance(m, int) and isinstance(n, int) and m != n for m, n in zip(a.shape, b.shape, strict=False)
    )
    if b.rank == a.rank - 1 and not any(differ):  # Paddle then takes `b` for a vector for each matrix.
        vectors = op.Reshape(wide, op.ints(op.Shape(a, end=-1), 1), allowzero=1)
        return op.cast(op.Squeeze(inverted @ vectors, [-1]), b.dtype)
    return op.cast(inverted @ wide, b.dtype)


def _on_matrices(op: Emitter, name: str, *operands: Value, **attributes: bool) -> Value:
    """Apply an op that takes one batch axis. The result is shaped as the last operand is."""
    count = op.ReduceProd(op.Shape(operands[-1], end=-2))
    batches = (op.Reshape(x, op.ints(count, op.Shape(x, start=-2)), allowzero=1) for x in operands)
    (result,) = op.custom(name, *batches, **attributes)
    return op.Reshape(result, op.Shape(operands[-1]), allowzero=1)
