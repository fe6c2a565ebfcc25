"""Faults in the passes that move, merge and drop QuantizeLinear and DequantizeLinear."""

import numpy as np

from graphferry.runtime.optimizer.faults.indexing import TRANSPOSE_PASSES
from graphferry.runtime.optimizer.graph import Node, Value
from graphferry.runtime.optimizer.table import Edge, fault

MOVING = "MaxPool Reshape Slice Squeeze Transpose Unsqueeze"  # a quantization is copied across these
_OUTPUT_DTYPE_OPSET = 21


@fault("DoubleQDQPairsRemover", at="QuantizeLinear", needs="DequantizeLinear")
def rounded_to_two_grids(node: Node) -> Edge | None:
    """Two roundings in a row become one, to a third grid that has the range that they share."""
    earlier = node.input(0).before(MOVING).made_by("DequantizeLinear")
    if earlier is None or earlier.input(1).scalar is None or node.input(1).scalar is None:
        return None
    is_same_dtype = (earlier.input(2).dtype or "uint8") == (node.input(2).dtype or "uint8")
    return (node, 0) if is_same_dtype and _grid(earlier) != _grid(node) else None


def _grid(node: Node) -> tuple[float, int]:
    return node.input(1).scalar, node.input(2).scalar or 0


@fault("QDQFinalCleanupTransformer", at="QuantizeLinear", needs="DequantizeLinear")
def levels_read_in_subgraph(node: Node) -> Edge | None:
    """A pair that cancels is removed. If a branch or a loop reads its levels, the process crashes."""
    is_read_inside = any(reader.depth > node.depth for reader in node.output.readers)
    return (node, 0) if is_read_inside and node.input(0).before(MOVING).made_by("DequantizeLinear") else None


@fault(
    "ClipQuantRewrite ReluQuantRewrite QDQPropagationTransformer QDQSelectorActionTransformer",
    at="QuantizeLinear DequantizeLinear",
)
def negative_step(node: Node) -> Edge | None:
    """The passes take a greater level for a greater number, and so drop a Relu or a Clip that is needed."""
    step = node.input(1).array
    if step is None or np.all(step > 0):
        return None
    if node.op_type == "QuantizeLinear":
        return None if node.input(0).is_barrier or node.input(0).is_constant else (node, 0)
    return _first_edge(node.output, node.output.readers)


@fault("QDQPropagationTransformer", at="DequantizeLinear", needs="int8")
def int8_copied_forward(node: Node) -> Edge | None:
    """The copy of an int8 quantization names its dtype, which another pass changes. The load then fails."""
    if not _is_copied_as_int8(node):
        return None
    moves = [move for move in node.output.read_by(MOVING) if not _is_only_rounded(move.output)]
    return _first_edge(node.output, moves)


@fault("QDQPropagationTransformer", at="DequantizeLinear")
def levels_copied_without_their_dtype(node: Node) -> Edge | None:
    """With no zero point to give it another, the copy of a quantization is to uint8, and clips the rest."""
    levels = node.input(0)
    if node.input(2).name or levels.dtype == "uint8" or levels.is_constant:
        return None
    return _first_edge(node.output, node.output.read_by(MOVING)) if node.opset < _OUTPUT_DTYPE_OPSET else None


def _is_only_rounded(value: Value) -> bool:
    return not value.is_output and all(reader.op_type == "QuantizeLinear" for reader in value.readers)


@fault("QDQPropagationTransformer", at=MOVING, needs="DequantizeLinear")
def moved_value_read_in_subgraph(node: Node) -> Edge | None:
    """A quantization is copied to each reader. If one is a branch or a loop, the process crashes."""
    is_read_inside = any(reader.depth > node.depth for reader in node.output.readers)
    return (node, 0) if is_read_inside and node.input(0).before(MOVING).made_by("DequantizeLinear") else None


@fault("MatMulAddFusion", at="Add", needs="DequantizeLinear MatMul int8")
def int8_copied_into_gemm(node: Node) -> Edge | None:
    """The same, across the Reshape that makes a matrix of a product's input."""
    for position, value in enumerate(node.inputs):
        product = value.made_by("MatMul")
        x = product.input(0) if product else Value("")
        source = x.made_by("DequantizeLinear")
        is_reshaped = x.shape is not None and x.rank != 2 and all(isinstance(size, int) for size in x.shape)
        if source and is_reshaped and _is_copied_as_int8(source):
            return node, position
    return None


def _is_copied_as_int8(dequantize: Node) -> bool:
    levels, step = dequantize.input(0), dequantize.input(1)
    is_new = dequantize.opset >= _OUTPUT_DTYPE_OPSET
    return is_new and levels.dtype == "int8" and not levels.is_constant and step.scalar is not None


@fault("QDQS8ToU8Transformer", at="DequantizeLinear", needs="QuantizeLinear int8")
def int8_pair_with_more_to_it(node: Node) -> Edge | None:
    """An int8 pair becomes a uint8 one with a scalar zero point, whatever else its nodes say."""
    quantize = node.input(0).made_by("QuantizeLinear")
    if quantize is None or quantize.output.dtype != "int8" or quantize.output.is_constant:
        return None
    return (node, 0) if quantize.attribute("output_dtype") or quantize.attribute("block_size") else None


@fault(TRANSPOSE_PASSES, at="QuantizeLinear DequantizeLinear", needs="Transpose")
def transposed_blocks(node: Node) -> Edge | None:
    """A Transpose is moved through a quantization in blocks, whose steps stay as they were."""
    if not node.attribute("block_size"):
        return None
    if not node.input(0).is_constant and not node.input(0).made_by("Expand"):
        return node, 0
    readers = [reader for reader in node.output.readers if not reader.is_one_of("Gemm MatMul")]
    return _first_edge(node.output, readers)


@fault(TRANSPOSE_PASSES, at="Transpose", needs="QuantizeLinear")
def output_before_transposed_rounding(node: Node) -> Edge | None:
    """A quantization is copied to before a Transpose, and rounds the output of the graph that is there."""
    x = node.input(0)
    return (node, 0) if x.is_output and x.producer and node.output.read_by("QuantizeLinear") else None


def _first_edge(value: Value, readers: list[Node]) -> Edge | None:
    """Return where the first of these readers that is not a barrier reads the value."""
    return next(((node, node.inputs.index(value)) for node in readers if not node.output.is_barrier), None)
