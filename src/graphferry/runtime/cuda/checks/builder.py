"""Writing the few nodes of a probe."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx_ir as ir

from graphferry.runtime.cuda.checks.sizes import Sizes
from graphferry.runtime.errors import PROBE_SUFFIX

Operand = ir.Value | int  # A number stands for a vector of one int64.


class Builder:
    """Collects nodes that are in no graph yet. Their forms are the same in every opset that has them."""

    def __init__(self, sizes: Sizes, numbers: Iterator[int]) -> None:
        self.sizes = sizes
        self.nodes: list[ir.Node] = []
        self._numbers = numbers

    def __call__(self, op_type: str, *operands: Operand | None, **attributes: Any) -> ir.Value:
        inputs = [self.constant(np.array([x], np.int64)) if isinstance(x, int) else x for x in operands]
        name = self._new_name()
        result = ir.Value(name=name)
        self.nodes.append(ir.node(op_type, inputs, attributes, outputs=[result], name=name))
        return result

    def like(self, node: ir.Node, *operands: Operand | None, **attributes: Any) -> ir.Value:
        """Add an operator of `node`'s type, whose errors will name `node`."""
        result = self(node.op_type, *operands, **attributes)
        self.nodes[-1].domain = node.domain
        self.nodes[-1].name = self._name_like(node)
        return result

    def repeat(self, node: ir.Node, copies: dict[ir.Value, ir.Value]) -> None:
        """Add a copy of a node that reads the copies of its inputs, and note those of its outputs."""
        inputs = [x and copies.get(x, x) for x in node.inputs]
        outputs = [ir.Value(name=self._new_name()) for _ in node.outputs]
        attributes, name = node.attributes.values(), self._name_like(node)
        self.nodes.append(ir.Node(node.domain, node.op_type, inputs, attributes, outputs=outputs, name=name))
        copies.update(zip(node.outputs, outputs, strict=True))

    def after(self, result: ir.Value, x: ir.Value) -> ir.Value:
        """Return `x` once a probe has passed. A Reshape copies nothing, and reads its shape on the host."""
        zero = self("Cast", self("ReduceSum", self.floats(result), keepdims=0), to=ir.DataType.INT64)
        shape = self("Add", self.shape(x), zero)
        shape.dtype = ir.DataType.INT64
        return self("Reshape", x, shape)

    def constant(self, array: np.ndarray) -> ir.Value:
        result = self("Constant", value=ir.tensor(array))
        result.dtype, result.shape = ir.DataType.from_numpy(array.dtype), ir.Shape(array.shape)
        return result

    def size(self, x: ir.Value, axis: int) -> Operand:
        known = self.sizes.of(x, axis)
        return known if isinstance(known, int) else self._measured(self("Gather", self.shape(x), axis))

    def shape(self, x: ir.Value) -> ir.Value:
        shape = self._measured(self("Shape", x))
        shape.dtype = ir.DataType.INT64  # Placement moves no node whose dtypes it does not know.
        return shape

    def part_of_shape(self, x: ir.Value, start: Operand, end: Operand = 2**31) -> ir.Value:
        return self._measured(self("Slice", self.shape(x), start, end))

    def joined(self, *sizes: Operand) -> ir.Value:
        return self("Concat", *sizes, axis=0)

    def zeros(self, *sizes: Operand) -> ir.Value:
        return self("ConstantOfShape", self.joined(*sizes))

    def floats(self, x: ir.Value) -> ir.Value:
        return self("Cast", x, to=ir.DataType.FLOAT)

    def discard(self) -> None:
        for node in self.nodes:
            for position in range(len(node.inputs)):
                node.replace_input_with(position, None)

    def _measured(self, vector: ir.Value) -> ir.Value:
        self.sizes.follow(self.nodes[-1], rank=1)
        return vector

    def _name_like(self, node: ir.Node) -> str:
        return f"{node.name or ''}{PROBE_SUFFIX}{next(self._numbers)}"

    def _new_name(self) -> str:
        return f"graphferry.check.{next(self._numbers)}"
