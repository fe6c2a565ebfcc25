"""Reshaping, cropping, padding and upsampling."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphferry.exporter.composites.nn.resizing import repeat_pixels
from graphferry.exporter.composites.tensor.layout import moved
from graphferry.exporter.keras.dialect import keras, keras_version
from graphferry.exporter.keras.images import as_nhwc, resize
from graphferry.exporter.keras.windows import (
    Sizes,
    in_channels_first,
    is_channels_last,
    per_axis,
    spatial_axes,
)
from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.tensorflow.images import bilinear

_TO_THE_END = np.iinfo(np.int64).max


@keras.layer("Flatten")
def flatten(op: Emitter, x: Value, *, data_format: str | None) -> Value:
    """It gives the same order in both formats: the channels come last."""
    return op.Flatten(x if is_channels_last(data_format) or x.rank < 3 else moved(op, x, 1, -1), axis=1)


@keras.layer("Reshape")
def reshape(op: Emitter, x: Value, *, target_shape: Sequence[int]) -> Value:
    return op.Reshape(x, [0, *target_shape])


@keras.layer("Permute")
def permute(op: Emitter, x: Value, *, dims: Sequence[int]) -> Value:
    return op.Transpose(x, perm=[0, *dims])


@keras.layer("RepeatVector")
def repeat_vector(op: Emitter, x: Value, *, n: int) -> Value:
    return op.Expand(op.Unsqueeze(x, [1]), [1, n, 1])


def _margins(x: Value, margins: Any) -> tuple[list[int], list[int]]:
    """Return those before each spatial axis, and those after. A single axis has one pair, not a list."""
    before, after = np.broadcast_to(margins, (x.rank - 2, 2)).T.tolist()
    return before, after


@keras.layer("Cropping1D Cropping2D Cropping3D")
def crop(op: Emitter, x: Value, *, cropping: Any, data_format: str | None) -> Value:
    before, after = _margins(x, cropping)
    return op.Slice(x, before, [-count or _TO_THE_END for count in after], spatial_axes(x, data_format))


@keras.layer("ZeroPadding1D ZeroPadding2D ZeroPadding3D")
def pad(op: Emitter, x: Value, *, padding: Any, data_format: str | None) -> Value:
    before, after = _margins(x, padding)
    if is_channels_last(data_format):
        return op.Pad(x, [0, *before, 0, 0, *after, 0])
    return op.Pad(x, [0, 0, *before, 0, 0, *after])


@keras.layer("UpSampling1D UpSampling2D UpSampling3D")
def upsample(
    op: Emitter, x: Value, *, size: Sizes, data_format: str | None, interpolation: str = "nearest"
) -> Value:
    factors = op.ints(per_axis(size, x.rank - 2))
    if interpolation == "nearest":
        return in_channels_first(op, x, data_format, lambda x: repeat_pixels(op, x, factors))

    def interpolated(image: Value) -> Value:
        new_size = op.Shape(image, start=1, end=3) * factors
        # Keras as a package of its own, before 2.4, lined up the pixels' corners and not their centres.
        if keras_version(op) < (2, 4) and not op.source["keras_version"].endswith("-tf"):
            return bilinear(op, image, new_size, align_corners=False, half_pixel_centers=False)
        return resize(op, image, new_size, interpolation)

    return as_nhwc(op, x, data_format, interpolated)
