"""Diagonals and triangles of matrices."""

from graphferry.exporter.composites.math import complex_linear
from graphferry.exporter.composites.math.complex_linear import partwise_in
from graphferry.exporter.composites.tensor import diagonals, indexing, movement
from graphferry.exporter.lowering import Complex, Emitter, Value, partwise
from graphferry.exporter.paddle.dialects import legacy, pir, release


@pir.rule("tril")
@legacy.rule("tril_triu", "X -> Out")
@partwise
def triangle(op: Emitter, x: Value, *, diagonal: int = 0, lower: bool = True) -> Value:
    return op.Trilu(x, diagonal, upper=not lower)


@pir.rule("triu")
@partwise
def upper_triangle(op: Emitter, x: Value, *, diagonal: int = 0) -> Value:
    return op.Trilu(x, diagonal)


@pir.rule("diagonal")
@legacy.rule("diagonal", "Input -> Out")
@partwise
def diagonal(op: Emitter, x: Value, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    return diagonals.Band(offset, offset).read(op, movement.to_the_end(op, x, axis1, axis2))


@pir.rule("trace")
@legacy.rule("trace", "Input -> Out")
@partwise
def trace(op: Emitter, x: Value, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    if release(op) < (3, 1):  # The offset was along the later axis, whichever came first.
        axis1, axis2 = sorted([x.axis(axis1), x.axis(axis2)])
    return op.ReduceSum(diagonal(op, x, offset=offset, axis1=axis1, axis2=axis2), [x.rank - 2], keepdims=0)


@pir.rule("diag")
@legacy.rule("diag_v2", "X -> Out")
def diag(op: Emitter, x: Value | Complex, *, offset: int = 0, padding_value: float = 0.0) -> Value | Complex:
    return _diag(op, x, op.cast(op.constant(padding_value), complex_linear.real_part(x).dtype), offset)


@legacy.rule("diag", "Diagonal -> Out")
def old_diag(op: Emitter, x: Value) -> Value:
    return diagonals.embed(op, op.Reshape(x, [-1]), 0, indexing.zero(op, x.dtype))


@partwise_in("x", "padding")
def _diag(op: Emitter, x: Value, padding: Value, offset: int) -> Value:
    if x.rank == 2:
        return diagonal(op, x, offset=offset)
    return diagonals.embed(op, op.Reshape(x, [-1]), offset, padding)


@pir.rule("diag_embed")
@legacy.rule("diag_embed", "Input -> Out")
@partwise
def diag_embed(op: Emitter, x: Value, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Value:
    return movement.from_the_end(op, diagonals.embed(op, x, offset, indexing.zero(op, x.dtype)), dim1, dim2)


@pir.rule("fill_diagonal_tensor")
@legacy.rule("fill_diagonal_tensor", "X, Y -> Out")
@partwise_in("x", "values")
def set_diagonal(
    op: Emitter, x: Value, values: Value, *, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Value:
    y = diagonals.Band(offset, offset).write(op, movement.to_the_end(op, x, dim1, dim2), values)
    return movement.from_the_end(op, y, dim1, dim2)


@pir.rule("fill_diagonal")
@legacy.rule("fill_diagonal", "X -> Out")
def fill_diagonal(op: Emitter, x: Value, *, value: float = 0.0, offset: int = 0, wrap: bool = False) -> Value:
    """Paddle strides through the flat tensor: to its end with `wrap`, else through its first square."""
    stride, columns = op.constant(1), op.size(x, 1)
    for axis in range(1, x.rank):
        stride = stride * op.size(x, axis) + 1
    steps = op.Range(0, op.Size(x) if wrap else op.Min(op.Size(x), columns * columns), stride)
    column = op.Mod(steps, op.Max(columns, 1)) + offset
    positions = op.Compress(steps + offset, (column >= 0) & (column < columns))
    values = op.Expand(op.cast(op.constant(value), x.dtype), op.Shape(positions))
    return movement.reshaped(op, op.ScatterElements(op.Reshape(x, [-1]), positions, values), op.Shape(x))
