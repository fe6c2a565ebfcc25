"""Facts about tensors that the file holds."""

import math
import struct
from collections.abc import Iterable

from graphferry.protos import onnx_outline
from graphferry.server.row_analysis.facts import Elements, Fact, NotBatchable, Size, vector
from graphferry.server.row_analysis.node import MAX_ELEMENTS, Node, rule

FLOAT, INT32, INT64, BOOL, DOUBLE = 1, 6, 7, 9, 11
_STORAGE = {
    FLOAT: ("f", "float_data"),
    INT32: ("i", "int32_data"),
    INT64: ("q", "int64_data"),
    BOOL: ("?", "int32_data"),
}
_ATTRIBUTE_TYPES = {"value_float": 1, "value_int": 2, "value": 4, "value_floats": 6, "value_ints": 7}
_MAX_EXACT_FLOAT = 1 << 12  # the product of two is still exact


def stored(tensor: onnx_outline.Tensor) -> Fact:
    shape = tuple(map(Size, tensor.dims))
    if len(shape) > 1 or tensor.data_type not in _STORAGE or tensor.external_data:
        return Fact(shape)
    if (count := math.prod(tensor.dims)) > MAX_ELEMENTS:
        return Fact(shape)
    code, field = _STORAGE[tensor.data_type]
    values = struct.unpack(f"<{count}{code}", tensor.raw_data) if tensor.raw_data else getattr(tensor, field)
    return Fact(shape, _whole(values))


@rule("Constant")
def constant(node: Node) -> Fact:
    return of_node(node.proto)


def of_node(constant: onnx_outline.Node) -> Fact:
    (value,) = constant.attribute
    kind = value.name
    if value.type != _ATTRIBUTE_TYPES.get(kind):  # onnxruntime goes by the type, whatever the name
        raise NotBatchable(f"holds a {kind} of a type that the analysis does not read")
    match kind:
        case "value":
            return stored(value.t)
        case "value_int" | "value_float":
            return Fact((), _whole([value.i if kind == "value_int" else value.f]))
    return vector(_whole(value.ints if kind == "value_ints" else value.floats))


def _whole(values: Iterable[float]) -> Elements:
    return tuple(
        Size(int(value))
        if isinstance(value, int) or (value.is_integer() and abs(value) <= _MAX_EXACT_FLOAT)
        else None
        for value in values
    )
