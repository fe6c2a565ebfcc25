"""Write a model's file while holding one weight at a time.

Protobuf serializes a message only whole, which takes three times the weights' size. So it serializes the
model without them, and the weights are appended here, as further entries of the graph's `initializer` field.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx
import onnx_ir

from graphferry.exporter.rewrites.constants import byte_count, is_small, pieces
from graphferry.ir.onnx.emit.value import type_of, weight_of
from graphferry.ir.onnx.inference import SMALL
from graphferry.ir.onnx.schemas import element_type, type_to_proto
from graphferry.ir.types import Kind
from graphferry.ir.weights import Weight
from graphferry.protos.wire import field_prefix

_GRAPH = onnx.ModelProto.GRAPH_FIELD_NUMBER
_INITIALIZER = onnx.GraphProto.INITIALIZER_FIELD_NUMBER
_RAW_DATA = onnx.TensorProto.RAW_DATA_FIELD_NUMBER
PAGE = 4096  # a runtime can map a weight that starts on a page


class SplitModel:
    """A model as a message without its large weights, and those weights by name."""

    def __init__(self, model: onnx_ir.Model) -> None:
        initializers = model.graph.initializers
        self._weights: Mapping[str, Weight] = {
            name: weight
            for name, value in initializers.items()
            if (weight := weight_of(value)) is not None and not is_small(weight) and _is_plain(weight)
        }
        set_aside = [initializers.pop(name) for name in self._weights]
        try:
            self._message = onnx_ir.serde.serialize_model(model)
        finally:
            for value in set_aside:
                initializers.add(value)
        edges = (*self._message.graph.input, *self._message.graph.output)
        for value, written in zip((*model.graph.inputs, *model.graph.outputs), edges, strict=True):
            if type_of(value).kind is Kind.MAPS:
                written.type.CopyFrom(type_to_proto(type_of(value)))
        self.weight_names = list(self._weights)
        self.size = self._message.ByteSize() + sum(map(byte_count, self._weights.values()))

    def with_weights_as_inputs(self) -> onnx.ModelProto:
        """Return a small model of the same structure, for the checker."""
        copy = self._copy()
        copy.graph.input.extend(
            onnx.helper.make_tensor_value_info(name, element_type(weight.dtype), weight.shape)
            for name, weight in self._weights.items()
        )
        return copy

    def write(self, path: Path, wrote: Callable[[int], None]) -> None:
        """Write one file. `wrote` gets the number of bytes of each step."""
        heads = []
        for name, weight in self._weights.items():
            tensor = _described(name, weight).SerializeToString() + field_prefix(
                _RAW_DATA, byte_count(weight)
            )
            heads.append(field_prefix(_INITIALIZER, len(tensor) + byte_count(weight)) + tensor)
        rest = self._copy()
        graph = rest.graph.SerializeToString()
        rest.ClearField("graph")
        length = len(graph) + sum(map(len, heads)) + sum(map(byte_count, self._weights.values()))
        with path.open("wb") as file:
            file.writelines([rest.SerializeToString(), field_prefix(_GRAPH, length), graph])
            for head, weight in zip(heads, self._weights.values(), strict=True):
                file.write(head)
                _append(file, weight, wrote)

    def write_apart(self, path: Path, weight_file: str, wrote: Callable[[int], None]) -> None:
        """Write the weights into a file of their own, beside the model's."""
        with path.with_name(weight_file).open("wb") as file:

            def offset_of(weight: Weight) -> int:
                file.write(bytes(-file.tell() % PAGE))
                offset = file.tell()
                _append(file, weight, wrote)
                return offset

            self.write_graph(path, weight_file, offset_of)

    def write_graph(
        self, path: Path, weight_file: str, offset_of: Callable[[Weight], int], *, subgraphs_too: bool = False
    ) -> None:
        """Write the model without its weights. `offset_of` says where each lies in their file."""

        def point(tensor: onnx.TensorProto, weight: Weight) -> None:
            tensor.data_location = onnx.TensorProto.EXTERNAL
            place = {"location": weight_file, "offset": offset_of(weight), "length": byte_count(weight)}
            for key, value in place.items():
                tensor.external_data.add(key=key, value=str(value))

        message = self._copy()
        for name, weight in self._weights.items():
            message.graph.initializer.append(_described(name, weight))
            point(message.graph.initializer[-1], weight)
        for tensor in _in_subgraphs(message.graph) if subgraphs_too else ():
            if math.prod(tensor.dims) > SMALL and tensor.HasField("raw_data"):
                point(tensor, np.frombuffer(tensor.raw_data, np.uint8))
                tensor.ClearField("raw_data")
        path.write_bytes(message.SerializeToString())

    def _copy(self) -> onnx.ModelProto:
        copy = onnx.ModelProto()
        copy.CopyFrom(self._message)
        return copy


def _in_subgraphs(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from attribute.g.initializer
                yield from _in_subgraphs(attribute.g)


def _is_plain(weight: Weight) -> bool:
    """Whether ONNX stores the elements as NumPy does: not strings, and not two to a byte."""
    return (weight.dtype.kind in "biuf" and weight.dtype.isbuiltin == 1) or weight.dtype.name == "bfloat16"


def _described(name: str, weight: Weight) -> onnx.TensorProto:
    return onnx.TensorProto(name=name, dims=weight.shape, data_type=element_type(weight.dtype))


def _append(file: BinaryIO, weight: Weight, wrote: Callable[[int], None]) -> None:
    for piece in pieces(weight):
        wrote(file.write(piece.view(np.uint8).data))
