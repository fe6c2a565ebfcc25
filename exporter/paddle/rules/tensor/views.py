"""Views of a tensor's memory. ONNX has no views, so each is a copy: a later write to it stays in it."""

from graphferry.exporter.composites.tensor import movement
from graphferry.exporter.lowering import Emitter, Unsupported, Value, partwise
from graphferry.exporter.paddle.dialects import legacy, pir


@pir.rule("as_strided")
@legacy.rule("as_strided", "input -> out")
def as_strided(op: Emitter, x: Value, *, dims: list[int], stride: list[int], offset: int = 0) -> Value:
    """The strides count elements, and the offset bytes."""
    if offset % x.dtype.itemsize or len(dims) != len(stride):
        raise Unsupported(f"has dims={dims}, stride={stride} and offset={offset}, which do not fit {x.dtype}")
    return movement.strided(op, x, op.ints(dims), op.ints(stride), offset // x.dtype.itemsize)


@legacy.rule("tensor_unfold", "input -> out")
@partwise
def windows(op: Emitter, x: Value, *, axis: int, size: int, step: int) -> Value:
    starts = op.Range(0, op.size(x, axis) - size + 1, step)
    y = op.Gather(x, op.Unsqueeze(starts, [1]) + op.Range(0, size, 1), axis=axis)
    return movement.to_the_end(op, y, x.axis(axis) + 1)


@pir.rule("index_select_strided")
@legacy.rule("index_select_strided", "x -> out")
@partwise
def select(op: Emitter, x: Value, *, index: int, axis: int = 0) -> Value:
    return op.Gather(x, index, axis=axis)


@pir.rule("view_slice")
@partwise
def view_slice(op: Emitter, x: Value, *, begin_idx: int, end_idx: int) -> Value:
    return op.Slice(x, [begin_idx], [end_idx], [0])
