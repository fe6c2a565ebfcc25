"""Pooling over sliding windows, and its gradients."""

import math
from dataclasses import replace

from graphferry.exporter.composites.nn import patches, pooling, pooling_ranges
from graphferry.exporter.composites.nn.padding import Window, pad_spatial
from graphferry.exporter.composites.tensor.layout import along, merge_axes
from graphferry.exporter.lowering import Const, Emitter, Ints, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.windows import (
    Sizes,
    blank_nchw,
    from_nchw,
    in_nchw,
    spatial,
    to_nchw,
    unambiguous,
    window_of,
)
from graphferry.ir.types import DType


def _window(ksize: Sizes, strides: Sizes, padding: str, data_format: str, explicit: Sizes = ()) -> Window:
    return window_of(spatial(ksize, data_format), strides, padding, data_format, (), explicit)


@tf.rule("MaxPool MaxPool3D")
def max_pool(
    op: Emitter,
    x: Value,
    *,
    ksize: Sizes,
    strides: Sizes,
    padding: str,
    data_format: str,
    explicit_paddings: Sizes = (),
) -> Value:
    if data_format == "NHWC" and ksize[3] > 1 and list(ksize) == list(strides) == [1, 1, 1, ksize[3]]:
        grouped = op.reshape(x, op.Shape(x, end=3), op.size(x, 3) / ksize[3], ksize[3])
        return op.ReduceMax(grouped, [4], keepdims=0)
    window = _window(ksize, strides, padding, data_format, explicit_paddings)
    x = to_nchw(op, x, data_format)
    y = pooling.max_pool(op, x, unambiguous(window, x))
    if x.rank == 5:
        # This kernel lets a maximum be -inf, unless the window reaches into the padding.
        is_more = pad_spatial(op, op.cast(x > -math.inf, "float32"), window.computed_pads(op, x), 1)
        y = op.Where(pooling.max_pool(op, is_more, replace(window, pads=[0] * 6)) > 0, y, -math.inf)
    return from_nchw(op, y, data_format)


@tf.rule("MaxPoolV2")
def max_pool_v2(
    op: Emitter, x: Value, ksize: Ints, strides: Ints, *, padding: str, data_format: str
) -> Value:
    if ksize.constant is not None and strides.constant is not None:
        window = {"ksize": ksize.constant.tolist(), "strides": strides.constant.tolist()}
        return max_pool(op, x, padding=padding, data_format=data_format, **window)
    x, ranges = to_nchw(op, x, data_format), []
    for axis, position in enumerate(map(data_format.index, "CHW"), 1):
        size, taps, stride = op.size(x, axis), op.Gather(ksize, position), op.Gather(strides, position)
        count = (size + stride - (1 if padding == "SAME" else taps)) / stride
        starts = op.Range(0, count, 1) * stride - op.Max((count - 1) * stride + taps - size, 0) / 2
        ranges.append(pooling_ranges.Ranges(starts, starts + taps))
    pooled = pooling_ranges.pool(op, op.Unsqueeze(x, [1]), ranges, average=False)  # over the channels too
    return from_nchw(op, op.Squeeze(pooled, [1]), data_format)


@tf.rule("AvgPool AvgPool3D")
def average_pool(
    op: Emitter, x: Value, *, ksize: Sizes, strides: Sizes, padding: str, data_format: str
) -> Value:
    window = _window(ksize, strides, padding, data_format)
    return in_nchw(op, x, data_format, lambda x: pooling.average_pool(op, x, unambiguous(window, x)))


def _image_starts(op: Emitter, x: Value) -> Value:
    """Return where each image starts in the flattened batch."""
    return along(op, op.Range(0, op.size(x, 0), 1) * op.ReduceProd(op.Shape(x, start=1), keepdims=0), 0, 4)


@tf.rule("MaxPoolWithArgmax", index_dtype="Targmax")
def max_pool_with_argmax(
    op: Emitter,
    x: Value,
    *,
    ksize: Sizes,
    strides: Sizes,
    padding: str,
    include_batch_in_index: bool,
    index_dtype: DType,
) -> tuple[Value, Value]:
    x, window = to_nchw(op, x), _window(ksize, strides, padding, "NHWC")
    places = from_nchw(op, pooling.places_of_maxima(op, x, window)) * op.size(x, 1) + op.Range(
        0, op.size(x, 1), 1
    )
    places = places + _image_starts(op, x) if include_batch_in_index else places
    return from_nchw(op, pooling.max_pool(op, x, window)), op.cast(places, index_dtype)


@tf.rule("MaxPoolGradWithArgmax", ignores="ksize strides padding")
def unpool(op: Emitter, x: Value, gradient: Value, places: Value, *, include_batch_in_index: bool) -> Value:
    places = (
        op.cast(places, "int64")
        if include_batch_in_index
        else op.cast(places, "int64") + _image_starts(op, x)
    )
    blank = op.Expand(op.constant(0, x.dtype), op.ints(op.Size(x)))
    summed = op.ScatterElements(blank, op.Reshape(places, [-1]), op.Reshape(gradient, [-1]), reduction="add")
    return op.reshape(summed, op.Shape(x))


@tf.rule("MaxPoolGrad")
def max_pool_gradient(
    op: Emitter,
    x: Value,
    y: Value,
    gradient: Value,
    *,
    ksize: Sizes,
    strides: Sizes,
    padding: str,
    data_format: str,
    explicit_paddings: Sizes = (),
) -> Value:
    x, window = to_nchw(op, x, data_format), _window(ksize, strides, padding, data_format, explicit_paddings)
    places, sizes = pooling.places_of_maxima(op, x, window), op.Shape(x, start=2)
    return in_nchw(
        op, gradient, data_format, lambda gradient: pooling_ranges.unpool(op, gradient, places, sizes, "add")
    )


@tf.rule("MaxPool3DGrad")
def volume_max_pool_gradient(
    op: Emitter,
    x: Value,
    y: Value,
    gradient: Value,
    *,
    ksize: Sizes,
    strides: Sizes,
    padding: str,
    data_format: str,
) -> Value:
    """In three dimensions the gradient goes to every tap that is close to the maximum, not to the first."""
    x, window = to_nchw(op, x, data_format), _window(ksize, strides, padding, data_format)
    y, gradient = (op.Unsqueeze(to_nchw(op, pooled, data_format), [2]) for pooled in (y, gradient))
    taps = op.Where(op.Abs(patches.extract(op, x, window) - y) < 1e-5, gradient, 0)
    return from_nchw(op, patches.fold(op, taps, window, x), data_format)


@tf.rule("MaxPoolGradV2")
def max_pool_gradient_v2(
    op: Emitter,
    x: Value,
    y: Value,
    gradient: Value,
    ksize: Const[list[int]],
    strides: Const[list[int]],
    *,
    padding: str,
    data_format: str,
) -> Value:
    return max_pool_gradient(
        op, x, y, gradient, ksize=ksize, strides=strides, padding=padding, data_format=data_format
    )


@tf.rule("MaxPoolGradGrad")
def at_maxima(
    op: Emitter,
    x: Value,
    y: Value,
    values: Value,
    *,
    ksize: Sizes,
    strides: Sizes,
    padding: str,
    data_format: str,
) -> Value:
    x, values = to_nchw(op, x, data_format), to_nchw(op, values, data_format)
    places = pooling.places_of_maxima(op, x, _window(ksize, strides, padding, data_format))
    picked = op.GatherElements(merge_axes(op, values, 2, x.rank), merge_axes(op, places, 2, x.rank), axis=2)
    return from_nchw(op, op.reshape(picked, op.Shape(places)), data_format)


@tf.rule("MaxPoolGradGradV2")
def at_maxima_v2(
    op: Emitter,
    x: Value,
    y: Value,
    values: Value,
    ksize: Const[list[int]],
    strides: Const[list[int]],
    *,
    padding: str,
    data_format: str,
) -> Value:
    return at_maxima(op, x, y, values, ksize=ksize, strides=strides, padding=padding, data_format=data_format)


@tf.rule("AvgPoolGrad AvgPool3DGrad")
def average_pool_gradient(
    op: Emitter, shape: Ints, gradient: Value, *, ksize: Sizes, strides: Sizes, padding: str, data_format: str
) -> Value:
    x, window = blank_nchw(op, shape, data_format), _window(ksize, strides, padding, data_format)
    ones = op.Expand(op.constant(1, gradient.dtype), op.ints(1, 1, op.Shape(x, start=2)))
    shares = op.Unsqueeze(to_nchw(op, gradient, data_format), [2]) / op.ReduceSum(
        patches.extract(op, ones, window), [2]
    )
    taps = op.Expand(shares, [math.prod(window.kernel), *[1] * len(window.kernel)])
    return from_nchw(op, patches.fold(op, taps, window, x), data_format)
