"""Weights whose values are not known, since training will change them.

What is done to a constant matrix in NumPy is done to one of these in the graph, in front of the loop.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import onnx_ir

from graphferry.ir.onnx.emit.value import Value
from graphferry.ir.types import Array, static

_LEARNT = "graphferry.learnt"  # a key of a value's `meta`


def mark_as_learnt(value: onnx_ir.Value) -> None:
    value.meta[_LEARNT] = True


def is_learnt(value: onnx_ir.Value) -> bool:
    return _LEARNT in value.meta


@dataclass(frozen=True, eq=False)
class Learnt:
    """A float32 tensor of a known shape, with as much of an array's interface as cells need."""

    value: Value
    __array_ufunc__ = None  # so that `array * self` comes here

    @property
    def shape(self) -> tuple[int, ...]:
        return static(self.value.shape) or ()

    @property
    def ndim(self) -> int:
        return self.value.rank

    @property
    def T(self) -> Learnt:
        return Learnt(self.value.emitter.Transpose(self.value))

    def reshape(self, *sizes: int) -> Learnt:
        return Learnt(self.value.emitter.Reshape(self.value, sizes))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: tuple[slice, slice]) -> Learnt:
        starts, ends, _ = zip(*map(slice.indices, key, self.shape), strict=True)
        return Learnt(self.value.emitter.Slice(self.value, starts, ends))

    def __add__(self, other: Matrix) -> Learnt:
        return Learnt(self.value + _operand(other))

    def __mul__(self, other: Array) -> Learnt:
        return Learnt(self.value * _operand(other))

    __radd__ = __add__
    __rmul__ = __mul__


Matrix: TypeAlias = Array | Learnt


def _operand(matrix: Matrix) -> Value | Array:
    return matrix.value if isinstance(matrix, Learnt) else matrix.astype("float32")


def stacked(parts: Sequence[Matrix]) -> Value | Array:
    """Join the parts along their first axis, and put an axis for the direction in front."""
    learnt = [part for part in parts if isinstance(part, Learnt)]
    if not learnt:
        return np.concatenate([part for part in parts if isinstance(part, np.ndarray)], dtype="float32")[None]
    op = learnt[0].value.emitter
    return op.Unsqueeze(op.Concat(*map(_operand, parts), axis=0), [0])
