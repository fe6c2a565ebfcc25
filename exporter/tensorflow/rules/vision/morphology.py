"""Morphological dilation. TensorFlow writes erosion with it too."""

import math

from graphferry.exporter.composites.nn import convolution, patches
from graphferry.exporter.composites.nn.padding import Window
from graphferry.exporter.composites.tensor.layout import with_trailing_axes
from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.windows import Sizes, from_nchw, to_nchw, window_of
from graphferry.ir.types import lowest


def _raised_taps(
    op: Emitter, x: Value, weight: Value, strides: Sizes, rates: Sizes, padding: str
) -> tuple[Value, Window]:
    """Return each tap plus its weight, as [images, channels, taps, *places]. The padding is lowest."""
    weight = op.Transpose(weight, perm=[2, 0, 1])
    window = window_of(convolution.kernel_of(op.Unsqueeze(weight, [0])), strides, padding, "NHWC", rates)
    is_inside = patches.extract(op, op.Expand(1, op.ints(1, 1, op.Shape(x, start=2))), window) > 0
    raised = patches.extract(op, x, window) + with_trailing_axes(op, op.Flatten(weight, axis=1), 2)
    return op.Where(is_inside, raised, lowest(x.dtype)), window


@tf.rule("Dilation2D")
def dilation(op: Emitter, x: Value, weight: Value, *, strides: Sizes, rates: Sizes, padding: str) -> Value:
    raised, _ = _raised_taps(op, to_nchw(op, x), weight, strides, rates, padding)
    return from_nchw(op, op.ReduceMax(raised, [2], keepdims=0))


def _at_best_taps(op: Emitter, raised: Value, window: Window, gradient: Value) -> Value:
    taps = with_trailing_axes(op, op.Range(0, math.prod(window.kernel), 1), 2)
    return op.Where(op.Equal(op.ArgMax(raised, axis=2), taps), op.Unsqueeze(to_nchw(op, gradient), [2]), 0)


@tf.rule("Dilation2DBackpropInput")
def dilation_input_gradient(
    op: Emitter, x: Value, weight: Value, gradient: Value, *, strides: Sizes, rates: Sizes, padding: str
) -> Value:
    x = to_nchw(op, x)
    raised, window = _raised_taps(op, x, weight, strides, rates, padding)
    return from_nchw(op, patches.fold(op, _at_best_taps(op, raised, window, gradient), window, x))


@tf.rule("Dilation2DBackpropFilter")
def dilation_filter_gradient(
    op: Emitter, x: Value, weight: Value, gradient: Value, *, strides: Sizes, rates: Sizes, padding: str
) -> Value:
    raised, window = _raised_taps(op, to_nchw(op, x), weight, strides, rates, padding)
    summed = op.ReduceSum(_at_best_taps(op, raised, window, gradient), [0, 3, 4], keepdims=0)
    return op.Reshape(op.Transpose(summed, perm=[1, 0]), op.Shape(weight))
