"""Moving square blocks of pixels into the channels, and back.

With `by_channel`, a block of one channel stays together. Otherwise all the channels of one pixel do.
"""

from __future__ import annotations

from graphferry.exporter.helpers.layout import reshape
from graphferry.exporter.lowering.emitter import Emitter
from graphferry.exporter.lowering.value import Value


def space_to_depth(op: Emitter, x: Value, block: int, *, by_channel: bool) -> Value:
    if x.dtype == "float32" and not by_channel:
        return op.SpaceToDepth(x, blocksize=block)
    images, channels, height, width = (op.size(x, axis) for axis in range(4))
    split = reshape(op, x, images, channels, height / block, block, width / block, block)
    stacked = op.Transpose(split, perm=[0, 1, 3, 5, 2, 4] if by_channel else [0, 3, 5, 1, 2, 4])
    return reshape(op, stacked, images, channels * block**2, height / block, width / block)


def depth_to_space(op: Emitter, x: Value, block: int, *, by_channel: bool) -> Value:
    if x.dtype == "float32":
        return op.DepthToSpace(x, blocksize=block, mode="CRD" if by_channel else "DCR")
    images, depth, height, width = (op.size(x, axis) for axis in range(4))
    channels = depth / block**2
    order = op.ints(channels, block, block) if by_channel else op.ints(block, block, channels)
    split = reshape(op, x, images, order, height, width)
    spread = op.Transpose(split, perm=[0, 1, 4, 2, 5, 3] if by_channel else [0, 3, 4, 1, 5, 2])
    return reshape(op, spread, images, channels, height * block, width * block)
