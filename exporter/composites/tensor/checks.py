"""Failing a run, for input that the framework would refuse. ONNX has no assertion."""

from __future__ import annotations

from dataclasses import replace

from graphferry.ir.onnx.emit.emitter import Emitter
from graphferry.ir.onnx.emit.value import Value


def checked(op: Emitter, x: Value, holds: Value, otherwise: str) -> Value:
    """Return `x`, or fail the run unless `holds` is true throughout. It copies `x`, so pass a small one.

    onnxruntime's error names the node that failed, so that node's name is the message.
    """
    if holds.constant is not None and holds.constant.all():
        return x
    faults = op.ReduceSum(op.cast(op.Reshape(~holds, [-1]), "int32"), keepdims=0)
    with op.graph.naming(otherwise):
        return replace(op.Gather(op.Unsqueeze(x, [0]), faults), type=x.type.without_value())
