"""Let a quantized model's int8 levels reach DequantizeLinear without a detour through floats."""

from __future__ import annotations

from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import (
    Editor,
    Replacement,
    at,
)
from graphferry.exporter.rewrites.matching import (
    is_float32,
    made_by,
    operand,
    operands,
    producer,
    rank_of,
    scalar_of,
    shape_of,
)
from graphferry.ir.onnx.emit.value import type_of


@at("Mul")
def fold_cast_into_dequantize(op: Editor, node: Node) -> Replacement:
    """Paddle keeps quantized levels in float tensors, so its rules cast them.

    Before:  Cast(QuantizeLinear(x, 1, int8 0), float32) * step
    After:   DequantizeLinear(QuantizeLinear(x, 1, int8 0), step, 0)
    Needs:   one step for the whole tensor, or one for each position along one axis
    """
    cast = producer(node.inputs[0], node, "Cast")
    if cast is None or not is_float32(node.outputs[0]):
        return None
    (levels,) = operands(cast)
    step = operands(node)[1]
    if not _is_rounded_to_int8(levels) or type_of(step).shape is None or rank_of(step) > rank_of(levels):
        return None
    zero = op.constant(0, "int8")
    first_axis = rank_of(levels) - rank_of(step)
    varying = {axis: size for axis, size in enumerate(shape_of(step), start=first_axis) if size != 1}
    if not varying:
        return op.DequantizeLinear(levels, op.scalar(op.value(step)), zero)
    axis, size = varying.popitem()
    if varying or size is None or size != shape_of(levels)[axis]:
        return None
    steps = op.Reshape(step, [-1])
    return op.DequantizeLinear(levels, steps, op.Expand(zero, op.Shape(steps)), axis=axis)


def _is_rounded_to_int8(levels: Value) -> bool:
    quantize = made_by(levels, "QuantizeLinear")
    if quantize is None or str(type_of(levels).dtype) != "int8":
        return False
    return scalar_of(quantize.inputs[1]) == 1 and scalar_of(operand(quantize, 2)) == 0
