"""Declare that both sides of a residual sum have the same shape, where the image's size is unknown.

Only then does onnxruntime fuse the sum, and the activation after it, into a convolution. ONNX's own inference
forgets an unknown size at the first convolution.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from onnx_ir import Node, Value

from graphferry.exporter.rewrites.editor import Editor
from graphferry.exporter.rewrites.layout.any_layout import ELEMENTWISE
from graphferry.exporter.rewrites.matching import attribute, is_one_of, operands, shape_of, type_of
from graphferry.ir.onnx.emit.graph import declare
from graphferry.ir.types import Type, static


class _Unknown(NamedTuple):
    """(base + offset) // divisor, where the base is a named size."""

    base: str
    offset: int = 0
    divisor: int = 1

    def then(self, offset: int, divisor: int) -> _Unknown:
        return _Unknown(self.base, self.offset + offset * self.divisor, self.divisor * divisor)


Size = int | _Unknown


def declare_equal_sizes(editor: Editor) -> None:
    images = _Images()
    for node in editor.graph:  # not in subgraphs, where a name would stand for another size on each run
        if node.outputs and len(shape_of(node.outputs[0])) == 4 and not node.domain:
            images.follow(node)
            if is_one_of(node, "Add") and static(shape_of(node.outputs[0])) is None:
                images.declare_if_equal(*operands(node))


class _Images:
    def __init__(self) -> None:
        self._sizes: dict[Value, Sequence[Size]] = {}
        self._names: dict[_Unknown, str] = {}

    def sizes(self, x: Value) -> Sequence[Size]:
        return self._sizes[x] if x in self._sizes else _completed(x, {})

    def follow(self, node: Node) -> None:
        found: dict[int, Size] = {}
        if node.op_type == "Conv":
            found = _after_convolution(node, self.sizes(operands(node)[0]))
        elif node.op_type in ("BatchNormalization", "GlobalAveragePool"):
            found = dict(enumerate(self.sizes(operands(node)[0])))
        elif node.op_type in ELEMENTWISE and all(type_of(x).shape is not None for x in operands(node)):
            shapes = [[1, 1, 1, 1, *self.sizes(x)][-4:] for x in operands(node)]
            choices = [set(sizes) - {1} for sizes in zip(*shapes, strict=True)]
            found = {axis: sizes.pop() for axis, sizes in enumerate(choices) if len(sizes) == 1}
        self._sizes[node.outputs[0]] = _completed(node.outputs[0], found)

    def declare_if_equal(self, first: Value, second: Value) -> None:
        if self.sizes(first) == self.sizes(second) and first.producer() and second.producer():
            shape = tuple(self._name(size, f"{first.name}.{i}") for i, size in enumerate(self.sizes(first)))
            for x in (first, second):
                declare(x, Type(type_of(x).dtype, shape))

    def _name(self, size: Size, new_name: str) -> int | str:
        if isinstance(size, int):
            return size
        return size.base if size == _Unknown(size.base) else self._names.setdefault(size, new_name)


def _completed(x: Value, found: dict[int, Size]) -> list[Size]:
    """Inference knows best where it has a number. A size that nothing knows gets a name of its own."""
    return [
        size if isinstance(size, int) else found.get(axis, _Unknown(size or f"{x.name}.{axis}"))
        for axis, size in enumerate(shape_of(x))
    ]


def _after_convolution(node: Node, sizes: Sequence[Size]) -> dict[int, Size]:
    kernel = static(shape_of(node.inputs[1])[2:])
    if not kernel or len(sizes) != 4:
        return {}
    strides, dilations = (attribute(node, name, [1, 1]) for name in ("strides", "dilations"))
    pads, found = attribute(node, "pads", [0] * 4), {0: sizes[0]}
    for i, size in enumerate(sizes[2:]):
        lost = dilations[i] * (kernel[i] - 1) - pads[i] - pads[i + 2]
        if attribute(node, "auto_pad", "").startswith("SAME"):
            lost = 0 if dilations[i] == 1 else None
        if isinstance(size, _Unknown) and lost is not None:
            found[i + 2] = size.then(strides[i] - 1 - lost, strides[i])
    return found
