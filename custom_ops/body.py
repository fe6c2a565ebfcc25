"""Writes a custom op's standard body as Python: `body.Sqrt(x * x + 1.0)` appends three ONNX ops."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from graphferry.custom_ops.declaration import DOMAIN, OPSET

# A Python int becomes an int64 constant, and a float a float32 one.
Operand: TypeAlias = "Value | float | list[int] | list[float]"


def _binary(op_type: str) -> Callable[[Value, Operand], Value]:
    return lambda left, right: left.body.node(op_type, left, right)[0]


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor of a body. `/` truncates integers, and `x[i]` gathers along the first axis."""

    body: Body
    name: str

    __add__ = _binary("Add")
    __sub__ = _binary("Sub")
    __mul__ = _binary("Mul")
    __truediv__ = _binary("Div")
    __mod__ = _binary("Mod")
    __lt__ = _binary("Less")
    __le__ = _binary("LessOrEqual")
    __gt__ = _binary("Greater")
    __and__ = _binary("And")
    __or__ = _binary("Or")
    __getitem__ = _binary("Gather")
    __iter__ = None  # or unpacking a Value would gather for ever

    def __invert__(self) -> Value:
        return self.body.Not(self)

    def __bool__(self) -> bool:
        raise TypeError("a Value is not known until the body runs: use Body.branch")


class Body:
    """An ONNX function under construction. Any ONNX op with one output is a method."""

    def __init__(self, *inputs: str) -> None:
        self.inputs = [Value(self, name) for name in inputs]
        self._nodes: list[onnx.NodeProto] = []
        self._serial = itertools.count()

    def __getattr__(self, op_type: str) -> Callable[..., Value]:
        if not onnx.defs.has(op_type):
            raise AttributeError(f"ONNX has no op {op_type}")
        return lambda *inputs, **attributes: self.node(op_type, *inputs, **attributes)[0]

    def node(self, op_type: str, *inputs: Operand, outputs: int = 1, **attributes: Any) -> list[Value]:
        names = [self._value(operand).name for operand in inputs]
        results = [self._fresh(op_type.lower()) for _ in range(outputs)]
        self._nodes.append(helper.make_node(op_type, names, [value.name for value in results], **attributes))
        return results

    def filled(self, shape: Value, element: float) -> Value:
        return self.ConstantOfShape(shape, value=_tensor([element]))

    def all(self, mask: Value) -> Value:
        return self.Equal(self.Size(self.NonZero(~mask)), 0)

    def require(self, condition: Value, value: Value, otherwise: str) -> Value:
        """Return `value`, or fail the run at a node named `otherwise`: ONNX has no assertion."""
        out_of_range_if_false = self.Cast(~condition, to=TensorProto.INT64)
        return self.Gather(self.Unsqueeze(value, [0]), out_of_range_if_false, name=otherwise)

    def branch(self, condition: Value, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
        return self.If(
            condition,
            then_branch=self._subgraph([], lambda: [then()]),
            else_branch=self._subgraph([], lambda: [otherwise()]),
        )

    def loop(
        self, limit: int, start: Value, step: Callable[..., Sequence[Value]], *state: Operand
    ) -> list[Value]:
        """Run `go_on, *state = step(*state)` at most `limit` times, if `start`; return the last state."""
        counter, go_on = self._fresh("iteration"), self._fresh("go_on")
        carried = [self._fresh("carried") for _ in state]
        inputs = [
            helper.make_tensor_value_info(counter.name, TensorProto.INT64, []),
            helper.make_tensor_value_info(go_on.name, TensorProto.BOOL, []),
            *(onnx.ValueInfoProto(name=value.name) for value in carried),
        ]
        graph = self._subgraph(inputs, lambda: step(*carried))
        return self.node("Loop", limit, start, *state, outputs=len(state), body=graph)

    def function(self, name: str, **outputs: Value) -> onnx.FunctionProto:
        renames = [helper.make_node("Identity", [value.name], [output]) for output, value in outputs.items()]
        inputs = [value.name for value in self.inputs]
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_function(DOMAIN, name, inputs, list(outputs), self._nodes + renames, opsets)

    def _subgraph(
        self, inputs: list[onnx.ValueInfoProto], build: Callable[[], Iterable[Value]]
    ) -> onnx.GraphProto:
        outer, self._nodes = self._nodes, []
        outputs = [onnx.ValueInfoProto(name=self.Identity(value).name) for value in build()]
        nodes, self._nodes = self._nodes, outer
        return helper.make_graph(nodes, self._fresh("graph").name, inputs, outputs)

    def _value(self, operand: Operand) -> Value:
        return operand if isinstance(operand, Value) else self.Constant(value=_tensor(operand))

    def _fresh(self, stem: str) -> Value:
        return Value(self, f"{stem}_{next(self._serial)}")


def _tensor(numbers: float | list[int] | list[float]) -> TensorProto:
    array = np.asarray(numbers)
    return numpy_helper.from_array(array.astype(np.float32 if array.dtype.kind == "f" else np.int64))
