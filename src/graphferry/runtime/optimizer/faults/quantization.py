"""Faults in the passes for quantized models."""

from graphferry.runtime.optimizer.graph import Node
from graphferry.runtime.optimizer.table import Edge, fault

# Nodes that other passes fold into a layer, or move a quantization across.
_MOVING = "MaxPool Reshape Slice Squeeze Transpose Unsqueeze"
_FOLDED = "Add BatchNormalization Clip Mul Relu"


@fault("WeightBiasQuantization", at="Conv ConvTranspose Gemm MatMul", needs="DequantizeLinear QuantizeLinear")
def float_weights_between_quantizers(node: Node) -> Edge | None:
    """Weights that the model keeps as floats are rounded to 8 bits, with one scale for all of them."""
    weights = node.input(1)
    has_float_weights = weights.is_constant and not weights.before(_MOVING).made_by("DequantizeLinear")
    if not has_float_weights or not node.input(0).before(_MOVING).made_by("DequantizeLinear"):
        return None
    results = node.output.after(f"{_FOLDED} {_MOVING}")
    return (node, 0) if any(value.read_by("QuantizeLinear") for value in results) else None
