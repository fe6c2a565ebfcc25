"""Register operators of one or two tensors that have no attributes."""

import functools
from collections.abc import Callable

from graphferry.exporter.composites.math import complex_maths
from graphferry.exporter.lowering import Complex, Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.dialect import tf


def unary(op_types: str, compute: Callable[[Emitter, Value], Value]) -> None:
    """Register a function of one tensor. It takes complex ones if its first name has a complex form."""
    on_complex = complex_maths.FUNCTIONS.get(op_types.split()[0].lower())

    @tf.rule(op_types)
    def rule(op: Emitter, x: Value | Complex) -> Value | Complex:
        if isinstance(x, Value):
            return compute(op, x)
        if on_complex is None:
            raise Unsupported("takes a complex tensor, which its rule does not handle")
        return on_complex(op, x)


def same_as(op_types: str) -> None:
    """Register operators that ONNX has under the same names."""
    for op_type in op_types.split():
        unary(op_type, functools.partial(_apply, op_type))


def _apply(op_type: str, op: Emitter, x: Value) -> Value:
    return op.several(op_type, 1, x)[0]


Binary = Callable[[Emitter, Value, Value], Value]


ComplexBinary = Callable[[Emitter, Complex, Complex], Complex]


def binary(op_types: str, compute: Binary, on_complex: ComplexBinary | None = None) -> None:
    """Register an operator of two operands, which broadcast."""

    @tf.rule(op_types)
    def rule(op: Emitter, x: Value | Complex, y: Value | Complex) -> Value | Complex:
        if isinstance(x, Value) and isinstance(y, Value):
            return compute(op, x, y)
        if on_complex is None:
            raise Unsupported("takes a complex tensor, which its rule does not handle")
        return on_complex(op, Complex.of(x), Complex.of(y))
