"""Complex numbers, from and to real ones."""

from graphferry.exporter.composites.math import complex_maths, elementary
from graphferry.exporter.lowering import Complex, Emitter, Value
from graphferry.exporter.tensorflow.dialect import tf


@tf.rule("Complex", ignores="Tout")
def from_parts(op: Emitter, real: Value, imaginary: Value) -> Complex:
    return Complex(op.Expand(real, op.Shape(imaginary)), op.Expand(imaginary, op.Shape(real)))


@tf.rule("Real", ignores="Tout")
def real(op: Emitter, z: Complex) -> Value:
    return z.real


@tf.rule("Imag", ignores="Tout")
def imaginary(op: Emitter, z: Complex) -> Value:
    return z.imaginary


@tf.rule("Conj")
def conjugate(op: Emitter, z: Complex) -> Complex:
    return z.conjugate()


@tf.rule("ComplexAbs", ignores="Tout")
def size(op: Emitter, z: Complex) -> Value:
    return complex_maths.size(op, z)


@tf.rule("Angle", ignores="Tout")
def angle(op: Emitter, z: Complex) -> Value:
    return elementary.atan2(op, z.imaginary, z.real)
