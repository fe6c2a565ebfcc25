"""What a rewrite may ask about the values and nodes of a lowered model."""

from __future__ import annotations

import math
from typing import Any

import onnx_ir
from onnx_ir import Node, Value

from graphferry.ir.onnx.emit.value import type_of, weight_of
from graphferry.ir.onnx.traits import RESHAPES
from graphferry.ir.types import STRING, Array, Shape
from graphferry.ir.weights import read

# Values


def shape_of(value: Value | None) -> Shape:
    """Return the shape; that of a scalar if even the rank is unknown."""
    return type_of(value).shape or ()


def rank_of(value: Value | None) -> int:
    """Return the rank; 0 if it is unknown."""
    return len(shape_of(value))


def is_float32(value: Value) -> bool:
    dtype = type_of(value).dtype
    return dtype is not None and dtype == "float32"


def is_constant(value: Value | None) -> bool:
    return weight_of(value) is not None


def array_of(value: Value | None) -> Array | None:
    """Return a constant's elements. This reads a large one from its file."""
    weight = weight_of(value)
    return None if weight is None else read(weight)


def scalar_of(value: Value | None) -> float | None:
    """Return a constant's only element, whatever its rank, if that is a number."""
    weight = weight_of(value)
    if weight is None or math.prod(weight.shape) != 1 or weight.dtype == STRING:
        return None
    return float(read(weight).item())


# Nodes


def is_one_of(node: Node, *op_types: str) -> bool:
    return node.op_type in op_types and not node.domain


def operands(node: Node) -> list[Value]:
    """Return the inputs that are present."""
    return [value for value in node.inputs if value is not None]


def operand(node: Node, position: int) -> Value | None:
    return node.inputs[position] if position < len(node.inputs) else None


def other_operand(node: Node, x: Value) -> Value:
    """Return the input of a binary node that is not `x`, or `x` if it is both."""
    first, second = operands(node)
    return second if first is x else first


def both_orders(node: Node) -> list[tuple[Value, Value]]:
    """Return the two ways in which to read the inputs of a commutative binary node."""
    first, second = operands(node)
    return [(first, second), (second, first)]


def only_variable(node: Node) -> Value | None:
    """Return a node's only input that is not a constant."""
    variables = [value for value in operands(node) if not is_constant(value)]
    return variables[0] if len(variables) == 1 else None


def attribute(node: Node, name: str, default: Any = None) -> Any:
    return node.attributes[name].value if name in node.attributes else default


def attributes_of(node: Node) -> dict[str, Any]:
    """Return the attributes as the emitter takes them."""
    return {
        name: given.value.numpy() if given.type == onnx_ir.AttributeType.TENSOR else given.value
        for name, given in node.attributes.items()
    }


def reduced_axes(node: Node) -> list[int] | None:
    """Return the axes that a reduction names, in order, if they and its input's rank are known."""
    axes = array_of(operand(node, 1))
    rank = rank_of(node.inputs[0])
    if axes is None or not axes.size or not rank:
        return None
    return sorted({int(axis) % rank for axis in axes.flat})


# Neighbours


def made_by(value: Value | None, *op_types: str) -> Node | None:
    """Return the node that makes `value`, if it is of one of these types. Use it only to learn a fact."""
    node = None if value is None else value.producer()
    return node if node is not None and is_one_of(node, *op_types) else None


def past_copies(value: Value) -> Value:
    while copy := made_by(value, "Identity"):
        value = operands(copy)[0]
    return value


def before_moves(value: Value | None) -> Node | None:
    """Return the node that computes a value, past the reshapes and transposes that an optimizer may move."""
    while move := made_by(value, "Transpose", *RESHAPES):
        value = move.inputs[0]
    return None if value is None else value.producer()


def may_merge(first: Node, second: Node) -> bool:
    """Whether two nodes run equally often, on the same device and in the same precision."""
    return first.graph is second.graph and first.metadata_props == second.metadata_props


def producer(value: Value | None, reader: Node, *op_types: str) -> Node | None:
    """Like `made_by`, for a node whose work may be merged into `reader`."""
    node = made_by(value, *op_types)
    return node if node is not None and may_merge(node, reader) else None


def exclusive_producer(value: Value | None, reader: Node, *op_types: str) -> Node | None:
    """Like `producer`, for a value that nothing else reads."""
    if value is None or len(value.uses()) != 1:
        return None
    return producer(value, reader, *op_types)


def only_reader(node: Node, *op_types: str) -> Node | None:
    """Return the one node that reads the first result, if it is of one of these types and may merge."""
    uses = list(node.outputs[0].uses())
    if len(uses) != 1:
        return None
    reader = uses[0].node
    return reader if is_one_of(reader, *op_types) and may_merge(node, reader) else None
