"""The values and nodes that matchers read. Only an `Editor` changes them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from graphferry.custom_ops.tuned import DOMAIN
from graphferry.protos import onnx_outline as pb
from graphferry.runtime.optimizer.graph import Size

# What op types begin with.
TUNED = f"{DOMAIN}."  # our kernels
BLOCKED = "com.microsoft.nchwc."  # onnxruntime's, on [N, C/block, H, W, block] that is declared [N, C, H, W]
FUSED = "com.microsoft."  # its other fusions


@dataclass(eq=False)
class Value:
    """An optional input that is left out is a value too, with an empty name."""

    name: str
    dtype: str | None = None
    shape: tuple[Size, ...] | None = None
    producer: Node | None = field(default=None, repr=False)  # None for what an outer graph computes
    readers: list[Node] = field(default_factory=list, repr=False)  # a node is here once for each use
    is_output: bool = False  # of its graph, or read by a branch or a loop's body
    read: Callable[[], NDArray[Any] | None] | None = field(default=None, repr=False)  # of a constant

    @property
    def array(self) -> NDArray[Any] | None:
        """The elements of a constant, read-only. An input with a default is no constant."""
        return self.read() if self.read else None

    @property
    def scalar(self) -> Any:
        """The number in a constant of one element and any rank, or None."""
        array = self.array
        return None if array is None or array.size != 1 else array.item()

    @property
    def rank(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    @property
    def only_reader(self) -> Node | None:
        """The one node that needs this value, if nothing else does."""
        return self.readers[0] if len(self.readers) == 1 and not self.is_output else None

    def made_by(self, *op_types: str) -> Node | None:
        return self.producer if self.producer and self.producer.op_type in op_types else None

    def read_by(self, *op_types: str) -> list[Node]:
        return [reader for reader in self.readers if reader.op_type in op_types]

    def read_only_by(self, *op_types: str) -> Node | None:
        reader = self.only_reader
        return reader if reader and reader.op_type in op_types else None


@dataclass(eq=False)
class Node:
    # With its domain in front, unless that is ONNX's own. It is empty if the node has to stay as it is.
    op_type: str
    inputs: list[Value]
    outputs: list[Value]
    proto: pb.Node = field(repr=False)
    is_removed: bool = False

    @property
    def output(self) -> Value:
        return self.outputs[0] if self.outputs else Value("")

    def input(self, position: int) -> Value:
        return self.inputs[position] if position < len(self.inputs) else Value("")

    def other_input(self, value: Value) -> Value:
        return self.input(1) if self.input(0) is value else self.input(0)

    @property
    def attributes(self) -> dict[str, Any]:
        """Those that are numbers, text or lists of numbers, as `Editor.add` takes them."""
        found = {attribute.name: _plain(attribute) for attribute in self.proto.attribute}
        return {name: value for name, value in found.items() if value is not None}

    def attribute(self, name: str, default: Any = None) -> Any:
        return self.attributes.get(name, default)


# ONNX's numbers for the types of attributes.
_FLOAT, _INT, _STRING, _FLOATS, _INTS = 1, 2, 3, 6, 7


def _plain(attribute: pb.Attribute) -> Any:
    if attribute.type == _STRING:
        return attribute.s.decode(errors="replace")
    if attribute.type in (_FLOATS, _INTS):
        return list(attribute.floats or attribute.ints)
    return {_FLOAT: attribute.f, _INT: attribute.i}.get(attribute.type)


def as_attribute(name: str, value: Any) -> pb.Attribute:
    if isinstance(value, str):
        return pb.Attribute(name=name, type=_STRING, s=value.encode())
    if isinstance(value, list | tuple):
        if all(map(_is_integer, value)):
            return pb.Attribute(name=name, type=_INTS, ints=map(int, value))
        return pb.Attribute(name=name, type=_FLOATS, floats=map(float, value))
    if _is_integer(value):
        return pb.Attribute(name=name, type=_INT, i=int(value))
    return pb.Attribute(name=name, type=_FLOAT, f=float(value))


def _is_integer(number: Any) -> bool:
    return hasattr(number, "__index__")
