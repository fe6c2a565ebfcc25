"""A node's attributes as the plain data that a program holds and saves, and back."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, helper, numpy_helper

from graphferry.exporter.onnx.dialects import RESULT_DTYPES
from graphferry.exporter.onnx.reading import value_types
from graphferry.exporter.onnx.reading.tensors import Tensors
from graphferry.ir import weights
from graphferry.ir.onnx.emit.errors import Unsupported
from graphferry.ir.onnx.schemas import type_to_proto
from graphferry.ir.operator import Operator

# Plain data cannot show the type of an empty list, nor hold a type. So these become {_ENCODED: their bytes}.
_ENCODED = "encoded"


def plain(attribute: AttributeProto, tensors: Tensors, *, has_schema: bool) -> Any:
    match attribute.type:
        case AttributeProto.INT | AttributeProto.FLOAT:
            return helper.get_attribute_value(attribute)
        case AttributeProto.STRING:
            return _text(attribute.s)
        case AttributeProto.TENSOR:
            return weights.read(tensors.dense(attribute.t))
        case AttributeProto.INTS | AttributeProto.FLOATS | AttributeProto.STRINGS:
            items = helper.get_attribute_value(attribute)
            if items or has_schema:
                return tuple(map(_text, items) if attribute.type == AttributeProto.STRINGS else items)
        case AttributeProto.TYPE_PROTO:
            attribute = helper.make_attribute(attribute.name, _tidy_type(attribute.tp))
        case _:
            kind = AttributeProto.AttributeType.Name(attribute.type).lower()
            raise Unsupported(f"has the attribute {attribute.name!r}, and one of type {kind} is not read")
    return {_ENCODED: attribute.SerializeToString()}


def _tidy_type(written: onnx.TypeProto) -> onnx.TypeProto:
    return type_to_proto(value_types.declared_by(written).without_symbols())


def _text(data: bytes) -> str | bytes:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def proto(name: str, value: Any) -> AttributeProto:
    if isinstance(value, Mapping):
        attribute: AttributeProto = AttributeProto.FromString(value[_ENCODED])
        attribute.name = name
        return attribute
    return helper.make_attribute(
        name, numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
    )


def node_of(operator: Operator, domain: str) -> onnx.NodeProto:
    """Return an operator's node, whose inputs are called i0, i1... and whose outputs are o0, o1..."""
    return onnx.NodeProto(
        op_type=operator.type,
        domain=domain,
        input=[name and f"i{i}" for i, name in enumerate(operator.inputs)],
        output=[name and f"o{i}" for i, name in enumerate(operator.outputs)],
        attribute=[proto(*item) for item in operator.attributes.items() if item[0] != RESULT_DTYPES],
    )
