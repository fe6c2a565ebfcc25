"""Attention, and the operators around it."""

from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.paddle.dialects import legacy, pir


@pir.rule("fused_softmax_mask")
@legacy.rule("fused_softmax_mask", "X, Mask -> Out")
def masked_softmax(op: Emitter, x: Value, mask: Value) -> Value:
    return op.Softmax(x + op.cast(mask, x.dtype), axis=-1)


@pir.rule("add_position_encoding")
@legacy.rule("add_position_encoding", "X -> Out")
def add_position_encoding(op: Emitter, x: Value, *, alpha: float = 1.0, beta: float = 1.0) -> Value:
    half = op.size(x, 2) / 2
    steps, bands = (op.cast(op.Range(0, count, 1), "float64") for count in (op.size(x, 1), half))
    exponents = op.Where(half > 1, bands / op.cast(half - 1, "float64"), 1)
    angles = op.Unsqueeze(steps, [1]) / op.Pow(op.constant(10000, "float64"), exponents)
    return x * alpha + op.cast(op.Concat(op.Sin(angles), op.Cos(angles), axis=1), x.dtype) * beta
