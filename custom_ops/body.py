"""Writes a custom op's standard body as Python: `op.Sqrt(x * x + 1.0)` appends three ONNX ops."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from graphferry.custom_ops.declaration import OPSET, CustomOp, Shape

# A Python int becomes an int64 constant, and a float a float32 one.
Operand: TypeAlias = "Value | float | list[int] | list[float] | np.ndarray[Any, Any] | np.generic"


def _binary(op_type: str) -> Callable[[Value, Operand], Value]:
    return lambda left, right: left.body.node(op_type, left, right)[0]


def _reflected(op_type: str) -> Callable[[Value, Operand], Value]:
    return lambda right, left: right.body.node(op_type, left, right)[0]


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor of a body. `/` truncates integers, and `x[i]` gathers along the first axis."""

    body: Body
    name: str

    __add__ = __radd__ = _binary("Add")
    __mul__ = __rmul__ = _binary("Mul")
    __sub__ = _binary("Sub")
    __rsub__ = _reflected("Sub")
    __truediv__ = _binary("Div")
    __rtruediv__ = _reflected("Div")
    __mod__ = _binary("Mod")
    __matmul__ = _binary("MatMul")
    __lt__ = _binary("Less")
    __le__ = _binary("LessOrEqual")
    __gt__ = _binary("Greater")
    __ge__ = _binary("GreaterOrEqual")
    __and__ = _binary("And")
    __or__ = _binary("Or")
    __getitem__ = _binary("Gather")
    __iter__ = None  # or unpacking a Value would gather for ever
    __array_ufunc__ = None  # so that `array + value` comes here

    def __neg__(self) -> Value:
        return self.body.Neg(self)

    def __invert__(self) -> Value:
        return self.body.Not(self)

    def __bool__(self) -> bool:
        raise TypeError("a Value is not known until the body runs: use Body.branch")


BodyValue = Value  # its public name, because a plugin also meets the Value of rules


class Body:
    """An ONNX function under construction. Any ONNX op with one output is a method."""

    def __init__(self, declaration: CustomOp, shapes: Sequence[Shape]) -> None:
        self._declaration = declaration
        self._sizes = declaration.sizes(shapes)
        self._nodes: list[onnx.NodeProto] = []
        self._serial = itertools.count()
        self._inputs = [Value(self, name) for name in declaration.inputs]
        self._axes = [axis for tensor in declaration.input_tensors for axis in tensor.axes]
        is_static = all(isinstance(size, int) for shape in shapes for size in shape)
        self._checked_sizes = None if is_static else self._check_sizes()

    def __getattr__(self, op_type: str) -> Callable[..., Value]:
        if not onnx.defs.has(op_type):
            raise AttributeError(f"ONNX has no op {op_type}")
        return lambda *inputs, **attributes: self.node(op_type, *inputs, **attributes)[0]

    def node(self, op_type: str, *inputs: Operand, outputs: int = 1, **attributes: Any) -> list[Value]:
        names = [self._value(operand).name for operand in inputs]
        results = [self._fresh(op_type.lower()) for _ in range(outputs)]
        self._nodes.append(helper.make_node(op_type, names, [value.name for value in results], **attributes))
        return results

    def fixed_size(self, name: str) -> int | None:
        """Return a size that the declaration names, if it is known now."""
        size = self._sizes[name]
        return size if isinstance(size, int) else None

    def size(self, name: str) -> Value:
        """Return a size that the declaration names, as a scalar."""
        if self._checked_sizes is None:
            return self.Constant(value_int=self._sizes[name])
        return self._checked_sizes[self._axes.index(name)]

    def shape(self, *sizes: str | int | Value) -> Value:
        """Join declared sizes, numbers and scalars into a vector."""
        scalars = (self.size(size) if isinstance(size, str) else size for size in sizes)
        return self.Concat(*([s] if isinstance(s, int) else self.Unsqueeze(s, [0]) for s in scalars), axis=0)

    def reshape(self, x: Value, *sizes: str | int | Value) -> Value:
        return self.Reshape(x, self.shape(*sizes), allowzero=1)

    def cast(self, x: Value, dtype: str) -> Value:
        return self.Cast(x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def unstack(self, x: Value, count: int, axis: int) -> list[Value]:
        parts = self.node("Split", x, outputs=count, num_outputs=count, axis=axis)
        return [self.Squeeze(part, [axis]) for part in parts]

    def filled(self, shape: Value, element: float) -> Value:
        return self.ConstantOfShape(shape, value=_tensor([element]))

    def all(self, mask: Value) -> Value:
        return self.Equal(self.Size(self.NonZero(~mask)), 0)

    def require(self, condition: Value, value: Value, otherwise: str) -> Value:
        """Return `value`, or fail the run at a node named `otherwise`: ONNX has no assertion."""
        out_of_range_if_false = self.cast(~condition, "int64")
        return self.Gather(self.Unsqueeze(value, [0]), out_of_range_if_false, name=otherwise)

    def branch(self, condition: Value, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
        return self.If(
            condition,
            then_branch=self._subgraph([], lambda: [then()]),
            else_branch=self._subgraph([], lambda: [otherwise()]),
        )

    def loop(
        self, limit: Operand, start: Value, step: Callable[..., Sequence[Value]], *state: Operand
    ) -> list[Value]:
        """Run `go_on, *state = step(*state)` at most `limit` times, if `start`; return the last state."""
        return self._loop(limit, start, lambda _turn, _go_on, *carried: step(*carried), state)

    def repeat(self, count: Operand, step: Callable[..., Sequence[Value]], *state: Operand) -> list[Value]:
        """Run `state = step(turn, *state)` `count` times. Any further results of the turns are stacked."""
        return self._loop(
            count, np.True_, lambda turn, go_on, *carried: [go_on, *step(turn, *carried)], state
        )

    def _loop(
        self, limit: Operand, start: Operand, step: Callable[..., Sequence[Value]], state: Sequence[Operand]
    ) -> list[Value]:
        turn, go_on = self._fresh("turn"), self._fresh("go_on")
        carried = [self._fresh("carried") for _ in state]
        inputs = [
            helper.make_tensor_value_info(turn.name, TensorProto.INT64, []),
            helper.make_tensor_value_info(go_on.name, TensorProto.BOOL, []),
            *(onnx.ValueInfoProto(name=value.name) for value in carried),
        ]
        graph = self._subgraph(inputs, lambda: step(turn, go_on, *carried))
        return self.node("Loop", limit, start, *state, outputs=len(graph.output) - 1, body=graph)

    def _subgraph(
        self, inputs: list[onnx.ValueInfoProto], build: Callable[[], Iterable[Value]]
    ) -> onnx.GraphProto:
        outer, self._nodes = self._nodes, []
        outputs = [onnx.ValueInfoProto(name=self.Identity(value).name) for value in build()]
        nodes, self._nodes = self._nodes, outer
        return helper.make_graph(nodes, self._fresh("graph").name, inputs, outputs)

    def _check_sizes(self) -> Value:
        """Return the sizes of all inputs' axes. Whatever uses them fails if they break the declaration."""
        actual = self.Concat(*map(self.Shape, self._inputs), axis=0)
        is_fixed = np.array([axis.isdigit() for axis in self._axes])
        fixed = [int(axis) if axis.isdigit() else 0 for axis in self._axes]
        declared = self.Where(is_fixed, fixed, actual[[self._axes.index(axis) for axis in self._axes]])
        agree = self.all(self.Equal(actual, declared))
        return self.require(agree, actual, otherwise=f"expected {self._declaration.layout}")

    def _function(self, outputs: Sequence[Value]) -> onnx.FunctionProto:
        op = self._declaration
        pairs = zip(outputs, op.outputs, strict=True)
        nodes = self._nodes + [helper.make_node("Identity", [value.name], [name]) for value, name in pairs]
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_function(op.domain, op.name, list(op.inputs), list(op.outputs), nodes, opsets)

    def _value(self, operand: Operand) -> Value:
        return operand if isinstance(operand, Value) else self.Constant(value=_tensor(operand))

    def _fresh(self, stem: str) -> Value:
        return Value(self, f"{stem}.{next(self._serial)}")


def standard_body(
    op: CustomOp, shapes: Sequence[Shape], attributes: Mapping[str, Any]
) -> onnx.FunctionProto | str:
    """Return the op as a function of standard operators, or a phrase that says why it has none."""
    if op.body is None:
        return f"{op.name} is declared without a body"
    body = Body(op, shapes)
    outputs = op.body(body, *body._inputs, **attributes)
    if isinstance(outputs, str):
        return outputs
    return body._function([outputs] if isinstance(outputs, Value) else outputs)


def _tensor(numbers: Any) -> TensorProto:
    array = np.asarray(numbers)
    if not isinstance(numbers, np.ndarray | np.generic):
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
    return numpy_helper.from_array(array)
