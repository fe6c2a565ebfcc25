"""Keep a cast that rounds, where onnxruntime would merge it with the next."""

from __future__ import annotations

from onnx_ir import Node

from graphferry.exporter.rewrites.editor import Editor, Replacement, at
from graphferry.exporter.rewrites.matching import before_moves, is_one_of, operands
from graphferry.ir.types import is_float


@at("Cast")
def keep_first_cast(op: Editor, node: Node) -> Replacement:
    """onnxruntime drops a cast before a narrower one. But 0.9999 is 1 in bfloat16, and 0 in uint8.

    Before:  Cast(Cast(x, middle), integer)
    After:   Cast(barrier(Cast(x, middle)), integer)
    Needs:   a float x that `middle` cannot hold, and an integer that is narrower than `middle`
    """
    first = before_moves(node.inputs[0])
    if first is None or not is_one_of(first, "Cast"):
        return None
    x, middle, y = (op.value(value) for value in (operands(first)[0], operands(node)[0], node.outputs[0]))
    if not is_float(x.dtype) or y.dtype.kind not in "iu" or y.dtype.itemsize >= middle.dtype.itemsize:
        return None
    if is_float(middle.dtype) and middle.dtype.itemsize > x.dtype.itemsize:
        return None
    if middle.dtype.itemsize < 4:
        middle = op.cast(middle, "float32")  # A barrier has no kernel for most narrower dtypes.
    return op.cast(op.barrier(middle), y.dtype)
