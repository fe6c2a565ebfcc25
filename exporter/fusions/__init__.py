"""Patterns of operators that one operator computes faster. They match as nodes are emitted."""

from graphferry.exporter.fusions import deformable_attention
from graphferry.ir.onnx.emit.emitter import Fusions

FUSIONS: Fusions = {
    "ReduceMean": [deformable_attention.from_mean],
    "ReduceSum": [deformable_attention.from_sum],
}
