"""Products of vectors and matrices."""

import functools

from graphferry.exporter.composites.math import complex_linear, einsum, products
from graphferry.exporter.composites.tensor import layout, movement
from graphferry.exporter.lowering import Complex, Emitter, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir

_NO_AXIS = 9
# The scales of oneDNN's int8 kernels, which float operands do not use.
_INT8_SCALES = "scale_x scale_y scale_out"


@pir.rule("matmul bmm mv")
@legacy.rule("matmul_v2 bmm", "X, Y -> Out", transpose_x="trans_x", transpose_y="trans_y")
@legacy.rule("mv", "X, Vec -> Out")
def matmul(
    op: Emitter,
    x: Value | Complex,
    y: Value | Complex,
    *,
    transpose_x: bool = False,
    transpose_y: bool = False,
) -> Value | Complex:
    return products.matmul(op, x, y, transpose_x, transpose_y)


@legacy.rule("matmul", "X, Y -> Out", transpose_x="transpose_X", transpose_y="transpose_Y")
def scaled_matmul(
    op: Emitter,
    x: Value,
    y: Value,
    *,
    transpose_x: bool = False,
    transpose_y: bool = False,
    alpha: float = 1.0,
) -> Value | Complex:
    return complex_linear.linear(
        lambda z: _scaled(z, alpha), products.matmul(op, x, y, transpose_x, transpose_y)
    )


def _scaled(x: Value, factor: float) -> Value:
    return x if factor == 1 else x * factor


@legacy.rule("mul", "X, Y -> Out", ignores=_INT8_SCALES)
def flat_matmul(
    op: Emitter, x: Value, y: Value, *, x_num_col_dims: int = 1, y_num_col_dims: int = 1
) -> Value:
    if x.dtype.itemsize == 1:
        raise Unsupported(
            "multiplies 8-bit integers", "Export the model as it was before oneDNN quantized it"
        )
    matrix = y if y.rank == 2 else op.Flatten(y, axis=y_num_col_dims)
    shape = op.ints(op.Shape(x, end=x_num_col_dims), op.Shape(y, start=y_num_col_dims))
    return movement.reshaped(op, layout.merge_axes(op, x, x_num_col_dims, x.rank) @ matrix, shape)


@pir.rule("addmm baddbmm")
@legacy.rule("addmm", "Input, X, Y -> Out", alpha="Alpha", beta="Beta")
def addmm(op: Emitter, addend: Value, x: Value, y: Value, *, beta: float = 1.0, alpha: float = 1.0) -> Value:
    product = _scaled(x @ y, alpha)
    return product + _scaled(addend, beta) if beta else product  # As in BLAS, a beta of 0 drops NaN too.


@pir.rule("dot")
@legacy.rule("dot", "X, Y -> Out")
def dot(op: Emitter, x: Value | Complex, y: Value | Complex) -> Value | Complex:
    return complex_linear.bilinear(
        lambda x, y: op.ReduceSum(x * y, [x.rank - 1], keepdims=0) if x.rank else x * y, x, y
    )


@pir.rule("multi_dot")
@legacy.rule("multi_dot", "X -> Out")
def multi_dot(op: Emitter, factors: list[Value]) -> Value:
    return functools.reduce(Value.__matmul__, factors)


@pir.rule("kron")
@legacy.rule("kron", "X, Y -> Out")
def kron(op: Emitter, x: Value | Complex, y: Value | Complex) -> Value | Complex:
    def times(x: Value, y: Value) -> Value:
        if 0 in (x.rank, y.rank):
            return x * y
        rank = max(x.rank, y.rank)
        x, y = (op.Unsqueeze(v, list(range(rank - v.rank))) if v.rank < rank else v for v in (x, y))
        blocks = op.Unsqueeze(x, list(range(1, 2 * rank, 2))) * op.Unsqueeze(y, list(range(0, 2 * rank, 2)))
        return movement.reshaped(op, blocks, op.Shape(x) * op.Shape(y))

    return complex_linear.bilinear(times, x, y)


@pir.rule("cross")
@legacy.rule("cross", "X, Y -> Out", axis="dim")
def cross(op: Emitter, x: Value | Complex, y: Value | Complex, *, axis: int = _NO_AXIS) -> Value | Complex:
    def along_the_first_three(x: Value, y: Value) -> Value:
        """Without an axis, Paddle takes the first of size 3, which an unknown size may turn out to be."""
        axes = [a for a, size in enumerate(x.shape) if size == 3 or not isinstance(size, int)]
        if not axes:
            raise Unsupported(f"takes {x.type}, which has no axis of size 3")
        *earlier, last = [a for a in axes if 3 not in x.shape[:a]]
        z = products.cross(op, x, y, last)
        for a in reversed(earlier):
            z = op.Where(op.Equal(op.size(x, a), 3), products.cross(op, x, y, a), z)
        return z

    if axis == _NO_AXIS:
        return complex_linear.bilinear(along_the_first_three, x, y)
    return complex_linear.bilinear(lambda x, y: products.cross(op, x, y, axis), x, y)


@pir.rule("bilinear")
@legacy.rule("bilinear_tensor_product", "X, Y, Weight, Bias -> Out")
def bilinear(op: Emitter, x: Value, y: Value, weight: Value, bias: Value | None = None) -> Value:
    halfway = einsum.einsum(op, "bi,oij->boj", [x, weight])
    product = complex_linear.real_part(einsum.einsum(op, "boj,bj->bo", [halfway, y]))
    return product if bias is None else product + bias


@pir.rule("einsum")
@legacy.rule("einsum", "Operands -> Out")
def einstein_sum(op: Emitter, operands: list[Value | Complex], *, equation: str) -> Value | Complex:
    return einsum.einsum(op, equation, operands)
