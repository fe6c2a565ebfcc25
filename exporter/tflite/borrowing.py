"""Builtins that are TensorFlow's operators under another name."""

from typing import Any

from graphferry.exporter.lowering import Complex, Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.definitions import definition
from graphferry.exporter.tensorflow.raw_ops import raw_op
from graphferry.exporter.tflite.dialect import tflite


def tf_op(op: Emitter, op_type: str, /, *operands: Any, **attributes: Any) -> Value:
    """`raw_op` for an operator with one result. As with `partwise`, a complex one passes for a `Value`."""
    result: Value = raw_op(op, op_type, *operands, **attributes)
    return result


def as_in_tensorflow(**op_types: str) -> None:
    """Each builtin has no options, and the operands and the one result of the operator that it names."""
    for builtin, op_type in op_types.items():
        _borrow(builtin, op_type)


def _borrow(builtin: str, op_type: str) -> None:
    @tflite.rule(builtin)
    def rule(op: Emitter, *operands: Value | Complex) -> Value | Complex:
        known = definition(op_type)
        if known and len(operands) != len(known.inputs):
            raise Unsupported(f"takes {len(known.inputs)} inputs, not {len(operands)}")
        return tf_op(op, op_type, *operands)
