"""Mathematical functions of one tensor, and casts."""

from graphferry.exporter.composites.math import bits, complex_maths, elementary
from graphferry.exporter.lowering import Complex, Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.elementwise import same_as, unary
from graphferry.ir.types import DType, is_float

same_as("Abs Ceil Erf Exp Floor Log Neg Sigmoid Sign Sqrt")
same_as("Acos Acosh Asin Asinh Atan Atanh Cos Cosh Sin Sinh Tan Tanh")
unary("Expm1", elementary.expm1)
unary("IsFinite", elementary.is_finite)
unary("IsInf", lambda op, x: op.IsInf(x))
unary("IsNan", lambda op, x: op.IsNaN(x))
unary("Log1p", elementary.log1p)
unary("Reciprocal Inv", lambda op, x: op.Reciprocal(x) if is_float(x.dtype) else 1 / x)
unary("Round Rint", lambda op, x: op.Round(x) if is_float(x.dtype) else x)
unary("Rsqrt", lambda op, x: op.Reciprocal(op.Sqrt(x)))
unary("Square", lambda op, x: x * x)


@tf.rule("Cast", dtype="DstT", truncate="Truncate")
def cast(op: Emitter, x: Value | Complex, *, dtype: DType, truncate: bool) -> Value | Complex:
    """`truncate` cuts off the digits that a narrower float lacks, but only a float32's for a bfloat16."""
    part = complex_maths.part_dtype(dtype) if dtype.kind == "c" else dtype

    def cut(y: Value) -> Value:
        return y if part == "bfloat16" and y.dtype != "float32" else bits.with_digits_of(op, y, part)

    if truncate:
        x = cut(x) if isinstance(x, Value) else x.map(cut)
    return complex_maths.cast(op, x, dtype)


@tf.rule("Bitcast", dtype="type")
def bitcast(op: Emitter, x: Value | Complex, *, dtype: DType) -> Value | Complex:
    """A complex number is laid out as its two parts."""
    if isinstance(x, Value) and dtype.kind != "c":
        return bits.reinterpret(op, x, dtype)
    if isinstance(x, Value) and x.dtype.itemsize * 2 >= dtype.itemsize:
        pairs = bits.reinterpret(op, x, complex_maths.part_dtype(dtype))
        return Complex(op.Gather(pairs, 0, axis=-1), op.Gather(pairs, 1, axis=-1))
    if isinstance(x, Complex) and dtype.kind != "c" and dtype.itemsize >= x.real.dtype.itemsize:
        pairs = op.Concat(op.Unsqueeze(x.real, [-1]), op.Unsqueeze(x.imaginary, [-1]), axis=-1)
        return bits.reinterpret(op, pairs, dtype)
    raise Unsupported(
        f"has type={dtype}, and one side is complex while the other is complex or narrower than a part",
        "Cast through the dtype of the parts",
    )
