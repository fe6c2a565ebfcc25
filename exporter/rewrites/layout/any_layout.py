"""Operators that can work on their inputs' axes in any order, and what each must then be told."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.matching import (
    array_of,
    attribute,
    operand,
    operands,
    reduced_axes,
)
from graphferry.ir.onnx.traits import ELEMENTWISE, REDUCTIONS

Order = tuple[int, ...]  # a Transpose's `perm`

_DEFAULT_AXIS = {"Concat": 0, "LogSoftmax": -1, "Softmax": -1, "Split": 0}
OPERATORS = (*ELEMENTWISE, *REDUCTIONS, *_DEFAULT_AXIS, "Pad", "Slice")
COSTLY_TO_PASS = ("LogSoftmax", "Softmax", "Split")  # fastest along the last axis, or with several results


@dataclass(frozen=True)
class Plan:
    """The changes to a node whose data inputs lose a transpose, and the transpose that its results need."""

    result_order: Order
    attributes: Mapping[str, Any] = field(default_factory=dict)
    inputs: Mapping[int, Any] = field(default_factory=dict)  # by position

    def with_inputs(self, inputs: Sequence[Value | None]) -> list[Any]:
        changed = dict(enumerate(inputs)) | dict(self.inputs)
        return [changed.get(position) for position in range(max(changed) + 1)]


def inverse(order: Order) -> Order:
    return tuple(np.argsort(order).tolist())


def data_inputs(node: Node) -> list[Value]:
    """Return the inputs that have a layout; the others are settings."""
    takes_several = node.op_type == "Concat" or (node.op_type in ELEMENTWISE and node.op_type != "Clip")
    return operands(node) if takes_several else operands(node)[:1]


def plan(node: Node, order: Order) -> Plan | None:
    """Say how the node can read x in place of Transpose(x, order). Its axis i is then axis order[i]."""
    if node.op_type in ELEMENTWISE:
        return Plan(order)
    if node.op_type in _DEFAULT_AXIS:
        axis = attribute(node, "axis", _DEFAULT_AXIS[node.op_type])
        return Plan(order, attributes={"axis": order[axis]})
    if node.op_type in REDUCTIONS:
        return _plan_reduction(node, order)
    return _plan_pad(node, order) if node.op_type == "Pad" else _plan_slice(node, order)


def _plan_reduction(node: Node, order: Order) -> Plan | None:
    axes = reduced_axes(node)
    if axes is None:
        return None
    keeps_axes = attribute(node, "keepdims", 1)
    kept = [old for axis, old in enumerate(order) if keeps_axes or axis not in axes]
    result_order = tuple(sorted(kept).index(old) for old in kept)
    return Plan(result_order, inputs={1: sorted(order[axis] for axis in axes)})


def _plan_pad(node: Node, order: Order) -> Plan | None:
    pads = array_of(node.inputs[1])
    if pads is None or operand(node, 3) is not None:
        return None
    return Plan(order, inputs={1: pads.reshape(2, -1)[:, inverse(order)].ravel()})


def _plan_slice(node: Node, order: Order) -> Plan | None:
    axes = array_of(operand(node, 3))
    if axes is None:
        return None
    return Plan(order, inputs={3: np.array(order, axes.dtype)[axes]})
