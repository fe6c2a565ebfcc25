"""What stands at the edges of a model or a wrapper that the reader has laid out in place."""

from dataclasses import replace
from typing import Any

from graphferry.exporter.composites.tensor.layout import merge_axes
from graphferry.exporter.keras.dialect import keras, keras_version
from graphferry.exporter.keras.masks import (
    mask_of,
    sequence_layers_pass_masks,
    set_mask,
    with_mask,
)
from graphferry.exporter.lowering import Emitter, Value


@keras.rule("InputLayer", ignores="sparse ragged optional")
def nested_input(
    op: Emitter,
    x: Value,
    *,
    dtype: str | None = None,
    batch_shape: Any = None,
    batch_input_shape: Any = None,
    mask: Any = ...,
) -> Value:
    """A nested model casts what it is given, and adds or drops a last axis of size 1."""
    shape, is_keras_2 = batch_shape or batch_input_shape, keras_version(op) < (3, 0)
    mask = mask_of(x) if mask is ... or (mask is None and not is_keras_2) else mask
    y = x
    if shape and x.rank == len(shape) + 1 and x.shape[-1] == 1:
        y = op.Squeeze(x, [-1])
    elif shape and x.rank == len(shape) - 1 and shape[-1] == 1:
        y = op.Unsqueeze(x, [-1])
    y = op.cast(y, dtype or x.dtype)
    if y is x:
        return set_mask(x, mask)  # Inside and outside it is one tensor.
    if is_keras_2:  # which sets the mask first, and then loses it
        set_mask(x, mask)
    return with_mask(y, None if is_keras_2 else mask)


@keras.layer("StepsToRows")
def steps_to_rows(op: Emitter, x: Value, *, mask: Value | None) -> Value:
    return with_mask(merge_axes(op, x, 0, 2), None if mask is None else merge_axes(op, mask, 0, 2))


@keras.layer("RowsToSteps", autocast=False)
def rows_to_steps(op: Emitter, x: Value, y: Value, *, mask_to_pass: Value | None) -> Value:
    """Give the result `y` of a wrapped layer the steps of `x`."""

    def unfolded(rows: Value) -> Value:
        steps = op.reshape(rows, op.Shape(x, end=2), op.Shape(rows, start=1))
        return replace(steps, type=replace(steps.type, shape=(*x.shape[:2], *rows.shape[1:])))

    version, mask = keras_version(op), mask_to_pass
    if not sequence_layers_pass_masks(version):
        mask = None
    elif version < (3, 0) and (inner := mask_of(y)) is not None:
        mask = unfolded(inner)
    elif version < (3, 0) and mask is not None and mask.rank > 2:
        mask = op.ReduceMax(op.cast(mask, "int32"), list(range(2, mask.rank)), keepdims=0) > 0
    return with_mask(unfolded(y), mask)
