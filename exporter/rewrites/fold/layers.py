"""Convolutions and matrix products with constant weights, seen alike."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.constants import can_derive_from, derive, is_small
from graphferry.exporter.rewrites.matching import (
    array_of,
    attribute,
    constant_of,
    is_float32,
    operand,
    operands,
)
from graphferry.ir.types import Array
from graphferry.ir.weights import Weight, read

LAYERS = ("Conv", "ConvTranspose", "MatMul")


@dataclass(frozen=True)
class Layer:
    node: Node
    x: Value
    stored: Value  # what holds the weight
    weight: Weight
    bias: Array | float

    @property
    def is_product(self) -> bool:
        return self.node.op_type == "MatMul"

    @property
    def channel_axis(self) -> int:
        return -1 if self.is_product else 1

    @property
    def can_be_scaled(self) -> bool:
        """A scaled weight is a new one, so scaling a large one that is shared would make the file grow."""
        return can_derive_from(self.weight) and (len(self.stored.uses()) == 1 or is_small(self.weight))

    @property
    def sees_only_its_input(self) -> bool:
        """Whether each result is a sum over all of the weight, which padding and upsampling prevent."""
        if self.node.op_type != "Conv":
            return self.is_product
        if attribute(self.node, "auto_pad", "NOTSET").startswith("SAME"):
            return set(self.weight.shape[2:]) == {1}
        return not any(attribute(self.node, "pads", ()))

    def with_outputs_scaled(self, scale: Array) -> Weight:
        return self._scaled(scale, along_rows=self.node.op_type == "Conv")

    def with_inputs_scaled(self, scale: Array) -> Weight:
        return self._scaled(scale, along_rows=self.node.op_type != "Conv")

    def terms_of(self, x: Array) -> Array:
        """Return, with a row for each output channel, what it sums for an input that is `x` everywhere."""
        terms = read(self.with_inputs_scaled(x))
        return terms.T if self.is_product else terms.reshape(len(terms), -1)

    def _scaled(self, scale: Array, *, along_rows: bool) -> Weight:
        groups, (rows, columns, *_) = attribute(self.node, "group", 1), self.weight.shape
        factors = scale.astype(np.float32).reshape((groups, -1, 1, 1) if along_rows else (groups, 1, -1, 1))
        return derive(lambda w: w.reshape(groups, rows // groups, columns, -1) * factors, self.weight)


def as_layer(node: Node | None) -> Layer | None:
    if node is None:
        return None
    x, stored, *_ = operands(node)
    weight = constant_of(stored)
    bias = 0.0 if operand(node, 2) is None else array_of(node.inputs[2])
    if weight is None or bias is None or not is_float32(stored) or not all(weight.shape):
        return None
    return (
        None if node.op_type == "MatMul" and len(weight.shape) != 2 else Layer(node, x, stored, weight, bias)
    )
