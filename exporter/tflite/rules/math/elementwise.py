"""Arithmetic, comparisons and logic, element by element."""

from graphferry.exporter.composites.math import elementary
from graphferry.exporter.lowering import Complex, Emitter, Value
from graphferry.exporter.tflite.borrowing import as_in_tensorflow, tf_op
from graphferry.exporter.tflite.dialect import tflite
from graphferry.ir.types import is_float

as_in_tensorflow(
    ABS="Abs",
    CEIL="Ceil",
    COMPLEX_ABS="ComplexAbs",
    COS="Cos",
    EXP="Exp",
    FLOOR="Floor",
    IMAG="Imag",
    LOG="Log",
    LOGICAL_NOT="LogicalNot",
    NEG="Neg",
    REAL="Real",
    ROUND="Round",
    RSQRT="Rsqrt",
    SIGN="Sign",
    SIN="Sin",
    SQRT="Sqrt",
    SQUARE="Square",
)
as_in_tensorflow(
    ADD="AddV2",
    ATAN2="Atan2",
    BITWISE_XOR="BitwiseXor",
    DIV="Div",
    EQUAL="Equal",
    FLOOR_MOD="FloorMod",
    GREATER="Greater",
    GREATER_EQUAL="GreaterEqual",
    LESS="Less",
    LESS_EQUAL="LessEqual",
    LOGICAL_AND="LogicalAnd",
    LOGICAL_OR="LogicalOr",
    MAXIMUM="Maximum",
    MINIMUM="Minimum",
    MUL="Mul",
    NOT_EQUAL="NotEqual",
    POW="Pow",
    RIGHT_SHIFT="RightShift",
    SQUARED_DIFFERENCE="SquaredDifference",
    SUB="Sub",
)
as_in_tensorflow(SELECT="Select", SELECT_V2="SelectV2")
as_in_tensorflow(
    STABLEHLO_ADD="AddV2",
    STABLEHLO_MAXIMUM="Maximum",
    STABLEHLO_MINIMUM="Minimum",
    STABLEHLO_MULTIPLY="Mul",
    STABLEHLO_SHIFT_LEFT="LeftShift",
)


@tflite.rule("STABLEHLO_AND")
def bitwise_and(op: Emitter, x: Value, y: Value) -> Value:
    return x & y if x.dtype == "bool" else op.BitwiseAnd(x, y)


@tflite.rule("ADD_N")
def add_n(op: Emitter, *terms: Value | Complex) -> Value | Complex:
    return tf_op(op, "AddN", list(terms))


@tflite.rule("FLOOR_DIV")
def floor_divide(op: Emitter, x: Value, y: Value) -> Value:
    """Unlike TensorFlow, it divides in float64: 1 // 0.1 is 9."""
    if not is_float(x.dtype):
        return elementary.floor_quotient(op, x, y)
    return op.cast(op.Floor(op.cast(x, "float64") / op.cast(y, "float64")), x.dtype)


@tflite.rule("BUCKETIZE")
def bucketize(op: Emitter, x: Value, *, boundaries: list[float]) -> Value:
    return tf_op(op, "Bucketize", x, boundaries=boundaries)
