"""Failing a run, for input that the framework would refuse."""

from __future__ import annotations

from graphferry.ir.onnx.emit.control_flow import fail_unless_zero
from graphferry.ir.onnx.emit.emitter import Emitter
from graphferry.ir.onnx.emit.value import Value


def checked(op: Emitter, x: Value, holds: Value, otherwise: str) -> Value:
    """Return `x`, or fail the run unless `holds` is true throughout. It copies `x`, so pass a small one."""
    if holds.constant is not None and holds.constant.all():
        return x
    faults = op.ReduceSum(op.cast(op.Reshape(~holds, [-1]), "int32"), keepdims=0)
    return fail_unless_zero(op, faults, x, otherwise)
