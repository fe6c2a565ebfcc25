"""The sequences that a LoD, a vector of offsets, marks in a tensor's rows."""

from graphferry.exporter.composites.tensor.checks import checked
from graphferry.exporter.composites.tensor.sequences import Sequences
from graphferry.exporter.lowering import Emitter, Unsupported, Value


def sequences_in(op: Emitter, x: Value, offsets: Value | None) -> Sequences:
    if offsets is None:
        raise Unsupported(
            "takes a tensor that has no LoD", "Declare the input with lod_level=1, and save again"
        )
    covers = op.Equal(op.Gather(offsets, [0, -1]), op.ints(0, op.size(x, 0)))
    holds = op.Concat(covers, Sequences(op, offsets).lengths >= 0, axis=0)
    return Sequences(op, checked(op, offsets, holds, "a LoD must rise from 0 to the number of rows"))


def sequences_or_rows(op: Emitter, x: Value, offsets: Value | None) -> Sequences:
    """Without a LoD, each row is a sequence. Paddle drops a LoD when the number of rows changes."""
    each_row = op.Range(0, op.size(x, 0) + 1, 1)
    if offsets is None:
        return Sequences(op, each_row)
    fits = op.Equal(op.Gather(offsets, -1), op.size(x, 0))
    keep = op.Concat(op.Expand(fits, op.Shape(offsets)), op.Expand(~fits, op.Shape(each_row)), axis=0)
    return Sequences(op, op.Compress(op.ints(offsets, each_row), keep))
