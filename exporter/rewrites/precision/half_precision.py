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
from graphferry.exporter.rewrites.editor import Editor, Replacement, editing
from graphferry.exporter.rewrites.matching import constant_of, is_float32, is_one_of, operands, type_of
from graphferry.exporter.rewrites.value_types import complete_types
from graphferry.ir.onnx.schemas import schema_of
from graphferry.ir.types import Kind
from graphferry.ir.weights import Weight

_HALF = np.dtype("float16")
_LAYERS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_BETWEEN_LAYERS = """Add AveragePool Clip Concat DepthToSpace Expand Flatten Gather Gelu
    GlobalAveragePool GlobalMaxPool HardSigmoid HardSwish LeakyRelu MaxPool Mul Neg PRelu Pad Relu Reshape
    Resize Sigmoid Slice SpaceToDepth Split Squeeze Sub Tanh Tile Transpose Unsqueeze""".split()


def use_half_precision(model: onnx_ir.Model) -> None:
    complete_types(model)
    with editing(model.graph) as editor:
        editor.apply(_Converter(editor.nodes()).convert, *_LAYERS, *_BETWEEN_LAYERS)


class _Converter:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self._halves: dict[Value, Value] = {}  # for a widened value or a constant, the same in float16
        self._before_a_layer: set[Node | None] = set()
        for node in reversed(nodes):
            if is_one_of(node, *_LAYERS) or node in self._before_a_layer:
                self._before_a_layer.update(value.producer() for value in operands(node))

    def convert(self, op: Editor, node: Node) -> Replacement:
        data = _data(node)
        if (
            not data
            or node.metadata_props.get("graphferry.precision") == "fp32"
            or not self._pays(node, data)
        ):
            return None
        if not all(_fits(constant) for x in data if (constant := constant_of(x)) is not None):
            return None
        results = op.successor([self._half(op, x) if x is not None and x in data else x for x in node.inputs])
        return [self._widened(op, y) if type_of(y).dtype == _HALF else y for y in results]

    def _pays(self, node: Node, data: Sequence[Value]) -> bool:
        variables = [x for x in data if constant_of(x) is None]
        if node.op_type in _LAYERS:
            return True
        if not variables:  # a look-up in a table of embeddings
            return node in self._before_a_layer and node.op_type == "Gather" and _is_table(data[0])
        is_square = node.op_type == "Mul" and data[0] is data[1]
        return node in self._before_a_layer and not is_square and all(x in self._halves for x in variables)

    def _half(self, op: Editor, x: Value) -> Value:
        constant = constant_of(x)
        if x not in self._halves and constant is not None and can_derive_from(constant):
            self._halves[x] = op.constant(derive(np.asarray, constant, dtype=_HALF), str(x.name))
        return self._halves[x] if x in self._halves else op.Cast(x, to=_HALF)

    def _widened(self, op: Editor, half: Value) -> Value:
        wide = op.Cast(half, to="float32")
        self._halves[wide] = half
        return wide


def _data(node: Node) -> list[Value]:
    """Return the inputs that share the result's dtype, if that is float32."""
    schema = schema_of(node.op_type)
    data = [
        x
        for position, x in enumerate(node.inputs)
        if x is not None and schema.input_constraint(position) == schema.output_constraint(0)
    ]
    return data if all(is_float32(x) and type_of(x).kind is Kind.DENSE for x in data) else []


def _is_table(x: Value) -> bool:
    constant = constant_of(x)
    return constant is not None and not is_small(constant) and can_derive_from(constant)


def _fits(constant: Weight) -> bool:
    """Whether the largest element keeps its precision: it neither overflows nor is subnormal."""
    largest = functools.reduce(np.maximum, (abs(piece).max(initial=0) for piece in pieces(constant)), 0)
    return bool(largest == 0 or np.finfo(_HALF).tiny <= largest <= np.finfo(_HALF).max)
