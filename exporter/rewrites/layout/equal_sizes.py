"""Declare that both sides of a residual sum have the same shape, where the image's size is unknown.

Only then does onnxruntime fuse the sum, and the activation after it, into a convolution. ONNX's own inference
forgets an unknown size at the first convolution.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import (
    Editor,
)
from graphferry.exporter.rewrites.matching import (
    attribute,
    operands,
    rank_of,
    shape_of,
)
from graphferry.ir.onnx.emit.graph import declare
from graphferry.ir.onnx.emit.value import type_of
from graphferry.ir.onnx.traits import ELEMENTWISE
from graphferry.ir.types import Type, static


class _Formula(NamedTuple):
    """(base + offset) // divisor, where the base is a named size."""

    base: str
    offset: int = 0
    divisor: int = 1

    def then(self, offset: int, divisor: int) -> _Formula:
        """Return (self + offset) // divisor."""
        return _Formula(self.base, self.offset + offset * self.divisor, self.divisor * divisor)


Size = int | _Formula


def declare_equal_sizes(editor: Editor) -> None:
    """
    Before:  Add(a: [n, 64, ?, ?], b: [n, 64, ?, ?])
    After:   Add(a: [n, 64, h, w], b: [n, 64, h, w]). No node changes.
    Needs:   sizes that follow from the same named ones by the same strides and padding
    """
    images = ImageSizes()
    for node in editor.root:  # not in subgraphs, where a name would stand for another size on each run
        if not _gives_image(node):
            continue
        images.follow(node)
        if node.op_type == "Add" and static(shape_of(node.outputs[0])) is None:
            images.declare_if_equal(*operands(node))


def _gives_image(node: Node) -> bool:
    return not node.domain and bool(node.outputs) and rank_of(node.outputs[0]) == 4


class ImageSizes:
    """The sizes of images, as numbers or as formulas. Two that compare equal are equal in every run."""

    def __init__(self) -> None:
        self._sizes: dict[Value, Sequence[Size]] = {}
        self._names: dict[_Formula, str] = {}

    @classmethod
    def of(cls, nodes: Sequence[Node]) -> ImageSizes:
        images = cls()
        for node in filter(_gives_image, nodes):
            images.follow(node)
        return images

    def sizes(self, x: Value) -> Sequence[Size]:
        return self._sizes[x] if x in self._sizes else _completed(x, {})

    def follow(self, node: Node) -> None:
        """Work out the sizes of a node's result."""
        found: dict[int, Size] = {}
        if node.op_type == "Conv":
            found = _after_convolution(node, self.sizes(operands(node)[0]))
        elif node.op_type in ("BatchNormalization", "GlobalAveragePool"):
            found = dict(enumerate(self.sizes(operands(node)[0])))
        elif node.op_type in ELEMENTWISE and all(type_of(x).shape is not None for x in operands(node)):
            found = _after_broadcast([self.sizes(x) for x in operands(node)])
        self._sizes[node.outputs[0]] = _completed(node.outputs[0], found)

    def declare_if_equal(self, first: Value, second: Value) -> None:
        if self.sizes(first) == self.sizes(second) and first.producer() and second.producer():
            shape = tuple(self._name(size, f"{first.name}.{i}") for i, size in enumerate(self.sizes(first)))
            for x in (first, second):
                declare(x, Type(type_of(x).dtype, shape))

    def _name(self, size: Size, new_name: str) -> int | str:
        if isinstance(size, int):
            return size
        if size == _Formula(size.base):
            return size.base
        return self._names.setdefault(size, new_name)


def _completed(x: Value, found: Mapping[int, Size]) -> list[Size]:
    """Inference knows best where it has a number. A size that nothing knows gets a name of its own."""
    sizes: list[Size] = []
    for axis, inferred in enumerate(shape_of(x)):
        if isinstance(inferred, int):
            sizes.append(inferred)
        else:
            sizes.append(found.get(axis, _Formula(inferred or f"{x.name}.{axis}")))
    return sizes


def _after_broadcast(shapes: Sequence[Sequence[Size]]) -> dict[int, Size]:
    padded = [[1, 1, 1, 1, *shape][-4:] for shape in shapes]
    found = {}
    for axis, sizes in enumerate(zip(*padded, strict=True)):
        others = set(sizes) - {1}
        if len(others) == 1:
            found[axis] = others.pop()
    return found


def _after_convolution(node: Node, sizes: Sequence[Size]) -> dict[int, Size]:
    kernel = static(shape_of(node.inputs[1])[2:])
    if not kernel or len(sizes) != 4:
        return {}
    strides = attribute(node, "strides", [1, 1])
    dilations = attribute(node, "dilations", [1, 1])
    pads = attribute(node, "pads", [0, 0, 0, 0])
    pads_itself = attribute(node, "auto_pad", "").startswith("SAME")
    found = {0: sizes[0]}
    for i, size in enumerate(sizes[2:]):
        if not isinstance(size, _Formula) or (pads_itself and dilations[i] != 1):
            continue
        lost = 0 if pads_itself else dilations[i] * (kernel[i] - 1) - pads[i] - pads[i + 2]
        found[i + 2] = size.then(strides[i] - 1 - lost, strides[i])
    return found
