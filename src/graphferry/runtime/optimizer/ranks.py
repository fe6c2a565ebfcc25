"""Ranks that onnxruntime does not infer, as after a Reshape to a computed shape."""

from collections.abc import Iterable

from graphferry.runtime.optimizer.graph import Node
from graphferry.runtime.optimizer.skeleton import MAX_RANK

_LIKE_FIRST = """
    Abs AveragePool BatchNormalization Cast Ceil Clip Concat Conv ConvTranspose Cos CumSum DequantizeLinear
    Dropout DynamicQuantizeLinear Elu Erf Exp Floor Gelu GlobalAveragePool HardSigmoid HardSwish Identity
    InstanceNormalization LayerNormalization LeakyRelu Log LogSoftmax MaxPool Neg Not Pad QuantizeLinear
    Reciprocal Relu Resize Round Sigmoid Sin Slice Softmax Softplus Split Sqrt Tanh Tile Transpose Trilu
"""
_BROADCASTING = "Add And Div Equal Greater GreaterOrEqual Less LessOrEqual Max Min Mul Or Pow Sub Sum Where"


def fill_in_ranks(nodes: Iterable[Node]) -> None:
    """Give a shape of unknown sizes to each result that has none, where its rank follows from its node."""
    for node in nodes:
        if node.output.shape is None and (rank := _rank(node)) is not None and rank <= MAX_RANK:
            for value in node.outputs if node.op_type == "Split" else node.outputs[:1]:
                value.shape = (None,) * rank


def _rank(node: Node) -> int | None:
    if node.op_type == "Transpose" and node.attribute("perm"):
        return len(node.attribute("perm"))
    if node.is_one_of("Conv ConvTranspose"):
        return node.input(1).rank
    if node.is_one_of("Reshape ConstantOfShape"):
        return _length(node)
    if node.is_one_of(_LIKE_FIRST):
        return node.input(0).rank

    ranks = [value.rank for value in node.inputs if value.rank is not None]
    if not ranks or len(ranks) < sum(1 for value in node.inputs if value.name):
        return None
    if node.is_one_of(_BROADCASTING):
        return max(ranks)
    if node.is_one_of("MatMul MatMulInteger"):
        return max(ranks[:2]) if min(ranks[:2]) > 1 else max(sum(ranks[:2]) - 2, 0)
    if node.op_type == "Gather":
        return sum(ranks) - 1
    if node.op_type == "Expand" and (length := _length(node)) is not None:
        return max(ranks[0], length)
    if node.op_type.startswith("Reduce") and node.attribute("keepdims", 1):
        return ranks[0]
    if node.is_one_of("Squeeze Unsqueeze") and (axes := node.ints("axes", 1)):
        return ranks[0] + len(axes) if node.op_type == "Unsqueeze" else max(ranks[0] - len(axes), 0)
    return None


def _length(node: Node) -> int | None:
    """Return the length of the shape that is a node's last input."""
    shape = node.inputs[-1].shape if node.inputs else None
    return shape[0] if shape and isinstance(shape[0], int) and shape[0] <= MAX_RANK else None
