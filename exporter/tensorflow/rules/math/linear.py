"""Products of vectors and matrices."""

from graphferry.exporter.composites.math import complex_linear, einsum, products
from graphferry.exporter.lowering import Complex, Emitter, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.ir.types import DType


@tf.rule("MatMul")
def matmul(
    op: Emitter, a: Value | Complex, b: Value | Complex, *, transpose_a: bool, transpose_b: bool
) -> Value | Complex:
    return products.matmul(op, a, b, transpose_a, transpose_b)


@tf.rule("SparseMatMul", ignores="a_is_sparse b_is_sparse")
def mixed_matmul(op: Emitter, a: Value, b: Value, *, transpose_a: bool, transpose_b: bool) -> Value | Complex:
    return products.matmul(op, op.cast(a, "float32"), op.cast(b, "float32"), transpose_a, transpose_b)


@tf.rule("BatchMatMul BatchMatMulV2 BatchMatMulV3", result="Tout")
def batch_matmul(
    op: Emitter,
    x: Value | Complex,
    y: Value | Complex,
    *,
    adj_x: bool,
    adj_y: bool,
    result: DType | None = None,
) -> Value | Complex:
    if result is not None and isinstance(x, Value) and isinstance(y, Value):
        x, y = op.cast(x, result), op.cast(y, result)
    x, y = complex_linear.conjugated(x) if adj_x else x, complex_linear.conjugated(y) if adj_y else y
    return products.matmul(op, x, y, adj_x, adj_y)


@tf.rule("Einsum")
def einstein_sum(op: Emitter, operands: list[Value | Complex], *, equation: str) -> Value | Complex:
    return einsum.einsum(op, equation, operands)


@tf.rule("Cross")
def cross(op: Emitter, a: Value, b: Value) -> Value:
    return products.cross(op, a, b, -1)
