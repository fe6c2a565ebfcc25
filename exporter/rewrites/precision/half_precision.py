"""Run a model's layers in float16.

Convolutions and matrix products are converted, and so is what lies between them and cannot overflow: moving
values, activations, sums. All else keeps float32, as does whatever comes before the first layer or
after the last.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np
import onnx_ir
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.constants import can_derive_from, derive, is_small, pieces
from graphferry.exporter.rewrites.editor import (
    Editor,
    Replacement,
    editing,
)
from graphferry.exporter.rewrites.matching import (
    is_constant,
    is_float32,
    is_one_of,
    operands,
)
from graphferry.ir.onnx.emit import value as emitted
from graphferry.ir.onnx.emit.value import type_of, weight_of
from graphferry.ir.onnx.schemas import schema_of
from graphferry.ir.onnx.traits import LAYERS, MOVING
from graphferry.ir.types import Kind

_HALF = np.dtype("float16")
_BETWEEN_LAYERS = """Add AveragePool Clip Concat DepthToSpace Expand Flatten Gather Gelu
    GlobalAveragePool GlobalMaxPool HardSigmoid HardSwish LeakyRelu MaxPool Mul Neg PRelu Pad Relu Reshape
    Resize Sigmoid Slice SpaceToDepth Split Squeeze Sub Tanh Tile Transpose Unsqueeze""".split()
_COMPARISONS = ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")


def use_half_precision(model: onnx_ir.Model) -> None:
    """
    Before:  Conv(Relu(Conv(x, v)), w)
    After:   Cast(Conv(Relu(Conv(Cast(x, float16), v as float16)), w as float16), float32)
    Needs:   constants within float16's range, and nodes that no scope keeps in fp32
    """
    with editing(model, model.graph) as editor:
        editor.rewrite(_Converter(editor.nodes()).convert, editor.nodes_of([*LAYERS, *_BETWEEN_LAYERS]))


class _Converter:
    """Each converted node gets a Cast back to float32. The next one reads past it, and so it is removed."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._in_float16: dict[Value, emitted.Value] = {}  # by such a Cast, or by constant
        self._before_a_layer: set[Node | None] = set()
        self._compared: set[Node | None] = set()
        for node in reversed(nodes):
            if is_one_of(node, *LAYERS) or node in self._before_a_layer:
                self._before_a_layer.update(value.producer() for value in operands(node))
            if is_one_of(node, *_COMPARISONS) or self._leads_to_a_comparison(node):
                self._compared.update(value.producer() for value in operands(node) if is_float32(value))

    def _leads_to_a_comparison(self, node: Node) -> bool:
        """Peaks are where `x == MaxPool(x)`, so both sides must be rounded alike.

        On a CPU, onnxruntime rounds a float16 value only for the readers that have a float16 kernel.
        """
        return node in self._compared and is_one_of(node, *MOVING, "Abs", "Sub")

    def convert(self, op: Editor, node: Node) -> Replacement:
        data = _float32_data(node)
        if not data or node.metadata_props.get("graphferry.precision") == "fp32":
            return None
        if not self._is_worthwhile(node, data) or not all(map(_fits_float16, data)):
            return None
        inputs = [self._to_float16(op, x) if x is not None and x in data else x for x in node.inputs]
        return [self._to_float32(op, y) for y in op.variant(node, inputs)]

    def _is_worthwhile(self, node: Node, data: Sequence[Value]) -> bool:
        if node.op_type in LAYERS:
            return True
        if node not in self._before_a_layer or self._leads_to_a_comparison(node):
            return False
        variables = [x for x in data if not is_constant(x)]
        if not variables:
            return node.op_type == "Gather" and _is_embedding_table(data[0])
        is_square = node.op_type == "Mul" and data[0] is data[1]  # which overflows early
        return not is_square and all(x in self._in_float16 for x in variables)

    def _to_float16(self, op: Editor, x: Value) -> emitted.Value:
        if x not in self._in_float16:
            weight = weight_of(x)
            if weight is None or not can_derive_from(weight):
                return op.Cast(x, to=_HALF)
            self._in_float16[x] = op.weight(str(x.name), derive(np.asarray, weight, dtype=_HALF))
        return self._in_float16[x]

    def _to_float32(self, op: Editor, y: emitted.Value) -> emitted.Value:
        if y.dtype != _HALF:  # such as MaxPool's indices
            return y
        wide = op.Cast(y, to="float32")
        self._in_float16[wide.handle] = y
        return wide


def _float32_data(node: Node) -> list[Value]:
    """Return the inputs that share the result's dtype, if that is float32."""
    schema = schema_of(node.op_type)
    data = [
        x
        for position, x in enumerate(node.inputs)
        if x is not None and schema.input_constraint(position) == schema.output_constraint(0)
    ]
    return data if all(is_float32(x) and type_of(x).kind is Kind.DENSE for x in data) else []


def _is_embedding_table(x: Value) -> bool:
    weight = weight_of(x)
    return weight is not None and not is_small(weight) and can_derive_from(weight)


def _fits_float16(x: Value) -> bool:
    """Whether a constant's largest element keeps its precision: it neither overflows nor is subnormal."""
    weight = weight_of(x)
    if weight is None:
        return True
    largest = functools.reduce(np.maximum, (abs(piece).max(initial=0) for piece in pieces(weight)), 0)
    return bool(largest == 0 or np.finfo(_HALF).tiny <= largest <= np.finfo(_HALF).max)
