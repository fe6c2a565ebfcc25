"""Operators that can work on their inputs' axes in any order, and what each must then be told."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.matching import array_of, attribute, operand, operands, reduced_axes

Order = tuple[int, ...]  # a Transpose's `perm`

ELEMENTWISE = frozenset(
    """Abs Acos Acosh Add And Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast
    Ceil Celu Clip Cos Cosh Div Elu Equal Erf Exp Floor Gelu Greater GreaterOrEqual HardSigmoid HardSwish
    IsInf IsNaN LeakyRelu Less LessOrEqual Log Max Mean Min Mish Mod Mul Neg Not Or PRelu Pow Reciprocal Relu
    Round Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Sub Sum Tan Tanh ThresholdedRelu
    Where Xor""".split()
)
REDUCTIONS = frozenset(
    f"Reduce{name}" for name in "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare".split()
)
_DEFAULT_AXIS = {"Concat": 0, "LogSoftmax": -1, "Softmax": -1, "Split": 0}
OPERATORS = (*ELEMENTWISE, *REDUCTIONS, *_DEFAULT_AXIS, "Pad", "Slice")
COSTLY_TO_PASS = ("LogSoftmax", "Softmax", "Split")  # fastest along the last axis, or with several results


@dataclass(frozen=True)
class Plan:
    """The changes to a node whose images lose a transpose, and the transpose that its results then need."""

    result_order: Order
    attributes: Mapping[str, Any] = field(default_factory=dict)
    inputs: Mapping[int, Any] = field(default_factory=dict)

    def with_inputs(self, inputs: Sequence[Value | None]) -> list[Any]:
        changed = dict(enumerate(inputs)) | dict(self.inputs)
        return [changed.get(position) for position in range(max(changed) + 1)]


def inverse(order: Order) -> Order:
    return tuple(np.argsort(order).tolist())


def images(node: Node) -> list[Value]:
    """Return the inputs that have a layout; the others are settings."""
    takes_several = node.op_type == "Concat" or (node.op_type in ELEMENTWISE and node.op_type != "Clip")
    return operands(node) if takes_several else operands(node)[:1]


def plan(node: Node, order: Order) -> Plan | None:
    """Say how the node can read x in place of Transpose(x, order). Its axis i is then axis order[i]."""
    if node.op_type in ELEMENTWISE:
        return Plan(order)
    if node.op_type in _DEFAULT_AXIS:
        return Plan(order, {"axis": order[attribute(node, "axis", _DEFAULT_AXIS[node.op_type])]})
    if node.op_type in REDUCTIONS:
        return _reduction(node, order)
    if node.op_type == "Pad" and operand(node, 3) is None and (pads := array_of(node.inputs[1])) is not None:
        return Plan(order, inputs={1: pads.reshape(2, -1)[:, inverse(order)].ravel()})
    if node.op_type == "Slice" and (axes := array_of(operand(node, 3))) is not None:
        return Plan(order, inputs={3: np.array(order, axes.dtype)[axes]})
    return None


def _reduction(node: Node, order: Order) -> Plan | None:
    axes = reduced_axes(node)
    if axes is None:
        return None
    kept = [old for axis, old in enumerate(order) if axis not in axes or attribute(node, "keepdims", 1)]
    return Plan(tuple(sorted(kept).index(old) for old in kept), inputs={1: sorted(order[i] for i in axes)})
