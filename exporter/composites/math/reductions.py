"""Reductions, over axes that may be known only when the model runs."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, replace

from graphferry.exporter.composites.math import cumulative
from graphferry.exporter.lowering import Complex, Emitter, Value
from graphferry.ir.onnx.emit.control_flow import branch
from graphferry.ir.types import Type, is_float, static

_FEW = 6  # factors, which take fewer operators one by one than in a scan


@dataclass(frozen=True)
class Over:
    """`Over(op, [1, 2]).mean(x)`. An empty list of axes reduces nothing, and None reduces all."""

    op: Emitter
    axes: Value | list[int] | None = None
    keepdims: bool = False

    def _axes_of(self, x: Value) -> Value | list[int]:
        if self.axes is None:
            return (
                self.op.Range(0, self.op.Size(self.op.Shape(x)), 1)
                if x.type.shape is None
                else [*range(x.rank)]
            )
        axes = self.axes
        if isinstance(axes, Value):
            if axes.constant is None:
                return axes
            axes = axes.constant.tolist()
        return sorted({axis if x.type.shape is None else x.axis(axis) for axis in axes})

    def _reduce(self, onnx_type: str, x: Value) -> Value:
        axes = self._axes_of(x)
        if isinstance(axes, list):
            return self.op.several(onnx_type, 1, x, axes, keepdims=self.keepdims)[0] if axes else x
        y = self.op.several(onnx_type, 1, x, axes, keepdims=self.keepdims, noop_with_empty_axes=1)[0]
        return self._with_rank(y, x, axes)

    def _with_rank(self, y: Value, x: Value, axes: Value) -> Value:
        dropped = 0 if self.keepdims else axes.type.element_count
        if x.type.shape is None or dropped is None:
            return y
        return replace(y, type=Type(y.dtype, (None,) * (x.rank - dropped)))

    def count(self, x: Value) -> Value:
        """Return how many elements go into each result, as an int64."""
        op, axes = self.op, self._axes_of(x)
        if isinstance(axes, list) and x.type.shape is not None:
            sizes = static(tuple(x.shape[axis] for axis in axes))
            if sizes is not None:
                return op.constant(math.prod(sizes))
        return op.ReduceProd(op.Gather(op.Shape(x), axes), keepdims=0)

    def sum(self, x: Value) -> Value:
        return self._reduce("ReduceSum", x)

    def mean(self, x: Value) -> Value:
        """The mean of no floats is NaN. That of integers is rounded towards 0."""
        op, count = self.op, self.count(x)
        if not is_float(x.dtype):
            wide = "uint64" if x.dtype.kind == "u" else "int64"
            return op.cast(self.sum(op.cast(x, wide)) / op.cast(op.Max(count, 1), wide), x.dtype)
        mean = self._reduce("ReduceMean", x)
        return mean if count.constant else mean + op.Where(count > 0, op.constant(0, x.dtype), math.nan)

    def product(self, x: Value) -> Value:
        if is_float(x.dtype) or x.type.sizes is not None:  # sizes are too small to be rounded
            return self._reduce("ReduceProd", x)
        return self._product_by_scans([x])[0]  # onnxruntime multiplies integers as float64s

    def complex_product(self, z: Complex) -> Complex:
        return Complex(*self._product_by_scans([z.real, z.imaginary]))

    def _product_by_scans(self, parts: list[Value]) -> list[Value]:
        op, x = self.op, parts[0]
        axes = self._axes_of(x)
        if isinstance(axes, list):
            parts = functools.reduce(self._product_along, axes, parts)
            return [op.Squeeze(part, axes) if axes and not self.keepdims else part for part in parts]
        for axis in range(x.rank):
            is_chosen = op.ReduceSum(op.cast(op.Equal(op.Mod(axes, x.rank), axis), "float32")) > 0
            reduce, leave = functools.partial(self._product_along, parts, axis), parts.copy
            parts = [part for part in branch(op, is_chosen, reduce, leave) if part is not None]
        return [self.sum(part) for part in parts]  # of one element each, to drop the axes

    def _product_along(self, parts: list[Value], axis: int) -> list[Value]:
        op, size = self.op, None if parts[0].type.shape is None else parts[0].shape[axis]
        if len(parts) == 1 and isinstance(size, int) and 0 < size <= _FEW:
            return [
                functools.reduce(Value.__mul__, (op.Gather(parts[0], [i], axis=axis) for i in range(size)))
            ]
        padded = [op.Pad(part, [0, 1], one, [axis]) for part, one in zip(parts, (1, 0), strict=False)]
        if len(padded) == 1:
            products = [cumulative.product(op, padded[0], axis, reverse=True)]
        else:
            z = cumulative.complex_product(op, Complex(*padded), axis, reverse=True)
            products = [z.real, z.imaginary]
        return [op.Gather(part, [0], axis=axis) for part in products]

    def _extremum(self, onnx_type: str, x: Value) -> Value:
        best = self._reduce(onnx_type, x)
        if not is_float(x.dtype) or best is x:
            return best
        # Whether onnxruntime passes a NaN on depends on where it lies. A sum of sizes always does.
        sizes = self._reduce("ReduceL1", x)
        return self.op.Where(self.op.IsNaN(sizes), sizes, best)

    def max(self, x: Value) -> Value:
        return self._extremum("ReduceMax", x)

    def min(self, x: Value) -> Value:
        return self._extremum("ReduceMin", x)

    def any(self, x: Value) -> Value:
        return self.max(self.op.cast(self.op.cast(x, "bool"), "uint8")) > 0

    def all(self, x: Value) -> Value:
        return self.min(self.op.cast(self.op.cast(x, "bool"), "uint8")) > 0

    def log_sum_exp(self, x: Value) -> Value:
        """It is NaN where the largest element is infinite, as in Paddle."""
        largest = replace(self, keepdims=True)._reduce("ReduceMax", x)
        return self.op.Log(self.sum(self.op.Exp(x - largest))) + self.sum(largest)

    def variance(self, x: Value, correction: float = 0) -> Value:
        deviation = x - replace(self, keepdims=True).mean(x)
        freedom = self.op.cast(self.count(x), "float64") - correction
        return self.sum(deviation * deviation) / self.op.cast(freedom, x.dtype)

    def norm(self, x: Value, order: float = 2) -> Value:
        """Order 0 counts the elements that are not 0."""
        op = self.op
        if math.isinf(order):
            return self.max(op.Abs(x)) if order > 0 else self.min(op.Abs(x))
        if order == 0:
            return self.sum(op.cast(~op.Equal(x, 0), x.dtype))
        if order in (1, 2):
            return self.sum(op.Abs(x)) if order == 1 else op.Sqrt(self.sum(x * x))
        total = self.sum(op.Pow(op.Abs(x), op.constant(order, x.dtype)))
        return op.Pow(total, op.constant(1 / order, x.dtype))
