"""The operators whose work a CUDA graph can repeat.

A replay runs none of a kernel's host code. So a kernel is listed only if it queues the same work for any
values of its device inputs, waits for nothing, copies from no temporary on the host, and keeps nothing on the
card that another shape replaces, as `ConvTranspose` does its plan.
"""

import onnx_ir as ir

from graphferry.custom_ops.declaration import DOMAIN
from graphferry.runtime.cuda.placement import is_on_host, keep_on_host

_BY_DOMAIN = {
    "": """
        Abs Add And ArgMax ArgMin AveragePool BatchNormalization Cast Ceil Clip Concat ConstantOfShape Conv
        Cos CumSum DepthToSpace DequantizeLinear Div Dropout Einsum Elu Equal Erf Exp Expand Flatten Floor
        Gather GatherElements Gelu Gemm GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual GridSample
        HardSigmoid HardSwish Identity InstanceNormalization IsInf IsNaN LRN LayerNormalization LeakyRelu
        Less LessOrEqual Log LogSoftmax MatMul Max MaxPool Min Mul Neg Not Or PRelu Pad Pow QuantizeLinear
        Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin
        ReduceProd ReduceSum ReduceSumSquare Relu Reshape Resize Round ScatterElements Selu Sigmoid Sign Sin
        Slice Softmax Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Tanh ThresholdedRelu Tile
        TopK Transpose Trilu Unsqueeze Upsample Where Xor
    """,
    "com.microsoft": """
        Attention BiasGelu EmbedLayerNormalization FastGelu FusedMatMul Gelu QuickGelu SkipLayerNormalization
    """,
    DOMAIN: """
        Cholesky CropAndResize CropLines DeformableAttention Inverse ProjectiveTransform SoftNms
        TriangularSolve YoloBox
    """,
}
_MOST_CONCATENATED = 32  # onnxruntime refuses to capture more
_OPERATORS = {(domain, name) for domain, names in _BY_DOMAIN.items() for name in names.split()}


def is_repeatable(node: ir.Node) -> bool:
    if node.op_type == "Dropout" and any(node.inputs[2:]):  # which may switch it to training
        return False
    if node.op_type == "Resize" and node.attributes.get_int("antialias"):  # It uploads a table.
        return False
    if node.op_type == "Concat" and len(node.inputs) > _MOST_CONCATENATED:
        return False
    return (node.domain, node.op_type) in _OPERATORS


def count_without_waiting(model: ir.Model) -> None:
    """onnxruntime waits for the stream before it reads what a `Size` gives, though not a `Shape`."""
    for node in model.graph:
        if not node.domain and node.op_type == "Size" and not is_on_host(node):
            shape = ir.node("Shape", node.inputs)
            model.graph.insert_before(node, shape)
            node.op_type = "ReduceProd"
            node.replace_input_with(0, shape.outputs[0])
            node.attributes.add(ir.AttrInt64("keepdims", 0))
            keep_on_host(node)
