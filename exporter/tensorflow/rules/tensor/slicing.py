"""Operators that read or write a box of elements, perhaps with strides."""

from dataclasses import dataclass
from enum import Enum, auto

from graphferry.exporter.composites.math.complex_linear import partwise_in
from graphferry.exporter.composites.tensor import indexing, scattering, slicing
from graphferry.exporter.lowering import Emitter, Ints, Value, partwise
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.ir.onnx.sizes import sizes_in


class _Entry(Enum):
    """What stands between two commas of x[...]. Where several masks name it, the first of these holds."""

    ELLIPSIS = auto()
    NEW_AXIS = auto()
    INDEX = auto()
    SPAN = auto()


@dataclass(frozen=True)
class Subscript:
    """The operands and masks of a strided slice. Reading one needs no rank."""

    begin: Value
    end: Value
    strides: Value
    begin_mask: int
    end_mask: int
    ellipsis_mask: int
    new_axis_mask: int
    shrink_axis_mask: int

    def read(self, op: Emitter, x: Value) -> Value:
        axes = self._axes(_Entry.INDEX, _Entry.SPAN)
        if spans := [i for i in self._where(_Entry.SPAN) if not self._takes_all(i)]:
            x = self._sliced(op, x, spans, [axes[i] for i in spans])
        # Innermost first, counted from either end, so that no axis moves before its turn.
        for i in sorted(self._where(_Entry.INDEX), key=lambda i: -abs(axes[i] + 0.5)):
            x = op.Gather(x, op.Gather(self.begin, i), axis=axes[i])
        positions = self._axes(_Entry.NEW_AXIS, _Entry.SPAN)
        new_axes = [positions[i] for i in self._where(_Entry.NEW_AXIS)]
        return op.Unsqueeze(x, new_axes) if new_axes else x

    def write(self, op: Emitter, x: Value, value: Value) -> Value:
        depth = x.rank if self._where(_Entry.ELLIPSIS) else len(self._where(_Entry.INDEX, _Entry.SPAN))
        return scattering.assign(op, x, depth, lambda positions: self.read(op, positions), value)

    def _where(self, *kinds: _Entry) -> list[int]:
        masks = dict(
            zip(_Entry, (self.ellipsis_mask, self.new_axis_mask, self.shrink_axis_mask, -1), strict=True)
        )
        entries = range(indexing.length(self.strides, "strides"))
        return [i for i in entries if next(kind for kind in _Entry if masks[kind] >> i & 1) in kinds]

    def _axes(self, *kinds: _Entry) -> dict[int, int]:
        """Number the entries of these kinds: from the front up to the ellipsis, then from the back."""
        entries, ellipsis = self._where(*kinds), self._where(_Entry.ELLIPSIS)
        return {i: n - len(entries) if ellipsis and i > ellipsis[0] else n for n, i in enumerate(entries)}

    def _takes_all(self, i: int) -> bool:
        begin, strides = (sizes_in(vector.type) for vector in (self.begin, self.strides))
        from_start = self.begin_mask >> i & 1 or (begin and begin[i] == 0)
        return bool(from_start and self.end_mask >> i & 1 and strides and strides[i] == 1)

    def _sliced(self, op: Emitter, x: Value, spans: list[int], axes: list[int]) -> Value:
        starts, ends, steps = (op.Gather(vector, spans) for vector in (self.begin, self.end, self.strides))

        def or_open(bounds: Value, mask: int, forwards: int, backwards: int) -> Value:
            is_open = [bool(mask >> i & 1) for i in spans]
            return (
                op.Where(is_open, op.Where(steps > 0, forwards, backwards), bounds)
                if any(is_open)
                else bounds
            )

        starts = or_open(starts, self.begin_mask, 0, -1)
        ends = or_open(ends, self.end_mask, slicing.END, slicing.BEFORE_START)
        return op.Slice(x, starts, slicing.python_ends(op, x, axes, starts, ends, steps), axes, steps)


@tf.rule("StridedSlice")
@partwise
def strided_slice(
    op: Emitter,
    x: Value,
    begin: Ints,
    end: Ints,
    strides: Ints,
    *,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Value:
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    return Subscript(begin, end, strides, *masks).read(op, x)


@tf.rule("TensorStridedSliceUpdate StridedSliceAssign ResourceStridedSliceAssign")
@partwise_in("x", "value")
def strided_slice_update(
    op: Emitter,
    x: Value,
    begin: Ints,
    end: Ints,
    strides: Ints,
    value: Value,
    *,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Value:
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    return Subscript(begin, end, strides, *masks).write(op, x, value)


@tf.rule("StridedSliceGrad")
@partwise_in("value")
def strided_slice_in_zeros(
    op: Emitter,
    shape: Ints,
    begin: Ints,
    end: Ints,
    strides: Ints,
    value: Value,
    *,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Value:
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    zeros = op.Expand(indexing.zero(op, value.dtype), shape)
    return Subscript(begin, end, strides, *masks).write(op, zeros, value)


@tf.rule("Slice")
@partwise
def slice_(op: Emitter, x: Value, begin: Ints, size: Ints) -> Value:
    return slicing.crop(op, x, begin, size)
