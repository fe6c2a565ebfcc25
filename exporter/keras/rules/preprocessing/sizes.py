"""Resizing and cropping pictures, and giving each as many boxes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from graphferry.exporter.keras import images
from graphferry.exporter.keras.dialect import keras, keras_version
from graphferry.exporter.keras.pictures import cast_pictures, pictures
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.ir.onnx.emit.control_flow import branch
from graphferry.ir.types import DType, Type


@keras.layer("Resizing", ignores="fill_mode")  # Keras has only "constant".
def resizing(
    op: Emitter,
    x: Any,
    *,
    height: int,
    width: int,
    dtype: DType,
    interpolation: str = "bilinear",
    antialias: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    fill_value: float = 0.0,
    data_format: str | None = None,
) -> Value:
    size, x = (height, width), pictures(op, x)
    is_cast = (2, 8) <= keras_version(op) < (3, 0)

    def resized(batch: Value) -> Value:
        if crop_to_aspect_ratio:
            batch = images.cropped_to_aspect_ratio(op, batch, size)
        elif pad_to_aspect_ratio:
            batch = images.padded_to_aspect_ratio(op, batch, size, fill_value)
        return images.resize(op, batch, op.ints(size), interpolation.lower(), antialias)

    if is_cast and dtype.kind == "f":
        x = op.cast(x, dtype)
    y = images.as_nhwc(op, x, data_format, resized)
    if keras_version(op) >= (3, 0):
        return images.in_own_dtype(op, y, x)
    return op.cast(y, dtype) if is_cast else y


def _sizes(op: Emitter, batch: Value) -> Value:
    return op.Shape(batch, start=1, end=3)


def _cropped(op: Emitter, batch: Value, starts: Value, size: Sequence[int]) -> Value:
    return op.Slice(batch, starts, starts + list(size), [1, 2])


def _middle(op: Emitter, batch: Value, size: Sequence[int]) -> Value:
    y = _cropped(op, batch, (_sizes(op, batch) - list(size)) / 2, size)
    return replace(y, type=Type(y.dtype, (y.shape[0], *size, y.shape[3])))


def _bilinear(op: Emitter, batch: Value, size: Value) -> Value:
    return images.resize(op, batch, size, "bilinear")


def _largest_part_resized(op: Emitter, batch: Value, size: Sequence[int]) -> Value:
    return op.cast(_bilinear(op, images.cropped_to_aspect_ratio(op, batch, size), op.ints(size)), batch.dtype)


@keras.layer("CenterCrop")
def center_crop(
    op: Emitter, x: Any, *, height: int, width: int, dtype: DType, data_format: str | None = None
) -> Value:
    """A picture that is too small is enlarged."""
    size = (height, width)

    def cropped(batch: Value) -> Value:
        fits = (op.size(batch, 1) >= height) & (op.size(batch, 2) >= width)
        (y,) = branch(
            op, fits, lambda: [_middle(op, batch, size)], lambda: [_largest_part_resized(op, batch, size)]
        )
        assert isinstance(y, Value)
        return y

    return images.as_nhwc(op, cast_pictures(op, x, dtype=dtype), data_format, cropped)


@keras.layer("RandomCrop", ignores="rng_type")
def random_crop(
    op: Emitter,
    x: Any,
    *,
    height: int,
    width: int,
    dtype: DType,
    data_format: str | None = None,
    training: bool | None = None,
) -> Value:
    """It is not random at inference, where releases have done four different things."""
    if training:
        raise Unsupported("is called with training=True, so it is random", "Call it without that")
    version, size = keras_version(op), (height, width)
    if version >= (3, 8):
        return pictures(op, x)

    def cropped(batch: Value) -> Value:
        if version < (2, 7):  # The smallest picture of its proportions that covers the result.
            old = _sizes(op, batch)
            covering = op.Max(old * [width, height] / op.Gather(old, [1, 0]), list(size))
            return _middle(op, _bilinear(op, batch, covering), size)
        if version < (3, 6):
            return _largest_part_resized(op, batch, size)
        largest = images.cropped_to_aspect_ratio(op, batch, size)
        corner = _cropped(op, batch, (_sizes(op, batch) - _sizes(op, largest)) / 2, size)
        return op.cast(_bilinear(op, corner, op.ints(size)), batch.dtype)

    return images.as_nhwc(op, cast_pictures(op, x, dtype=dtype), data_format, cropped)


@keras.layer("MaxNumBoundingBoxes", ignores="bounding_box_format data_format")
def max_num_bounding_boxes(op: Emitter, data: Any, *, max_number: int, fill_value: int = -1) -> Any:
    if not isinstance(data, Mapping) or "bounding_boxes" not in data:
        return data

    def fitted(x: Value, axis: int) -> Value:
        padded = op.Pad(x, [0, max_number], op.constant(fill_value, x.dtype), [axis])
        return op.Slice(padded, [0], [max_number], [axis])

    found = data["bounding_boxes"]
    boxes, labels = fitted(op.cast(found["boxes"], "float32"), -2), fitted(found["labels"], -1)
    return {**data, "bounding_boxes": {**found, "boxes": boxes, "labels": labels}}
