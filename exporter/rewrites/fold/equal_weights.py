"""Store a large weight once, however many copies of it the source has.

A function that is inlined ten times brings ten copies of its constants, and so does a graph that was traced
with one array in ten places.
"""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property

from onnx_ir import Node, Value

from graphferry.exporter.rewrites.constants import digest_of, is_small, pieces
from graphferry.exporter.rewrites.editor import Editor, Replacement
from graphferry.exporter.rewrites.matching import attributes_of, is_constant, operands
from graphferry.ir.onnx.emit.value import type_of, weight_of
from graphferry.ir.onnx.inference import hashable
from graphferry.ir.onnx.traits import ELEMENTWISE, RESHAPES
from graphferry.ir.weights import Weight

_START = 1024  # bytes, which tell nearly all weights apart


def merge_equal_weights(editor: Editor) -> None:
    """
    Before:  Gather(Transpose(table), i), Gather(Transpose(a copy of the table), j)
    After:   Gather(t, i), Gather(t, j), where t is one Transpose(table)
    """
    firsts: dict[_Contents, Value] = {}
    for value in list(editor.root.initializers.values()):
        weight = weight_of(value)
        if weight is not None and not is_small(weight) and not _is_public(value):
            first = firsts.setdefault(_Contents(weight), value)
            if first is not value:
                editor.replace(value, first)
    editor.remove_unread()
    editor.rewrite(_EqualResults().rewrite, editor.nodes_of({"Concat", "Transpose", *ELEMENTWISE, *RESHAPES}))


def _is_public(value: Value) -> bool:
    return value.is_graph_input() or value.is_graph_output()


class _EqualResults:
    """Merges the nodes that compute the same from constants, so that their result can be folded once."""

    def __init__(self) -> None:
        self._firsts: dict[Hashable, Value] = {}
        self._constants: set[Value] = set()

    def rewrite(self, op: Editor, node: Node) -> Replacement:
        if node.op_type == "Identity" or not all(
            is_constant(x) or x in self._constants for x in operands(node)
        ):
            return None
        (result,) = node.outputs
        settings = [(name, hashable(value)) for name, value in attributes_of(node).items()]
        key = (
            node.graph,
            node.op_type,
            *map(_identity, node.inputs),
            *settings,
            *node.metadata_props.items(),
        )
        first = self._firsts.setdefault(key, result)
        self._constants.add(first)
        return None if first is result else first


def _identity(x: Value | None) -> Hashable:
    small = type_of(x).constant
    return x if small is None else hashable(small)


class _Contents:
    """A key that is equal for weights of the same dtype, shape and bytes. It reads as little as it can."""

    def __init__(self, weight: Weight) -> None:
        self._weight = weight

    def __hash__(self) -> int:
        return hash((self._weight.dtype, self._weight.shape))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Contents):
            return NotImplemented
        if (self._weight.dtype, self._weight.shape) != (other._weight.dtype, other._weight.shape):
            return False
        return self._weight is other._weight or (self._start == other._start and self._whole == other._whole)

    @cached_property
    def _start(self) -> bytes:
        return digest_of([next(pieces(self._weight, _START))[: _START // self._weight.dtype.itemsize]])

    @cached_property
    def _whole(self) -> bytes:
        return digest_of(pieces(self._weight))
