"""Compute only the pixels that a strided convolution reads.

A stage of a ResNet begins with 1 x 1 convolutions of stride 2, which skip three quarters of what the block
before has computed.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import AnyValue, Editor
from graphferry.exporter.rewrites.layout.equal_sizes import ImageSizes
from graphferry.exporter.rewrites.matching import (
    attribute,
    is_float32,
    is_one_of,
    may_merge,
    operands,
    producer,
    rank_of,
    shape_of,
)
from graphferry.ir.onnx.emit.value import type_of
from graphferry.ir.onnx.traits import ELEMENTWISE
from graphferry.ir.types import static

_PER_PIXEL = (*ELEMENTWISE, "BatchNormalization")
_MOST_NODES = 32


def move_strides_back(editor: Editor) -> None:
    """
    Before:  Conv(Relu(x + Conv(y, 3 x 3)), 1 x 1, strides=2)
    After:   Conv(Relu(every second pixel of x + Conv(y, 3 x 3, strides=2)), 1 x 1)
    Needs:   readers that all skip the same pixels, and sums of images whose sizes are proven equal
    """
    skipping = [conv for conv in editor.nodes_of(["Conv"]) if _skipped(conv)]
    if not skipping:
        return
    sources = [producer(conv.inputs[0], conv, "Conv", *_PER_PIXEL) for conv in skipping]
    exact = editor.exact_values()
    lasts = [node for node in dict.fromkeys(sources) if node is not None and node.outputs[0] not in exact]
    editor.rewrite(functools.partial(_move_stride, ImageSizes.of(editor.nodes())), lasts)


def _move_stride(images: ImageSizes, op: Editor, last: Node) -> None:
    result = last.outputs[0]
    if any(position != 0 or not may_merge(reader, last) for reader, position in result.uses()):
        return
    readers = result.consumers()
    strides = _skipped(readers[0])
    if not strides or any(_skipped(reader) != strides for reader in readers):
        return
    block = _block_before(last, images)
    if not any(node.op_type == "Conv" for node in block):
        return
    smaller = _Subsampler(op, block, strides).subsampled(result)
    for reader in readers:
        op.change(reader, [smaller, *reader.inputs[1:]], strides=None)


def _skipped(node: Node) -> tuple[int, ...] | None:
    """Return the strides of a convolution that reads single pixels, and not all of them."""
    strides = tuple(attribute(node, "strides", ()))
    return strides if _is_pointwise(node) and max(strides, default=1) > 1 else None


def _is_pointwise(node: Node) -> bool:
    is_1x1 = is_one_of(node, "Conv") and shape_of(node.inputs[1])[2:] == (1, 1)
    return is_1x1 and not any(attribute(node, "pads", ()))


def _passes_stride_on(node: Node) -> bool:
    """Whether each pixel of the result comes from that pixel of the inputs."""
    return node.op_type != "Conv" or (_is_pointwise(node) and not _skipped(node))


def _images_read(node: Node) -> list[Value]:
    """Return the inputs with more than one pixel. The others are the same wherever they are read."""
    if node.op_type not in ELEMENTWISE:
        return operands(node)[:1]
    return [x for x in operands(node) if set(shape_of(x)[-2:]) - {1}]


def _block_before(last: Node, images: ImageSizes) -> set[Node]:
    """Return the nodes that can skip pixels, since nothing but the way to `last` reads them."""
    block: set[Node] = set()
    pending = [last]
    while pending and len(block) < _MOST_NODES:
        node = pending.pop()
        if node in block or not _can_skip_pixels(node, images):
            continue
        block.add(node)
        for x in _images_read(node) if _passes_stride_on(node) else ():
            earlier = producer(x, node, "Conv", *_PER_PIXEL)
            is_subsampled = all(reader in block and _passes_stride_on(reader) for reader in x.consumers())
            if earlier is not None and is_subsampled:
                pending.append(earlier)
    return block


def _can_skip_pixels(node: Node, images: ImageSizes) -> bool:
    read = _images_read(node)
    if len(node.outputs) > 1 or attribute(node, "training_mode"):
        return False
    if any(type_of(x).shape is None for x in operands(node)):
        return False
    if not all(rank_of(x) == 4 and is_float32(x) for x in (*read, node.outputs[0])):
        return False
    if node.op_type == "Conv":
        return _explicit_pads(node) is not None
    # Sizes of 7 and 8 must stay an error, and both would become 4.
    return len({tuple(images.sizes(x)[2:]) for x in read}) == 1


def _explicit_pads(conv: Node) -> list[int] | None:
    """Return the padding, unless it depends on the image's size."""
    mode = attribute(conv, "auto_pad", "NOTSET")
    if not mode.startswith("SAME"):
        return list(attribute(conv, "pads", [0, 0, 0, 0]))
    kernel = static(shape_of(conv.inputs[1])[2:])
    if kernel is None or {*attribute(conv, "strides", ()), *attribute(conv, "dilations", ())} - {1}:
        return None
    less = [(size - 1) // 2 for size in kernel]
    more = [size // 2 for size in kernel]
    return less + more if mode == "SAME_UPPER" else more + less


class _Subsampler:
    def __init__(self, op: Editor, block: set[Node], strides: Sequence[int]) -> None:
        self._op = op
        self._block = block
        self._strides = list(strides)
        self._done: dict[Value, AnyValue] = {}

    def subsampled(self, x: Value) -> AnyValue:
        if x not in self._done:
            node = x.producer()
            self._done[x] = self._recomputed(node) if node in self._block else self._picked(x)
        return self._done[x]

    def _picked(self, x: Value) -> AnyValue:
        """A Slice would leave onnxruntime's blocked layout, and max pooling loses NaN and -inf."""
        return self._op.AveragePool(x, kernel_shape=[1, 1], strides=self._strides)

    def _recomputed(self, node: Node) -> AnyValue:
        read = _images_read(node)
        if node.op_type != "Conv" or (_passes_stride_on(node) and read[0].producer() in self._block):
            inputs = [self.subsampled(x) if x in read else x for x in node.inputs]
            return self._op.variant(node, inputs)[0]
        strides = np.multiply(attribute(node, "strides", 1), self._strides).tolist()
        pads = _explicit_pads(node)
        return self._op.variant(node, node.inputs, strides=strides, pads=pads, auto_pad=None)[0]
