"""Nodes that scale and shift each channel by constants, however they are written."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.matching import (
    array_of,
    attribute,
    is_float32,
    only_variable,
    other_operand,
    rank_of,
    shape_of,
)
from graphferry.ir.types import Array

AFFINE = ("Add", "BatchNormalization", "Div", "Mul", "Neg", "Sub")
_LARGEST_SCALE = 2.0**32  # beyond this, a scaled weight might overflow where the result does not
# Moving a shift behind a product or a sum trades (x + b) * w for x * w + b * w, whose rounding error grows
# with b * w even where the result is small. Up to this size that error is below 1e-5.
LARGEST_MOVED_SHIFT = 64.0
_MOST_CHANNELS = 1 << 24  # an input may declare any number, and each costs memory here

_ScaleAndShift = tuple[Array | float, Array | float]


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
        """Return the one map that does this and then `other`."""
        return Affine(self.x, self.scale * other.scale, self.shift * other.scale + other.shift)

    def is_in_range(self) -> bool:
        """Whether folding it into float32 weights cannot overflow."""
        return bool((abs(self.scale) <= _LARGEST_SCALE).all() and fits_float32(self.shift))


def fits_float32(array: Array) -> bool:
    return bool((abs(array) <= np.finfo(np.float32).max).all())


def as_affine(node: Node | None, axis: int) -> Affine | None:
    """Read one of the `AFFINE` nodes as acting on the channels along `axis`, if it does only that."""
    if node is None:
        return None
    x = only_variable(node)
    if x is None or not is_float32(x) or not -rank_of(x) <= axis < rank_of(x):
        return None
    axis %= rank_of(x)
    channels = shape_of(x)[axis]
    if not isinstance(channels, int) or not 0 < channels <= _MOST_CHANNELS:
        return None
    read_node = _read_batch_norm if node.op_type == "BatchNormalization" else _read_arithmetic
    with np.errstate(all="ignore"):
        found = read_node(node, x, axis)
    if found is None:
        return None
    scale, shift = (np.broadcast_to(np.asarray(term, np.float64), channels) for term in found)
    affine = Affine(x, scale, shift)
    return affine if affine.is_in_range() else None


def _read_batch_norm(node: Node, x: Value, axis: int) -> _ScaleAndShift | None:
    if axis != 1 or node.inputs[0] is not x or attribute(node, "training_mode"):
        return None
    gain, bias, mean, variance = (np.asarray(array_of(value), np.float64) for value in node.inputs[1:])
    if not gain.shape == bias.shape == mean.shape == variance.shape == shape_of(x)[1:2]:
        return None
    scale = gain / np.sqrt(variance + attribute(node, "epsilon", 1e-5))
    return scale, bias - mean * scale


def _read_arithmetic(node: Node, x: Value, axis: int) -> _ScaleAndShift | None:
    if node.op_type == "Neg":
        return -1, 0
    constant = other_operand(node, x)
    if not _varies_only_along(axis, constant, x):
        return None
    c = np.asarray(array_of(constant), np.float64).ravel()
    x_is_first = node.inputs[0] is x
    match node.op_type:
        case "Add":
            return 1, c
        case "Mul":
            return c, 0
        case "Sub" if x_is_first:
            return 1, -c
        case "Sub":
            return -1, c
        case "Div" if x_is_first:
            return 1 / c, 0
    return None


def _varies_only_along(axis: int, constant: Value, x: Value) -> bool:
    """Whether a constant has one number, or one for each channel, and leaves the shape of `x` as it is."""
    first_axis = rank_of(x) - rank_of(constant)
    if first_axis < 0:
        return False
    sizes = enumerate(shape_of(constant), start=first_axis)
    return all(size == 1 or (i == axis and size == shape_of(x)[axis]) for i, size in sizes)
