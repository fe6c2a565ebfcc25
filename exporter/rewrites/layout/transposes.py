"""Move transposes forward, past operators that can work in any layout, until they cancel.

A channels-last model has a pair of them around each convolution. A transpose moves if its inverse lies
ahead, or if moving it cannot add work.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from onnx_ir import Graph, Node, Value

from graphferry.exporter.rewrites.constants import can_derive_from, derive, is_small
from graphferry.exporter.rewrites.editor import Editor, Replacement
from graphferry.exporter.rewrites.fold.affine import variable_of
from graphferry.exporter.rewrites.layout import any_layout
from graphferry.exporter.rewrites.layout.any_layout import Order, inverse
from graphferry.exporter.rewrites.matching import (
    attribute,
    constant_of,
    is_one_of,
    only_reader,
    operands,
    shape_of,
    source,
    type_of,
)
from graphferry.ir.types import STRING

_PREPARATIONS = ("Add", "Div", "Mul", "Neg", "Pad", "Sub")
_LONGEST_PREPARATION = 8


def move_transposes(editor: Editor) -> None:
    if any(is_one_of(node, "Transpose") for node in editor.nodes()):
        editor.apply(_Mover(editor.nodes()).rewrite, "Shape", "Transpose", *any_layout.OPERATORS)


def _order(transpose: Node) -> Order:
    return tuple(attribute(transpose, "perm") or reversed(range(len(shape_of(transpose.inputs[0])))))


class _Mover:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self._ahead: dict[Node, set[Order]] = defaultdict(set)  # the transposes that a node's results reach
        self._in_sight: dict[tuple[Value, Order, Graph | None], Value] = {}  # transposes that have run
        for node in reversed(nodes):
            if is_one_of(node, "Transpose"):
                self._reach(operands(node), node, {_order(node)})
            elif self._ahead.get(node):
                self._reach(any_layout.images(node), node, self._ahead[node])

    def _reach(self, values: Sequence[Value], reader: Node, orders: set[Order]) -> None:
        for value in values:
            if producer := source(value, reader, *any_layout.OPERATORS):
                self._ahead[producer] |= orders

    def rewrite(self, op: Editor, node: Node) -> Replacement:
        step = {"Shape": _shape_before_transpose, "Transpose": self._merge}.get(node.op_type, self._move_past)
        return step(op, node)

    def _merge(self, op: Editor, node: Node) -> Replacement:
        """Join a transpose with the one before it, or with its twin."""
        x, order = operands(node)[0], _order(node)
        if source(self._in_sight.get((x, order, node.graph)), node, "Transpose") is None:
            self._in_sight[x, order, node.graph] = node.outputs[0]
        y = self._transposed(op, x, order, node) if order and len(shape_of(x)) == len(order) else None
        return None if y is node.outputs[0] else y

    def _move_past(self, op: Editor, node: Node) -> Replacement:
        images = any_layout.images(node)
        rank = max(len(shape_of(x)) for x in images)
        orders = [
            _order(t) for x in images if (t := source(x, node, "Transpose")) and len(shape_of(x)) == rank
        ]
        orders += _wanted_by_convolution(node)
        for order in orders if rank > 1 and all(map(_can_be_transposed, images)) else ():
            cancels = inverse(order) in self._ahead.get(node, ())
            if (cancels or _is_free(node, order)) and (plan := any_layout.plan(node, order)):
                inputs = [
                    self._transposed(op, x, inverse(order), node) if x is not None and x in images else x
                    for x in node.inputs
                ]
                results = op.successor(plan.with_inputs(inputs), **plan.attributes)
                return [self._transposed(op, y, plan.result_order, node) for y in results]
        return None

    def _transposed(self, op: Editor, x: Value, order: Order, reader: Node) -> Value:
        """Return `x` with its axes in that order. One of lower rank first gains axes, as in broadcasting."""
        shape, missing = shape_of(x), len(order) - len(shape_of(x))
        if order == tuple(sorted(order)) or type_of(x).element_count == 1:
            return x
        if (constant := constant_of(x)) is not None and _can_be_transposed(x):
            full = (1,) * missing + constant.shape
            moved = derive(
                lambda a: np.transpose(a.reshape(full), order), constant, shape=[full[i] for i in order]
            )
            return op.constant(moved, str(x.name))
        if shape and missing:
            x = op.Unsqueeze(x, list(range(missing)))
        elif (earlier := source(x, reader, "Transpose")) and (first := _order(earlier)):
            return self._transposed(op, operands(earlier)[0], tuple(first[i] for i in order), reader)
        known = self._in_sight.get((x, order, reader.graph))
        if known is None or source(known, reader, "Transpose") is None:
            known = self._in_sight[x, order, reader.graph] = op.Transpose(x, perm=order)
        return known


def _shape_before_transpose(op: Editor, node: Node) -> Replacement:
    transpose = source(node.inputs[0], node, "Transpose")
    if transpose is None or not _order(transpose):
        return None
    axes = _order(transpose)[attribute(node, "start") : attribute(node, "end")]
    return op.Gather(op.Shape(transpose.inputs[0]), np.array(axes, np.int64))


def _wanted_by_convolution(node: Node) -> list[Order]:
    """Padding and scaling go behind a transpose that leads to a convolution, which can take them in."""
    for _ in range(_LONGEST_PREPARATION):
        x = variable_of(node) if is_one_of(node, *_PREPARATIONS) else None
        reader = only_reader(node, "Transpose", *_PREPARATIONS)
        if x is None or reader is None or not _spans(x, node.outputs[0]):
            break
        if reader.op_type == "Transpose":
            return [inverse(_order(reader))] if only_reader(reader, "Conv") else []
        node = reader
    return []


def _can_be_transposed(x: Value) -> bool:
    constant = constant_of(x)
    if constant is None or constant.dtype == STRING:
        return constant is None and type_of(x).shape is not None
    return can_derive_from(constant) and (is_small(constant) or len(x.uses()) == 1)


def _is_free(node: Node, order: Order) -> bool:
    """Whether moving a transpose past the node takes one away for each that it adds, and no smaller one."""
    frees_one = node.op_type in any_layout.REDUCTIONS  # what follows a reduction costs next to nothing
    for x in any_layout.images(node):
        transpose = source(x, node, "Transpose")
        if transpose is not None and _order(transpose) == order:
            is_as_large = node.op_type not in any_layout.ELEMENTWISE or _spans(x, node.outputs[0])
            frees_one |= is_as_large and all(
                other is node or is_one_of(other, "Shape") for other in x.consumers()
            )
        elif constant_of(x) is None and type_of(x).element_count != 1:
            return False
    return frees_one and node.op_type not in any_layout.COSTLY_TO_PASS


def _spans(x: Value, result: Value) -> bool:
    """Whether `x` is not broadcast on its way to the result, as far as is known."""
    own, whole = shape_of(x), shape_of(result)
    return len(own) == len(whole) and all(a != 1 or b == 1 for a, b in zip(own, whole, strict=True))
