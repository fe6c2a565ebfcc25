"""What stands at the edges of a model or a wrapper that the reader has laid out in place."""

from typing import Any

from graphferry.exporter.composites.tensor.layout import merge_axes
from graphferry.exporter.keras.dialect import keras
from graphferry.exporter.keras.masks import mask_of, with_mask
from graphferry.exporter.lowering import Emitter, Value


@keras.rule("InputLayer", ignores="sparse ragged optional")
def nested_input(
    op: Emitter,
    x: Value,
    *,
    dtype: str | None = None,
    batch_shape: Any = None,
    batch_input_shape: Any = None,
    mask: Value | None = None,
) -> Value:
    """A nested model casts what it is given, and adds or drops a last axis of size 1."""
    shape, y = batch_shape or batch_input_shape, x
    if shape and x.rank == len(shape) + 1 and x.shape[-1] == 1:
        y = op.Squeeze(x, [-1])
    elif shape and x.rank == len(shape) - 1 and shape[-1] == 1:
        y = op.Unsqueeze(x, [-1])
    return with_mask(op.cast(y, dtype or x.dtype), mask_of(x) if mask is None else mask)


@keras.layer("StepsToRows")
def steps_to_rows(op: Emitter, x: Value, *, mask: Value | None) -> Value:
    return with_mask(merge_axes(op, x, 0, 2), None if mask is None else merge_axes(op, mask, 0, 2))


@keras.layer("RowsToSteps", autocast=False)
def rows_to_steps(op: Emitter, y: Value, x: Value) -> Value:
    def unfolded(rows: Value) -> Value:
        return op.reshape(rows, op.Shape(x, end=2), op.Shape(rows, start=1))

    mask = mask_of(y)
    return with_mask(unfolded(y), mask_of(x) if mask is None else unfolded(mask))
