"""Compare before choosing. Logic on bools moves a quarter of the bytes, and onnxruntime's Where is slow."""

from __future__ import annotations

from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import Editor, Replacement, at
from graphferry.exporter.rewrites.matching import exclusive_producer, is_float32, operands
from graphferry.ir.onnx.emit.value import type_of


@at("Greater GreaterOrEqual Less LessOrEqual")
def compare_before_choosing(op: Editor, node: Node) -> Replacement:
    """Suppression of boxes marks invalid overlaps so, and then compares all with its threshold.

    Before:  Where(invalid, -1, x) < 0.5          Where(invalid, -1, x) > 0.5
    After:   invalid | (x < 0.5)                  ~invalid & (x > 0.5)
    Needs:   two float32 scalars, and no other reader of the choice
    """
    x, threshold = operands(node)
    if not _is_number(threshold):
        return None
    fills = []
    while (where := exclusive_producer(x, node, "Where")) and _is_number(where.inputs[1]):
        condition, number, x = operands(where)
        holds_there = op.apply(node.op_type, number, threshold).constant
        assert holds_there is not None  # The emitter folds scalars.
        fills.append((op.value(condition), holds_there))
    if not fills:
        return None
    result = op.apply(node.op_type, x, threshold)
    for is_filled, holds_there in reversed(fills):
        result = result | is_filled if holds_there else result & ~is_filled
    return result


def _is_number(x: Value | None) -> bool:
    return x is not None and is_float32(x) and type_of(x).shape == () and type_of(x).constant is not None
