"""The values of a loop's body that depend on no state, and so can be computed for all steps at once."""

from __future__ import annotations

from typing import NamedTuple

import onnx_ir
from onnx_ir import Node

from graphferry.exporter.rewrites.editor import Editor
from graphferry.exporter.rewrites.matching import (
    array_of,
    attribute,
    is_one_of,
    made_by,
    operands,
    rank_of,
    shape_of,
)
from graphferry.exporter.rewrites.recurrent.formulas import Mismatch
from graphferry.exporter.rewrites.recurrent.sizes import number_in, size_of
from graphferry.ir.onnx.emit.value import Value, type_of
from graphferry.ir.onnx.traits import ELEMENTWISE


class Mask(NamedTuple):
    """Which rows take a step."""

    flags: onnx_ir.Value  # [rows] or [rows, 1]
    takes_if: bool


class Steps:
    """A value is fixed if it is the same in every step, and a series if it depends on the step's number."""

    def __init__(self, op: Editor, loop: Node) -> None:
        self._op = op
        self._body: onnx_ir.Graph = attribute(loop, "body")
        self._limit = operands(loop)[0]
        self._series = {self._body.inputs[0]}
        self._varying = set(self._body.inputs)
        for node in self._body:
            if not self._is_plain(node) or not self._varying.isdisjoint(operands(node)):
                self._varying.update(node.outputs)
                if self._can_run_at_once(node):
                    self._series.update(node.outputs)

    @staticmethod
    def _is_plain(node: Node) -> bool:
        return is_one_of(node, *ELEMENTWISE, "Gather")

    def _can_run_at_once(self, node: Node) -> bool:
        inputs = operands(node)
        if not self._is_plain(node) or any(type_of(x).shape is None for x in inputs):
            return False
        if node.op_type == "Gather":
            return self._is_fixed(inputs[0]) and self.is_series(inputs[1]) and not attribute(node, "axis")
        # Clip's limits must be scalars.
        takes_series = inputs[:1] if node.op_type in ("Clip", "PRelu") else inputs
        return all(self._is_fixed(x) or (self.is_series(x) and x in takes_series) for x in inputs)

    def is_series(self, value: onnx_ir.Value) -> bool:
        return value in self._series

    def _is_fixed(self, value: onnx_ir.Value) -> bool:
        return value not in self._varying

    @property
    def count(self) -> Value:
        limit = self._op.scalar(self._op.value(self._limit))
        return limit if limit.type.sizes and limit.type.sizes[0] else self._op.Max(limit, 0)

    def stacked(self, value: onnx_ir.Value) -> Value:
        """Return a series, with the steps along a new first axis."""
        op, node = self._op, value.producer()
        if node is None:
            return op.Range(0, self.count, 1)
        inputs = operands(node)
        if node.op_type != "Gather":
            return op.variant(node, [self._operand(x, rank_of(value)) for x in node.inputs])[0]
        table = self._outside(inputs[0])
        if not self._is_step_number(inputs[1]):
            return op.Gather(table, self.stacked(inputs[1]))
        if size_of(table.handle, 0) == number_in(self._limit):
            return table
        return op.Slice(table, [0], op.ints(self.count), [0])

    def _operand(self, value: onnx_ir.Value | None, rank: int) -> Value | None:
        if value is None:
            return None
        if self._is_fixed(value):
            return self._outside(value)
        missing = list(range(1, 1 + rank - rank_of(value)))
        return self._op.Unsqueeze(self.stacked(value), missing) if missing else self.stacked(value)

    def _outside(self, value: onnx_ir.Value) -> Value:
        node = value.producer()
        if value.graph is not self._body:
            return self._op.value(value)
        if node is None:
            raise Mismatch
        return self._op.variant(node, [self._operand(x, 0) for x in node.inputs])[0]

    def _is_step_number(self, value: onnx_ir.Value) -> bool:
        while (cast := made_by(value, "Cast", "Identity")) and str(type_of(value).dtype) in (
            "int32",
            "int64",
        ):
            value = operands(cast)[0]
        return value is self._body.inputs[0]

    def mask(self, condition: onnx_ir.Value, *, takes_if: bool) -> Mask:
        """Read a condition that has one flag for each row."""
        if rank_of(condition) != 2:
            raise Mismatch
        while node := made_by(condition, "Identity", "Not", "Tile"):
            repeats = array_of(node.inputs[1]) if node.op_type == "Tile" else [1]
            if repeats is None or repeats[0] != 1:
                raise Mismatch
            condition, takes_if = operands(node)[0], takes_if != (node.op_type == "Not")
        if shape_of(condition)[1:] != (1,):
            raise Mismatch
        if (column := made_by(condition, "Reshape", "Unsqueeze")) and rank_of(column.inputs[0]) == 1:
            condition = operands(column)[0]
        if not self.is_series(condition):
            raise Mismatch
        return Mask(condition, takes_if)

    def flags(self, mask: Mask) -> Value:
        """Return whether each row takes each step: bool[steps, rows]."""
        flags = self.stacked(mask.flags)
        flags = self._op.Squeeze(flags, [2]) if flags.rank == 3 else flags
        return flags if mask.takes_if else ~flags
