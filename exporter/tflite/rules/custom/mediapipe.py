"""The operator that MediaPipe's segmentation models end in."""

from __future__ import annotations

import struct

from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.raw_ops import raw_op
from graphferry.exporter.tflite.dialect import tflite

_SETTINGS = struct.Struct("<3i")  # the padding, and the strides across and down
_PADDINGS = {1: "SAME", 2: "VALID"}


@tflite.rule("Convolution2DTransposeBias")
def conv_transpose(
    op: Emitter,
    x: Value,
    weight: Value,
    bias: Value,
    *,
    custom_options: bytes,
    output_shapes: list[list[int]],
) -> Value:
    sizes = output_shapes[0][1:]
    if len(custom_options) < _SETTINGS.size or len(sizes) != 3 or min(sizes) < 0:
        raise Unsupported("does not state its strides and the size of its result")
    padding, across, down = _SETTINGS.unpack_from(custom_options)
    shape, weight = op.ints(op.size(x, 0), sizes), op.Transpose(weight, perm=[1, 2, 0, 3])
    y: Value = raw_op(
        op, "Conv2DBackpropInput", shape, weight, x, strides=[1, down, across, 1], padding=_PADDINGS[padding]
    )
    return y + bias
