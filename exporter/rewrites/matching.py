"""What a rewrite may ask about the values and nodes of a lowered model."""

from __future__ import annotations

from typing import Any

from onnx_ir import Node, Value

from graphferry.exporter.rewrites.constants import is_small
from graphferry.ir.types import Array, Shape, Type
from graphferry.ir.weights import Weight, read


def type_of(value: Value | None) -> Type:
    found: Type = Type() if value is None else value.meta.get("type", Type())
    return found


def shape_of(value: Value | None) -> Shape:
    """Return the shape; that of a scalar if even the rank is unknown."""
    return type_of(value).shape or ()


def is_float32(value: Value) -> bool:
    return str(type_of(value).dtype) == "float32"


def constant_of(value: Value | None) -> Weight | None:
    if value is None:
        return None
    found: Weight | None = value.meta.get("weight", type_of(value).constant)
    return found


def array_of(value: Value | None) -> Array | None:
    constant = constant_of(value)
    return None if constant is None else read(constant)


def scalar_of(value: Value | None) -> float | None:
    """Return a constant's only element, whatever its rank."""
    constant = constant_of(value)
    if constant is None or not is_small(constant) or read(constant).size != 1:
        return None
    return float(read(constant).item())


def operands(node: Node) -> list[Value]:
    return [value for value in node.inputs if value is not None]


def operand(node: Node, position: int) -> Value | None:
    return node.inputs[position] if position < len(node.inputs) else None


def attribute(node: Node, name: str, default: Any = None) -> Any:
    return node.attributes[name].value if name in node.attributes else default


def reduced_axes(node: Node) -> list[int] | None:
    """Return the axes that a reduction names, in order, if they and its input's rank are known."""
    axes, rank = array_of(operand(node, 1)), len(shape_of(node.inputs[0]))
    return None if axes is None or not axes.size or not rank else sorted({int(a) % rank for a in axes.flat})


def is_one_of(node: Node, *op_types: str) -> bool:
    return node.op_type in op_types and not node.domain


def may_merge(first: Node, second: Node) -> bool:
    """Whether two nodes run equally often, on the same device and in the same precision."""
    return first.graph is second.graph and first.metadata_props == second.metadata_props


def source(value: Value | None, reader: Node, *op_types: str) -> Node | None:
    """Return the node that makes `value`, if it is of one of these types and may merge with `reader`."""
    node = None if value is None else value.producer()
    return node if node is not None and is_one_of(node, *op_types) and may_merge(node, reader) else None


def private_source(value: Value | None, reader: Node, *op_types: str) -> Node | None:
    """Like `source`, for a value that is read only once."""
    return source(value, reader, *op_types) if value is not None and len(value.uses()) == 1 else None


def only_reader(node: Node, *op_types: str) -> Node | None:
    uses = node.outputs[0].uses()
    reader = next(iter(uses)).node if len(uses) == 1 else None
    return reader if reader is not None and is_one_of(reader, *op_types) and may_merge(node, reader) else None
