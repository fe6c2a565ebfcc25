"""A read-only view of an ONNX graph, in which to look for patterns."""

from __future__ import annotations

import functools
from collections import ChainMap
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphferry.protos import onnx_outline as pb

# By ONNX's number for a dtype: its name, and the field that holds its elements where `raw_data` does not.
DTYPES = {
    1: ("float32", "float_data"),
    2: ("uint8", "int32_data"),
    3: ("int8", "int32_data"),
    4: ("uint16", "int32_data"),
    5: ("int16", "int32_data"),
    6: ("int32", "int32_data"),
    7: ("int64", "int64_data"),
    9: ("bool", "int32_data"),
    10: ("float16", "int32_data"),
    11: ("float64", "double_data"),
    12: ("uint32", "uint64_data"),
    13: ("uint64", "uint64_data"),
}
_OWN_DOMAINS = ("", "ai.onnx")
_ATTRIBUTE_FIELDS = {1: "f", 2: "i", 3: "s", 4: "t", 6: "floats", 7: "ints"}
# How their op types begin.
_NEVER_FOLDED = ("Bernoulli", "DequantizeLinear", "If", "Loop", "Multinomial", "Random", "Scan")
_SELECTING = ("Compress", "NonMaxSuppression", "NonZero", "Unique")
# After its passes, onnxruntime adds casts to run float16 nodes in float32. Their names begin so.
_WIDENED = "InsertedPrecisionFreeCast_"

Size = int | str | None  # fixed, named or unknown


@dataclass(eq=False)
class Value:
    """An optional input that is left out is a value too, with an empty name."""

    name: str
    dtype: str | None = None
    shape: tuple[Size, ...] | None = None
    is_constant: bool = False  # onnxruntime knows it before any run, though `array` may not
    is_output: bool = False  # of its graph
    is_selection: bool = False  # its sizes may depend on how many elements some node has picked
    is_defined: bool = True
    producer: Node | None = field(default=None, repr=False)
    readers: list[Node] = field(default_factory=list, repr=False)
    tensor: pb.Tensor | None = field(default=None, repr=False)

    @property
    def rank(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    @functools.cached_property
    def array(self) -> NDArray[Any] | None:
        """The elements of a small constant."""
        source, dtypes = self, []
        while source.is_constant and (cast := source.made_by("Cast")):
            dtypes.append(source.dtype)
            source = cast.input(0)
        array = None if source.tensor is None or None in dtypes else elements(source.tensor)
        return None if array is None else functools.reduce(np.ndarray.astype, reversed(dtypes), array)

    @property
    def scalar(self) -> Any:
        """The number in a constant of one element and any rank, or None."""
        return None if self.array is None or self.array.size != 1 else self.array.item()

    @property
    def is_barrier(self) -> bool:
        """Whether this is a copy that an export has made, to break a pattern."""
        copy = self.made_by("Expand Max")
        return copy is not None and (len(copy.inputs) == 1 or copy.input(1).shape == (0,))

    def made_by(self, op_types: str) -> Node | None:
        return self.producer if self.producer and self.producer.is_one_of(op_types) else None

    def read_by(self, op_types: str) -> list[Node]:
        return [reader for reader in self.readers if reader.is_one_of(op_types)]

    def before(self, op_types: str) -> Value:
        """Go back through nodes of these types, by their first inputs."""
        value = self
        while node := value.made_by(op_types):
            value = node.input(0)
        return value

    def after(self, op_types: str) -> Iterator[Value]:
        """Yield this value, and each that nodes of these types make of it."""
        pending, seen = [self], {self}
        while pending:
            value = pending.pop()
            yield value
            following = [node.output for node in value.read_by(op_types) if node.output not in seen]
            seen.update(following)
            pending += following


@dataclass(eq=False)
class Node:
    op_type: str  # with its domain in front, unless that is ONNX's own
    name: str
    inputs: list[Value]
    outputs: list[Value]
    depth: int  # how many branches and loops are around it
    opset: int  # of ONNX's own operators, in the node's model
    proto: pb.Node = field(repr=False)
    inner: list[Node] = field(default_factory=list, repr=False)  # the nodes of its subgraphs

    @property
    def output(self) -> Value:
        return self.outputs[0] if self.outputs else Value("")

    def input(self, position: int) -> Value:
        return self.inputs[position] if position < len(self.inputs) else Value("")

    def other_input(self, value: Value) -> Value:
        return self.input(1) if self.input(0) is value else self.input(0)

    def is_one_of(self, op_types: str) -> bool:
        return self.op_type in op_types.split()

    def attribute(self, name: str, default: Any = None) -> Any:
        for attribute in self.proto.attribute:
            if attribute.name == name and attribute.type in _ATTRIBUTE_FIELDS:
                return getattr(attribute, _ATTRIBUTE_FIELDS[attribute.type])
        return default

    def ints(self, name: str, position: int) -> list[int] | None:
        """Return a list that is an attribute in old opsets and an input in new ones, or None if unknown."""
        value = self.input(position)
        if not value.name:
            return list(self.attribute(name, ()))
        return None if value.array is None else list(value.array.flat)


def nodes_of(model: pb.Model, weights: Collection[str] = ()) -> list[Node]:
    """Return the nodes of a model and its subgraphs. `weights` are the inputs that stand for constants."""
    opset = max((x.version for x in model.opset_import if x.domain in _OWN_DOMAINS), default=0)
    return list(_read(model.graph, opset, ChainMap(), weights))


def _read(
    graph: pb.Graph, opset: int, outer: ChainMap[str, Value], weights: Collection[str]
) -> Iterator[Node]:
    values = outer.new_child({x.name: Value(x.name, is_constant=x.name in weights) for x in graph.input})
    for tensor in graph.initializer:
        values[tensor.name] = Value(tensor.name)
        _store(values[tensor.name], tensor)

    values.update({x.values.name: Value(x.values.name, is_constant=True) for x in graph.sparse_initializer})

    nodes = []
    for proto in graph.node:
        op_type = proto.op_type if proto.domain in _OWN_DOMAINS else f"{proto.domain}.{proto.op_type}"
        # Only earlier values are linked, so that no file can lead a matcher in a circle.
        inputs = [
            values[name] if name and name in values else Value(name, is_defined=not name)
            for name in proto.input
        ]
        if op_type == "Cast" and proto.name.startswith(_WIDENED) and inputs and proto.output:
            values[proto.output[0]] = inputs[0]
            continue
        outputs = [Value(name) for name in proto.output]
        node = Node(op_type, proto.name, inputs, outputs, len(outer.maps) - 1, opset, proto)
        is_folded = all(x.is_constant for x in inputs if x.name) and not op_type.startswith(_NEVER_FOLDED)
        is_selection = op_type in _SELECTING or any(x.is_selection for x in inputs)
        for value in inputs:
            value.readers.append(node)
        for value in node.outputs:
            value.producer, value.is_constant, value.is_selection = node, is_folded, is_selection
            values[value.name] = value
        if op_type == "Constant" and isinstance(stored := node.attribute("value"), pb.Tensor):
            _store(node.output, stored)
        nodes.append(node)
        for attribute in proto.attribute:
            if attribute.HasField("g"):
                node.inner += _read(attribute.g, opset, values, ())
        nodes += node.inner

    _declare(values.maps[0], [*graph.input, *graph.value_info, *graph.output])
    for output in graph.output:
        if output.name in values:
            values[output.name].is_output = True
    yield from nodes


def _declare(values: Any, declarations: Sequence[pb.Value]) -> None:
    for declared in declarations:
        value, tensor_type = values.get(declared.name), declared.type.tensor_type
        if value is not None and value.tensor is None:
            value.dtype = "float16" if declared.name.startswith(_WIDENED) else _dtype(tensor_type.elem_type)
            if tensor_type.HasField("shape"):
                value.shape = tuple(map(_size, tensor_type.shape.dim))


def _store(value: Value, tensor: pb.Tensor) -> None:
    value.tensor, value.is_constant = tensor, True
    value.dtype, value.shape = _dtype(tensor.data_type), tuple(tensor.dims)


def _dtype(number: int) -> str | None:
    return DTYPES[number][0] if number in DTYPES else None


def _size(dim: pb.Shape.Dimension) -> Size:
    return dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or None


def elements(tensor: pb.Tensor) -> NDArray[Any] | None:
    if tensor.data_type not in DTYPES:
        return None
    dtype, typed_field = DTYPES[tensor.data_type]
    try:
        if tensor.raw_data:
            return np.frombuffer(tensor.raw_data, dtype).reshape(tensor.dims)
        numbers = np.array(getattr(tensor, typed_field)).reshape(tensor.dims)
    except ValueError:  # The count is wrong, which onnxruntime will report.
        return None
    return numbers.astype(np.uint16).view(dtype) if dtype == "float16" else numbers.astype(dtype)
