"""Keep onnxruntime's fusions from changing the rounding of exact values, as our own rewrites are kept."""

from __future__ import annotations

from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import Editor
from graphferry.exporter.rewrites.matching import before_moves, operand, scalar_of
from graphferry.ir.onnx.traits import LAYERS


def keep_exact_scales_apart(editor: Editor) -> None:
    """
    Before:  Floor(MatMul(x, ones) / 30)
    After:   Floor(barrier(MatMul(x, ones)) / 30)
    """
    exact = editor.exact_values()
    nodes = editor.nodes_of(["Add", "BatchNormalization", "Div", "MatMul", "Mul"]) if exact else []
    editor.rewrite(_add_barriers, [node for node in nodes if node.outputs[0] in exact])


def _add_barriers(op: Editor, node: Node) -> None:
    for position, x in enumerate(node.inputs):
        if x is not None and _would_be_fused(x, node):
            node.replace_input_with(position, op.barrier(x).handle)


def _would_be_fused(x: Value, reader: Node) -> bool:
    source = before_moves(x)
    if source is None:
        return False
    match reader.op_type, source.op_type:
        case ("BatchNormalization" | "Div" | "Mul", layer) if layer in LAYERS:
            return True  # The scale goes into the weights, or is applied as its reciprocal.
        case ("Add", "Conv"):
            return operand(source, 2) is not None  # The two biases are added first.
        case ("BatchNormalization" | "Mul", "Add"):
            return any(_follows_layer(term) for term in source.inputs)  # That Add becomes a bias.
        case ("MatMul", "Div" | "Mul"):
            return any(scalar_of(factor) is not None for factor in source.inputs)
        case ("Mul", "Div"):
            return scalar_of(source.inputs[0]) == 1  # (1 / b) * a becomes a / b.
        case ("Div", "Sqrt"):
            return True  # A layer norm's kernel takes its mean in another way.
    return False


def _follows_layer(x: Value | None) -> bool:
    source = before_moves(x)
    return source is not None and source.op_type in LAYERS
