"""Operators that read or write a box of elements, perhaps with strides."""

from graphferry.exporter.composites.tensor import indexing, slicing
from graphferry.exporter.lowering import Emitter, Ints, Value, partwise
from graphferry.exporter.tflite.borrowing import as_in_tensorflow, tf_op
from graphferry.exporter.tflite.dialect import tflite

as_in_tensorflow(DYNAMIC_UPDATE_SLICE="XlaDynamicUpdateSlice", SLICE="Slice")


def _bits(mask: int, count: int) -> list[bool]:
    return [bool(mask >> i & 1) for i in range(count)]


def _sliced_sizes(op: Emitter, x: Value, count: int, ellipsis_mask: int, new_axis_mask: int) -> Value:
    """Return the size of the axis that each entry slices, and 1 for an entry that slices none."""
    entries = [i for i, bit in enumerate(_bits(ellipsis_mask | new_axis_mask, count)) if not bit]
    sizes = [op.constant(1)] * count
    for n, i in enumerate(entries):
        follows_ellipsis = any(_bits(ellipsis_mask, i))
        sizes[i] = op.size(x, n - len(entries) if follows_ellipsis else n)
    return op.ints(*sizes)


def _ends_after(op: Emitter, begin: Value, lengths: Value, strides: Value, sizes: Value) -> Value:
    """The lengths count from where the slice really starts, which is inside its axis."""
    backwards = op.cast(strides < 0, "int64")
    starts = op.Max(op.Min(op.Where(begin < 0, begin + sizes, begin), sizes - backwards), -backwards)
    return op.Where(starts + lengths < 0, slicing.BEFORE_START, starts + lengths)


@tflite.rule("STRIDED_SLICE")
@partwise
def strided_slice(
    op: Emitter,
    x: Value,
    begin: Ints,
    end: Ints,
    strides: Ints,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    offset: bool = False,
) -> Value:
    """With `offset`, `end` counts from `begin`. Unlike in TensorFlow, `begin_mask` holds for an index too."""
    count = indexing.length(strides, "strides")
    if begin_mask and (offset or begin_mask & shrink_axis_mask):
        begin = op.Where(_bits(begin_mask, count), op.Where(strides > 0, 0, -1), begin)
    if offset:
        end = _ends_after(op, begin, end, strides, _sliced_sizes(op, x, count, ellipsis_mask, new_axis_mask))
    return tf_op(
        op,
        "StridedSlice",
        x,
        begin,
        end,
        strides,
        begin_mask=begin_mask,
        end_mask=end_mask,
        ellipsis_mask=ellipsis_mask,
        new_axis_mask=new_axis_mask,
        shrink_axis_mask=shrink_axis_mask,
    )
