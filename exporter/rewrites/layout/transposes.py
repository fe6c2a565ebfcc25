"""Move transposes forward, past operators that can work in any layout, until they cancel.

A channels-last model has a pair of them around each convolution.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from onnx_ir import Graph, Node, Value

from graphferry.exporter.rewrites.constants import can_derive_from, derive, is_small
from graphferry.exporter.rewrites.editor import (
    Editor,
    Replacement,
)
from graphferry.exporter.rewrites.layout import any_layout
from graphferry.exporter.rewrites.layout.any_layout import Order, inverse
from graphferry.exporter.rewrites.matching import (
    attribute,
    is_constant,
    is_one_of,
    only_reader,
    only_variable,
    operands,
    producer,
    rank_of,
    shape_of,
)
from graphferry.ir.onnx.emit.value import type_of, weight_of
from graphferry.ir.onnx.traits import ELEMENTWISE, REDUCTIONS
from graphferry.ir.types import STRING
from graphferry.ir.weights import Weight

_PREPROCESSING = ("Add", "Div", "Mul", "Neg", "Pad", "Sub")  # what a convolution can absorb
_LONGEST_PREPROCESSING = 8


def move_transposes(editor: Editor) -> None:
    """
    Before:  Transpose(Relu(Transpose(x, order) + c), inverse of order)
    After:   Relu(x + c transposed)
    Needs:   for each step, that the inverse lies ahead, or that the step cannot add work
    """
    if editor.nodes_of(["Transpose"]):
        nodes = editor.nodes_of(["Shape", "Transpose", *any_layout.OPERATORS])
        editor.rewrite(_Mover(editor.nodes()).rewrite, nodes)


def _order(transpose: Node) -> Order:
    """Return the `perm`. It is empty if there is none and the rank is unknown."""
    return tuple(attribute(transpose, "perm") or reversed(range(rank_of(transpose.inputs[0]))))


class _Mover:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self._ahead: dict[Node, set[Order]] = defaultdict(set)  # the transposes that a node's results reach
        self._computed: dict[tuple[Value, Order, Graph | None], Value] = {}  # the transposes met so far
        for node in reversed(nodes):
            if is_one_of(node, "Transpose"):
                self._mark_ahead(operands(node), node, {_order(node)})
            elif self._ahead.get(node):
                self._mark_ahead(any_layout.data_inputs(node), node, self._ahead[node])

    def _mark_ahead(self, values: Sequence[Value], reader: Node, orders: set[Order]) -> None:
        for value in values:
            if earlier := producer(value, reader, *any_layout.OPERATORS):
                self._ahead[earlier] |= orders

    def rewrite(self, op: Editor, node: Node) -> Replacement:
        if node.op_type == "Shape":
            return _shape_before_transpose(op, node)
        if node.op_type == "Transpose":
            return self._merge(op, node)
        return self._move_past(op, node)

    def _merge(self, op: Editor, node: Node) -> Replacement:
        """Join a transpose with the one before it, or with an equal one."""
        (x,) = operands(node)
        order = _order(node)
        if self._existing(x, order, node) is None:
            self._computed[x, order, node.graph] = node.outputs[0]
        if not order or rank_of(x) != len(order):
            return None
        merged = self._transposed(op, x, order, node)
        return None if merged is node.outputs[0] else merged

    def _move_past(self, op: Editor, node: Node) -> Replacement:
        """Transpose(x) -> node becomes node -> Transpose. The node's other data gets the inverse."""
        data = any_layout.data_inputs(node)
        rank = max(map(rank_of, data))
        if rank < 2 or not all(map(_can_be_transposed, data)):
            return None
        transposes = [producer(x, node, "Transpose") for x in data if rank_of(x) == rank]
        orders = [_order(transpose) for transpose in transposes if transpose is not None]
        for order in orders + _wanted_by_convolution(node):
            cancels = inverse(order) in self._ahead.get(node, ())
            if not cancels and not _is_free(node, order):
                continue
            plan = any_layout.plan(node, order)
            if plan is None:
                continue
            inputs = list(node.inputs)
            for position, x in enumerate(inputs):
                if x is not None and x in data:
                    inputs[position] = self._transposed(op, x, inverse(order), node)
            results = op.variant(node, plan.with_inputs(inputs), **plan.attributes)
            return [self._transposed(op, y.handle, plan.result_order, node) for y in results]
        return None

    def _transposed(self, op: Editor, x: Value, order: Order, reader: Node) -> Value:
        """Return `x` with its axes in that order. One of lower rank first gains axes, as in broadcasting."""
        if order == tuple(sorted(order)) or type_of(x).element_count == 1:
            return x
        weight = weight_of(x)
        if weight is not None and _can_be_transposed(x):
            return op.weight(str(x.name), _transposed_weight(weight, order)).handle
        earlier = producer(x, reader, "Transpose")
        if 0 < rank_of(x) < len(order):
            x = op.Unsqueeze(x, list(range(len(order) - rank_of(x)))).handle
        elif earlier is not None and _order(earlier):
            combined = tuple(_order(earlier)[axis] for axis in order)
            return self._transposed(op, operands(earlier)[0], combined, reader)
        y = self._existing(x, order, reader)
        if y is None:
            y = op.Transpose(x, perm=order).handle
            self._computed[x, order, reader.graph] = y
        return y

    def _existing(self, x: Value, order: Order, reader: Node) -> Value | None:
        """Return a transpose of `x` that has been met and is still in the graph."""
        y = self._computed.get((x, order, reader.graph))
        return y if producer(y, reader, "Transpose") else None


def _transposed_weight(weight: Weight, order: Order) -> Weight:
    full_shape = (1,) * (len(order) - len(weight.shape)) + weight.shape
    new_shape = [full_shape[axis] for axis in order]
    return derive(lambda array: np.transpose(array.reshape(full_shape), order), weight, shape=new_shape)


def _shape_before_transpose(op: Editor, node: Node) -> Replacement:
    """Shape(Transpose(x)) becomes Gather(Shape(x)), so that it does not keep the transpose alive."""
    transpose = producer(node.inputs[0], node, "Transpose")
    if transpose is None or not _order(transpose):
        return None
    axes = _order(transpose)[attribute(node, "start") : attribute(node, "end")]
    return op.Gather(op.Shape(transpose.inputs[0]), np.array(axes, np.int64))


def _wanted_by_convolution(node: Node) -> list[Order]:
    """Padding and scaling go behind a transpose that leads to a convolution, which can absorb them."""
    for _ in range(_LONGEST_PREPROCESSING):
        if not is_one_of(node, *_PREPROCESSING):
            break
        x = only_variable(node)
        reader = only_reader(node, "Transpose", *_PREPROCESSING)
        if x is None or reader is None or _is_broadcast(x, node.outputs[0]):
            break
        if reader.op_type == "Transpose":
            return [inverse(_order(reader))] if only_reader(reader, "Conv") else []
        node = reader
    return []


def _can_be_transposed(x: Value) -> bool:
    weight = weight_of(x)
    if weight is None:
        return type_of(x).shape is not None
    if weight.dtype == STRING or not can_derive_from(weight):
        return False
    return is_small(weight) or len(x.uses()) == 1  # or the file would grow


def _is_free(node: Node, order: Order) -> bool:
    """Whether moving a transpose past the node takes one away for each that it adds, and no smaller one."""
    if node.op_type in any_layout.COSTLY_TO_PASS:
        return False
    removes_one = node.op_type in REDUCTIONS  # what follows a reduction costs next to nothing
    for x in any_layout.data_inputs(node):
        transpose = producer(x, node, "Transpose")
        if transpose is not None and _order(transpose) == order:
            is_smaller = node.op_type in ELEMENTWISE and _is_broadcast(x, node.outputs[0])
            has_other_readers = any(r is not node and not is_one_of(r, "Shape") for r in x.consumers())
            if not is_smaller and not has_other_readers:
                removes_one = True
        elif not is_constant(x) and type_of(x).element_count != 1:
            return False
    return removes_one


def _is_broadcast(x: Value, result: Value) -> bool:
    """Whether `x` may be repeated on its way to the result, as far as its shape shows."""
    if rank_of(x) != rank_of(result):
        return True
    return any(own == 1 and whole != 1 for own, whole in zip(shape_of(x), shape_of(result), strict=True))
