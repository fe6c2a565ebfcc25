"""Convolutions and matrix products with constant weights, seen alike."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.constants import can_derive_from, derive, is_small
from graphferry.exporter.rewrites.matching import (
    array_of,
    attribute,
    is_float32,
    operand,
    operands,
)
from graphferry.ir.onnx.emit.value import weight_of
from graphferry.ir.types import Array
from graphferry.ir.weights import Weight, read


@dataclass(frozen=True)
class Layer:
    node: Node
    x: Value
    stored: Value  # the input that holds the weight
    weight: Weight
    bias: Array | float

    @property
    def is_matmul(self) -> bool:
        return self.node.op_type == "MatMul"

    @property
    def weight_name(self) -> str:
        return str(self.stored.name)

    @property
    def channel_axis(self) -> int:
        return -1 if self.is_matmul else 1

    @property
    def can_be_scaled(self) -> bool:
        """A scaled weight is a new one, so scaling a large one that is shared would make the file grow."""
        return can_derive_from(self.weight) and (len(self.stored.uses()) == 1 or is_small(self.weight))

    @property
    def sees_only_its_input(self) -> bool:
        """Whether each result is a sum over all of the weight, which padding and upsampling prevent."""
        if self.node.op_type != "Conv":
            return self.is_matmul
        if attribute(self.node, "auto_pad", "NOTSET").startswith("SAME"):
            return set(self.weight.shape[2:]) == {1}
        return not any(attribute(self.node, "pads", ()))

    def with_outputs_scaled(self, scale: Array) -> Weight:
        # Only Conv's weight has the output channels first.
        return self._scaled(scale, along_rows=self.node.op_type == "Conv")

    def with_inputs_scaled(self, scale: Array) -> Weight:
        return self._scaled(scale, along_rows=self.node.op_type != "Conv")

    def terms_of(self, x: Array) -> Array:
        """Return, with a row for each output channel, what it sums for an input that is `x` everywhere."""
        terms = read(self.with_inputs_scaled(x))
        return terms.T if self.is_matmul else terms.reshape(len(terms), -1)

    def _scaled(self, scale: Array, *, along_rows: bool) -> Weight:
        groups = attribute(self.node, "group", 1)
        rows, columns = self.weight.shape[:2]
        factor_shape = (groups, -1, 1, 1) if along_rows else (groups, 1, -1, 1)
        factors = scale.astype(np.float32).reshape(factor_shape)
        return derive(lambda w: w.reshape(groups, rows // groups, columns, -1) * factors, self.weight)


def as_layer(node: Node | None) -> Layer | None:
    """Read one of the `LAYERS`, if its weight and bias are float32 constants."""
    if node is None or node.op_type == "Gemm":  # whose own scales and transposes are not handled
        return None
    x, stored = operands(node)[:2]
    weight = weight_of(stored)
    if weight is None or not is_float32(stored) or 0 in weight.shape:
        return None
    if node.op_type == "MatMul" and len(weight.shape) != 2:
        return None
    bias = 0.0 if operand(node, 2) is None else array_of(node.inputs[2])
    return None if bias is None else Layer(node, x, stored, weight, bias)
