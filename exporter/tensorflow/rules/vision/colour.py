"""Colour spaces and adjustments. The channels are the last axis."""

from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.tensorflow.dialect import tf


def _channels(op: Emitter, image: Value) -> list[Value]:
    return op.several("Split", 3, image, [1, 1, 1], axis=-1)


def _hue(op: Emitter, rgb: Value) -> tuple[Value, Value, Value]:
    """Return the hue in turns, the brightest channel, and how far the darkest lies below it."""
    red, green, blue = _channels(op, rgb)
    value = op.Max(red, green, blue)
    chroma = value - op.Min(red, green, blue)
    unless_red = op.Where(op.Equal(green, value), (blue - red) / chroma + 2, (red - green) / chroma + 4)
    hue = op.Where(chroma > 0, op.Where(op.Equal(red, value), (green - blue) / chroma, unless_red) / 6, 0)
    return op.Where(hue < 0, hue + 1, hue), value, chroma


def _colour(op: Emitter, hue: Value, value: Value, chroma: Value) -> Value:
    # Red is missing around half a turn, and green and blue are present around one and two thirds.
    shares = op.Clip(op.Abs(hue * 6 - [3, 2, 4]) * [1, -1, -1] + [-1, 2, 2], 0, 1)
    return value - chroma + chroma * shares


def _saturation(op: Emitter, value: Value, chroma: Value) -> Value:
    return op.Where(value > 0, chroma / value, 0)


@tf.rule("RGBToHSV")
def rgb_to_hsv(op: Emitter, rgb: Value) -> Value:
    hue, value, chroma = _hue(op, rgb)
    return op.Concat(hue, _saturation(op, value, chroma), value, axis=-1)


@tf.rule("HSVToRGB")
def hsv_to_rgb(op: Emitter, hsv: Value) -> Value:
    hue, saturation, value = _channels(op, hsv)
    return _colour(op, hue, value, value * saturation)


@tf.rule("AdjustHue")
def adjust_hue(op: Emitter, rgb: Value, turns: Value) -> Value:
    hue, value, chroma = _hue(op, rgb)
    hue = hue + op.cast(turns, rgb.dtype)
    return _colour(op, hue - op.Floor(hue), value, chroma)


@tf.rule("AdjustSaturation")
def adjust_saturation(op: Emitter, rgb: Value, factor: Value) -> Value:
    hue, value, chroma = _hue(op, rgb)
    saturation = op.Clip(_saturation(op, value, chroma) * op.cast(factor, rgb.dtype), 0, 1)
    return _colour(op, hue, value, value * saturation)


@tf.rule("AdjustContrastv2")
def adjust_contrast(op: Emitter, x: Value, factor: Value) -> Value:
    mean = op.ReduceMean(x, [-3, -2])
    return (x - mean) * op.cast(factor, x.dtype) + mean
