"""Facts about tensors that the file holds."""

import math
import struct
from collections.abc import Iterable

from graphferry.protos import onnx_outline
from graphferry.server.row_analysis.facts import Elements, Fact, NotBatchable, Size
from graphferry.server.row_analysis.node import Node, rule

FLOAT, INT32, INT64, BOOL = 1, 6, 7, 9
_STORAGE = {
    FLOAT: ("f", "float_data"),
    INT32: ("i", "int32_data"),
    INT64: ("q", "int64_data"),
    BOOL: ("?", "int32_data"),
}
_MAX_ELEMENTS = 64
_MAX_EXACT_FLOAT = 1 << 12  # the product of two is still exact


def stored(tensor: onnx_outline.Tensor) -> Fact:
    shape, count = tuple(map(Size, tensor.dims)), math.prod(tensor.dims)
    if len(shape) > 1 or count > _MAX_ELEMENTS or tensor.data_type not in _STORAGE or tensor.external_data:
        return Fact(shape)
    code, field = _STORAGE[tensor.data_type]
    values = struct.unpack(f"<{count}{code}", tensor.raw_data) if tensor.raw_data else getattr(tensor, field)
    return Fact(shape, _whole(values))


@rule("Constant")
def constant(node: Node) -> Fact:
    ((kind, value),) = node.attributes.items()
    match kind:
        case "value":
            return stored(value.t)
        case "value_int" | "value_float":
            return Fact((), _whole([value.i if kind == "value_int" else value.f]))
        case "value_ints" | "value_floats":
            elements = _whole(value.ints or value.floats)
            return Fact((Size(len(elements)),), elements)
    raise NotBatchable(f"holds a {kind}")


def _whole(values: Iterable[float]) -> Elements:
    return tuple(
        Size(int(value))
        if isinstance(value, int) or (value.is_integer() and abs(value) <= _MAX_EXACT_FLOAT)
        else None
        for value in values
    )
