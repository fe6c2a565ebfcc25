"""Nodes that scale and shift each channel by constants, however they are spelled."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.matching import (
    array_of,
    attribute,
    constant_of,
    is_float32,
    operands,
    shape_of,
)
from graphferry.ir.types import Array

AFFINE = ("Add", "BatchNormalization", "Div", "Mul", "Neg", "Sub")
_LARGEST_SCALE = 2.0**32  # beyond this, a scaled weight might overflow where the result does not
# Moving a shift behind a product or a sum trades (x + b) * w for x * w + b * w, whose rounding error grows
# with b * w even where the result is small. Up to this size that error is below 1e-5.
LARGEST_MOVED_SHIFT = 64.0


@dataclass(frozen=True)
class Affine:
    """x * scale + shift, with one float64 of each for each channel."""

    x: Value
    scale: Array
    shift: Array

    @property
    def scales(self) -> bool:
        return bool((self.scale != 1).any())

    @property
    def shifts(self) -> bool:
        return bool(self.shift.any())

    def then(self, other: Affine) -> Affine:
        return Affine(self.x, self.scale * other.scale, self.shift * other.scale + other.shift)

    def is_tame(self) -> bool:
        return bool((abs(self.scale) <= _LARGEST_SCALE).all() and fits_float32(self.shift))


def fits_float32(array: Array) -> bool:
    return bool((abs(array) <= np.finfo(np.float32).max).all())


def variable_of(node: Node) -> Value | None:
    """Return a node's only operand that is not a constant."""
    variables = [value for value in operands(node) if constant_of(value) is None]
    return variables[0] if len(variables) == 1 else None


def as_affine(node: Node | None, axis: int) -> Affine | None:
    """Read one of the `AFFINE` nodes as acting on the channels along `axis`, if it does only that."""
    x = None if node is None else variable_of(node)
    if node is None or x is None or not is_float32(x) or not -len(shape_of(x)) <= axis < len(shape_of(x)):
        return None
    axis %= len(shape_of(x))
    channels = shape_of(x)[axis]
    with np.errstate(all="ignore"):
        terms = (
            _batch_norm(node, x, axis) if node.op_type == "BatchNormalization" else _arithmetic(node, x, axis)
        )
    if terms is None or not isinstance(channels, int) or not channels:
        return None
    affine = Affine(x, *(np.broadcast_to(np.asarray(term, np.float64), channels) for term in terms))
    return affine if affine.is_tame() else None


def _batch_norm(node: Node, x: Value, axis: int) -> tuple[Array, Array] | None:
    if axis != 1 or node.inputs[0] is not x or attribute(node, "training_mode"):
        return None
    gain, bias, mean, variance = (np.asarray(array_of(value), np.float64) for value in node.inputs[1:])
    if not gain.shape == bias.shape == mean.shape == variance.shape == shape_of(x)[1:2]:
        return None
    scale = gain / np.sqrt(variance + attribute(node, "epsilon", 1e-5))
    return scale, bias - mean * scale


def _arithmetic(node: Node, x: Value, axis: int) -> tuple[Array | float, Array | float] | None:
    if node.op_type == "Neg":
        return -1, 0
    x_is_first = node.inputs[0] is x
    other, shape = node.inputs[x_is_first], shape_of(x)
    sizes = zip(range(len(shape) - len(shape_of(other)), len(shape)), shape_of(other), strict=True)
    if not all(i >= 0 and (size == 1 or (i == axis and size == shape[axis])) for i, size in sizes):
        return None
    c = np.asarray(array_of(other), np.float64).ravel()
    match node.op_type:
        case "Add":
            return 1, c
        case "Sub":
            return (1, -c) if x_is_first else (-1, c)
        case "Mul":
            return c, 0
    return (1 / c, 0) if x_is_first else None
