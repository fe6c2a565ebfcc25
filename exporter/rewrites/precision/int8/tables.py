"""Embedding tables, with one step for each row. They may be larger than memory."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from onnx_ir import Node, Value

from graphferry.exporter.rewrites.constants import pieces
from graphferry.exporter.rewrites.editor import Editor, Replacement
from graphferry.exporter.rewrites.matching import attribute, is_float32, operands
from graphferry.exporter.rewrites.precision.int8.observing import Observations
from graphferry.exporter.rewrites.precision.int8.regions import reaches_a_step
from graphferry.exporter.rewrites.precision.int8.weights import INT8, TINY, TOP_LEVEL
from graphferry.ir.onnx.emit import value as emitted
from graphferry.ir.onnx.emit.value import weight_of
from graphferry.ir.types import Array
from graphferry.ir.weights import LazyArray, Weight

_NARROWEST = 8  # The step of a row takes as much room as four levels.
_FEWEST_ELEMENTS = 1 << 16


def suits(node: Node) -> bool:
    table = weight_of(node.inputs[0])
    if table is None or len(table.shape) != 2 or attribute(node, "axis", 0) % 2:
        return False
    if not is_float32(node.outputs[0]) or reaches_a_step(node.outputs[0]):
        return False
    is_large = table.shape[1] >= _NARROWEST and math.prod(table.shape) >= _FEWEST_ELEMENTS
    return is_large and all(np.isfinite(piece).all() for piece in pieces(table))


def error_power(node: Node, seen: Observations) -> float:
    rows = seen[node.outputs[0]]
    width = _table(node).shape[1]
    return rows.row_peak_squares / (rows.size / width) / TOP_LEVEL**2 / 12


class Quantizer:
    """Lookups in the same table share its levels."""

    def __init__(self) -> None:
        self._tables: dict[Value, tuple[emitted.Value, emitted.Value]] = {}

    def rewrite(self, op: Editor, node: Node) -> Replacement:
        """
        Before:  Gather(table, ids)
        After:   Cast(Gather(levels, ids)) * Gather(steps, ids)
        """
        table, ids = operands(node)
        if table not in self._tables:
            weight = _table(node)
            steps = np.concatenate([_steps_of(rows) for rows in _in_whole_rows(weight)])
            self._tables[table] = (
                op.weight(f"{table.name}/levels", _levels_of(weight)),
                op.weight(f"{table.name}/steps", steps),
            )
        levels, row_steps = self._tables[table]
        return op.Cast(op.Gather(levels, ids), to="float32") * op.Gather(row_steps, ids)


def _table(node: Node) -> Weight:
    table = weight_of(node.inputs[0])
    assert table is not None
    return table


def _steps_of(rows: Array) -> Array:
    steps: Array = np.maximum(np.abs(rows).max(axis=1, keepdims=True) / np.float32(TOP_LEVEL), TINY)
    return steps


def _levels_of(table: Weight) -> Weight:
    def in_pieces(most: int) -> Iterator[Array]:
        for rows in _in_whole_rows(table):
            levels = np.rint(rows / _steps_of(rows)).astype(INT8).ravel()
            yield from np.split(levels, range(most, len(levels), most))

    def whole() -> Array:
        return np.concatenate(list(in_pieces(math.prod(table.shape)))).reshape(table.shape)

    return LazyArray(INT8, table.shape, whole, load_in_pieces=in_pieces)


def _in_whole_rows(table: Weight) -> Iterator[Array]:
    width = table.shape[1]
    rest = np.empty(0, table.dtype)
    for piece in pieces(table):
        elements = np.concatenate([rest, piece]) if len(rest) else piece
        rows, rest = np.split(elements, [len(elements) // width * width])
        yield rows.reshape(-1, width)
