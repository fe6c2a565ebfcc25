"""Reading an operator's slots, and writing the operators that take its place."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from graphferry.exporter.paddle.dialects import legacy
from graphferry.ir.onnx.schemas import element_type
from graphferry.ir.operator import CORE, ONNX, Block, Operator, OperatorMeta
from graphferry.ir.program import Program
from graphferry.ir.types import Type, as_array, as_dtype
from graphferry.ir.variable import Variable

BySlot = Mapping[str, Sequence[str]]

_INT64 = element_type(as_dtype("int64"))


def in_slot(operator: Operator, slot: str) -> tuple[str, ...]:
    pairs = zip(operator.inputs, operator.meta.get("input_slots", ()), strict=False)
    return tuple(name for name, own in pairs if own == slot and name)


def out_slot(operator: Operator, slot: str) -> tuple[str, ...]:
    pairs = zip(operator.outputs, operator.meta.get("output_slots", ()), strict=False)
    return tuple(name for name, own in pairs if own == slot and name)


def with_input(operator: Operator, slot: str, names: Sequence[str]) -> Operator:
    meta = operator.meta.copy()
    meta["input_slots"] = *meta.get("input_slots", ()), *[slot] * len(names)
    return replace(operator, inputs=(*operator.inputs, *names), meta=meta)


def with_output(operator: Operator, slot: str, names: Sequence[str]) -> Operator:
    meta = operator.meta.copy()
    meta["output_slots"] = *meta.get("output_slots", ()), *[slot] * len(names)
    return replace(operator, outputs=(*operator.outputs, *names), meta=meta)


def legacy_operator(op_type: str, inputs: BySlot, outputs: BySlot, **attributes: Any) -> Operator:
    operator = Operator(legacy.name, op_type, attributes=attributes, meta=OperatorMeta(input_slots=()))
    for slot, names in inputs.items():
        operator = with_input(operator, slot, names)
    for slot, names in outputs.items():
        operator = with_output(operator, slot, names)
    return operator


def rewritten(block: Block, change: Callable[[Operator], Operator]) -> Block:
    """Return the block with each operator changed, at any depth."""
    inside = (replace(op, blocks=tuple(rewritten(b, change) for b in op.blocks)) for op in block.operators)
    return replace(block, operators=tuple(map(change, inside)))


class Writer:
    """Collects the operators that stand for `source`, and declares the variables between them."""

    def __init__(self, program: Program, source: Operator) -> None:
        self.program, self._source = program, source
        self.operators: list[Operator] = []
        self.variables: set[str] = set()

    def add(self, operator: Operator) -> None:
        role = operator.role if operator.role.is_training else self._source.role
        self.operators.append(operator if role is operator.role else replace(operator, role=role))

    def variable(self, value_type: Type | None = None) -> str:
        name = self.program.unique_name(f"{self._source.type}.step")
        self.variables.add(self.program.add(Variable(self.program, name, value_type or Type())).name)
        return name

    def core(self, op_type: str, inputs: Sequence[str], outputs: Sequence[str], *blocks: Block) -> None:
        self.add(Operator(CORE, op_type, tuple(inputs), tuple(outputs), blocks=blocks))

    def onnx(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        output = self.variable()
        self.add(Operator(ONNX, op_type, inputs, (output,), attributes))
        return output

    def constant(self, value: Any) -> str:
        array = as_array(value)
        output = self.variable(Type(array.dtype, array.shape))
        self.add(Operator(CORE, "constant", (), (output,), {"value": array}))
        return output

    def equals(self, integer: str, number: int) -> str:
        return self.onnx("Equal", self.onnx("Cast", integer, to=_INT64), self.constant(number))
