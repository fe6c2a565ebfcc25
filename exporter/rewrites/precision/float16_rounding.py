"""Round a program's own float16 values where its framework does: after each operator.

onnxruntime's CPU provider computes most float16 nodes in float32, and drops the casts between them, so that
nothing rounds or overflows. It keeps a cast to float16 and back that the model itself holds.
"""

from __future__ import annotations

import numpy as np
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import Editor, Replacement
from graphferry.exporter.rewrites.matching import is_float32, made_by, operands
from graphferry.ir.onnx.emit import value as emitted
from graphferry.ir.onnx.emit.graph import source_operator
from graphferry.ir.onnx.emit.value import type_of
from graphferry.ir.onnx.traits import MOVING
from graphferry.ir.operator import Operator
from graphferry.ir.types import Kind

_HALF = np.dtype("float16")
# They pass float16 on as it is, read only its shape, or cannot take another dtype in its place.
_LEFT_ALONE = frozenset({"CastLike", "Identity", "If", "Loop", "Optional", "Scan", "Shape", "Size"})


def round_float16(editor: Editor) -> None:
    """
    Before:  Floor(x * y), in float16
    After:   Cast(Floor(Cast(Cast(x as float32 * y as float32, float16), float32)), float16)

    The nodes of one operator pass float32 to each other, as the steps of a framework's kernel do.
    """
    nodes = [node for node in editor.nodes() if any(map(_is_half, node.inputs)) and _can_widen(node)]
    editor.rewrite(_Widener().widen, [node for node in nodes if not _is_from_onnx(node)])


def _is_from_onnx(node: Node) -> bool:
    """An ONNX file's own answers are onnxruntime's."""
    operator = source_operator(node)
    return operator is not None and "onnx_ir_version" in operator.meta.get("saved_by", {})


class _Widener:
    """Each widened node gets a Cast back to float16. Readers that need no rounding read past it."""

    def __init__(self) -> None:
        self._wide: dict[Value, emitted.Value] = {}  # by such a Cast
        self._unrounded_in: dict[Value, Operator | None] = {}  # for those that would change it: whose it is

    def widen(self, op: Editor, node: Node) -> Replacement:
        halves = [x for x in operands(node) if _is_half(x)]
        is_move = node.op_type in MOVING
        if is_move and not any(made_by(x, "Cast") for x in halves):
            return None  # A table of embeddings stays small.
        operator = source_operator(node)
        inputs = [
            self._to_float32(op, x, operator) if x is not None and x in halves else x for x in node.inputs
        ]
        if node.op_type == "Cast" and is_float32(node.outputs[0]):
            return inputs[0]
        is_rounded = is_move and not any(self._is_unrounded_for(x, operator) for x in halves)
        results = op.variant(node, inputs)
        for position, (old, wide) in enumerate(zip(node.outputs, results, strict=True)):
            if _is_half(old) and wide.dtype != _HALF:
                results[position] = narrow = op.Cast(wide, to=_HALF)
                self._wide[narrow.handle] = wide
                if not is_rounded:
                    self._unrounded_in[narrow.handle] = operator
        return results

    def _to_float32(self, op: Editor, x: Value, operator: Operator | None) -> emitted.Value:
        is_rounded = x in self._wide and x not in self._unrounded_in
        if is_rounded or self._is_unrounded_for(x, operator):
            return self._wide[x]
        return op.Cast(x, to="float32")

    def _is_unrounded_for(self, x: Value, operator: Operator | None) -> bool:
        return operator is not None and self._unrounded_in.get(x) is operator


def _is_half(value: Value | None) -> bool:
    dtype = type_of(value).dtype
    return dtype is not None and dtype == _HALF


def _can_widen(node: Node) -> bool:
    is_dense = all(type_of(x).kind is Kind.DENSE for x in (*operands(node), *node.outputs))
    return is_dense and not node.domain and node.op_type not in _LEFT_ALONE
