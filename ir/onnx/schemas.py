"""What ONNX's schemas say about an operator's attributes and about literal inputs."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import onnx
from onnx import AttributeProto, helper, numpy_helper

from graphferry.custom_ops.declaration import OPSET
from graphferry.errors import GraphferryError, suggest
from graphferry.ir.types import Array, DType, Kind, Type, as_array, as_dtype

IR_VERSION = 10  # the one that goes with the opset
DTYPE_ATTRIBUTES = frozenset({"to", "dtype", "output_dtype", "output_datatype"})


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


def _number(value: Any) -> float:
    if isinstance(value, str):
        raise TypeError
    return float(value)


def _integer(value: Any) -> int:
    return int(operator.index(value))


_CONVERTERS: dict[int, Callable[[Any], Any]] = {
    AttributeProto.INT: _integer,
    AttributeProto.FLOAT: _number,
    AttributeProto.STRING: _text,
    AttributeProto.INTS: lambda values: tuple(map(_integer, values)),
    AttributeProto.FLOATS: lambda values: tuple(map(_number, values)),
    AttributeProto.STRINGS: lambda values: tuple(map(_text, values)),
    AttributeProto.TENSOR: as_array,
}


@dataclass(frozen=True)
class Schema:
    """An operator's schema, with the parts that are slow to read from ONNX read once."""

    name: str
    native: onnx.defs.OpSchema
    attribute_types: Mapping[str, int]
    input_constraints: tuple[str, ...]  # the last one repeats
    output_constraints: tuple[str, ...]
    allowed: Mapping[str, Sequence[str]]

    def input_constraint(self, position: int) -> str:
        return self.input_constraints[min(position, len(self.input_constraints) - 1)]

    def output_constraint(self, position: int) -> str:
        return self.output_constraints[min(position, len(self.output_constraints) - 1)]

    def typed_attributes(self, attributes: Mapping[str, Any]) -> dict[str, Any]:
        """Return the attributes that are not None, each as the Python type that the schema asks for."""
        return {name: self._typed(name, value) for name, value in attributes.items() if value is not None}

    def _typed(self, name: str, value: Any) -> Any:
        if name not in self.attribute_types:
            raise GraphferryError(
                f"{self.name} has no attribute {name!r}.{suggest(name, self.attribute_types)}"
            )
        if name in DTYPE_ATTRIBUTES and not isinstance(value, int):
            return element_type(as_dtype(value))
        try:
            return _CONVERTERS[self.attribute_types[name]](value)
        except (TypeError, KeyError):
            wanted = AttributeProto.AttributeType.Name(self.attribute_types[name])
            raise GraphferryError(f"{self.name}'s `{name}` takes {wanted}, not {value!r:.80}") from None

    def with_arrays(self, operands: Sequence[Any], dtypes: Sequence[DType | None]) -> list[Any]:
        """Make an array of each literal operand. `dtypes` has None for those, and for absent operands."""
        result = list(operands)
        known = list(dtypes)
        literals = [i for i, x in enumerate(operands) if x is not None and dtypes[i] is None]
        literals.sort(key=lambda i: not hasattr(operands[i], "dtype"))  # arrays decide before numbers
        for i in literals:
            result[i] = self._literal(i, operands[i], known)
            known[i] = result[i].dtype
        while result and result[-1] is None:
            result.pop()
        return result

    def _literal(self, position: int, value: Any, dtypes: Sequence[DType | None]) -> Array:
        if position >= self.native.max_input:
            raise GraphferryError(f"{self.name} takes at most {self.native.max_input} inputs")
        constraint = self.input_constraint(position)
        for other, dtype in enumerate(dtypes):
            if dtype is not None and self.input_constraint(other) == constraint:
                return as_array(value, dtype)
        allowed = self.allowed.get(constraint, [constraint])
        if len(allowed) == 1:
            return as_array(value, tensor_dtype(allowed[0]))
        if isinstance(value, list | tuple) and not value and "tensor(int64)" in allowed:
            return as_array(value, as_dtype("int64"))
        array = as_array(value)
        takes_only_floats = "tensor(float)" in allowed and "tensor(int64)" not in allowed
        is_bare_integer = array.dtype == "int64" and not hasattr(value, "dtype")
        return as_array(value, as_dtype("float32")) if takes_only_floats and is_bare_integer else array

    def attribute_protos(self, attributes: Mapping[str, Any]) -> list[AttributeProto]:
        return [
            helper.make_attribute(
                name,
                numpy_helper.from_array(value)
                if self.attribute_types[name] == AttributeProto.TENSOR
                else value,
                attr_type=self.attribute_types[name],
            )
            for name, value in attributes.items()
        ]

    def node(self, given: Sequence[bool], attributes: Mapping[str, Any], output_count: int) -> onnx.NodeProto:
        """Return a node whose inputs are called i0, i1... and whose outputs are o0, o1..."""
        return onnx.NodeProto(
            op_type=self.name,
            input=[f"i{i}" if is_given else "" for i, is_given in enumerate(given)],
            output=[f"o{i}" for i in range(output_count)],
            attribute=self.attribute_protos(attributes),
        )


@functools.cache
def schema_of(op_type: str) -> Schema:
    try:
        native = onnx.defs.get_schema(op_type, OPSET)
    except onnx.defs.SchemaError:
        raise GraphferryError(f"ONNX opset {OPSET} has no operator {op_type!r}") from None
    return Schema(
        op_type,
        native,
        {
            name: attribute.type.value  # type: ignore[attr-defined]
            for name, attribute in native.attributes.items()
        },
        tuple(formal.type_str for formal in native.inputs),
        tuple(formal.type_str for formal in native.outputs),
        {constraint.type_param_str: constraint.allowed_type_strs for constraint in native.type_constraints},
    )


def tensor_dtype(type_string: str) -> DType:
    name = type_string.removeprefix("tensor(").removesuffix(")")
    return helper.tensor_dtype_to_np_dtype(onnx.TensorProto.DataType.Value(name.upper()))


def element_type(dtype: DType) -> int:
    try:
        return int(helper.np_dtype_to_tensor_dtype(dtype))
    except ValueError:
        raise GraphferryError(f"ONNX has no element type for {dtype}") from None


def type_to_proto(value_type: Type) -> onnx.TypeProto:
    if value_type.dtype is None or value_type.kind in (Kind.SPARSE, Kind.RAGGED, Kind.OPAQUE):
        raise GraphferryError(f"an ONNX operator cannot take {value_type}")
    if value_type.kind is Kind.MAPS:
        number = helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, None)
        return helper.make_sequence_type_proto(
            helper.make_map_type_proto(element_type(value_type.dtype), number)
        )
    proto = helper.make_tensor_type_proto(element_type(value_type.dtype), value_type.shape)
    if value_type.kind in (Kind.TENSOR_ARRAY, Kind.OPTIONAL_TENSOR_ARRAY):
        proto = helper.make_sequence_type_proto(proto)
    if value_type.kind in (Kind.OPTIONAL, Kind.OPTIONAL_TENSOR_ARRAY):
        proto = helper.make_optional_type_proto(proto)
    return proto


def type_from_proto(proto: onnx.TypeProto) -> Type:
    kind = Kind.DENSE
    if proto.HasField("optional_type"):
        kind = Kind.OPTIONAL
        proto = proto.optional_type.elem_type
    if proto.HasField("sequence_type"):
        kind = Kind.OPTIONAL_TENSOR_ARRAY if kind is Kind.OPTIONAL else Kind.TENSOR_ARRAY
        proto = proto.sequence_type.elem_type
    if (
        kind is Kind.TENSOR_ARRAY
        and proto.map_type.value_type.tensor_type.elem_type == onnx.TensorProto.FLOAT
    ):
        return Type(helper.tensor_dtype_to_np_dtype(proto.map_type.key_type), None, Kind.MAPS)
    tensor = proto.tensor_type
    dims = (dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None for dim in tensor.shape.dim)
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type) if tensor.elem_type else None
    return Type(dtype, tuple(dims) if tensor.HasField("shape") else None, kind)
