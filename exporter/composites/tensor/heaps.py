"""The order in which a binary heap of the k best elements holds them, once a row has passed through it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import cast

import numpy as np

from graphferry.exporter.composites.tensor.ordering import top_k
from graphferry.exporter.lowering import Emitter, Value
from graphferry.ir.onnx.emit.control_flow import repeat


def positions_in_heap(op: Emitter, x: Value, k: int) -> Value:
    """Return the positions of the `k` largest along the last axis, which is longer than `k`."""
    size = op.size(x, -1)
    by_place = top_k(op, x, op.ints(size))[1]
    places = op.cast(top_k(op, by_place, op.ints(size), largest=False)[1], "int32")  # distinct, and 0 is best
    # The worst is on top. The heap is made of one element too many, and then loses its top.
    heap, levels = op.Slice(places, [0], [k + 1], [-1]), range((k + 1).bit_length() - 1)
    for level in reversed(levels):
        heap = _sifted(op, heap, k + 1, levels[level:])
    heap = _without_its_top(op, heap, k + 1)

    def offer(i: Value, heap: Value) -> list[Value]:
        newcomer = op.Gather(places, op.ints(i + k + 1), axis=-1)
        changed = _sifted(
            op, op.Concat(_without_its_top(op, heap, k), newcomer, axis=-1), k, reversed(levels)
        )
        return [op.Where(newcomer < op.Gather(heap, [0], axis=-1), changed, heap)]

    (final,) = repeat(op, size - k - 1, [heap], offer)
    return op.GatherElements(by_place, cast(Value, final), axis=-1)


def _without_its_top(op: Emitter, heap: Value, size: int) -> Value:
    last_on_top = op.Gather(heap, [size - 1, *range(1, size - 1)], axis=-1)
    return _sifted(op, last_on_top, size - 1, range((size - 1).bit_length() - 1))


def _sifted(op: Emitter, heap: Value, size: int, levels: Iterable[int]) -> Value:
    """Level by level, swap each node with its higher child, if that is higher than the node."""
    nodes = np.arange(size)
    parents, children = np.maximum(nodes - 1, 0) // 2, (2 * nodes + 1, 2 * nodes + 2)
    for level in levels:
        higher = op.Max(*(op.Gather(heap, np.where(c < size, c, nodes), axis=-1) for c in children))
        sinks = (higher > heap) & ((nodes + 1) >> level == 1)
        rises = op.Gather(sinks, parents, axis=-1) & op.Equal(heap, op.Gather(higher, parents, axis=-1))
        heap = op.Where(sinks, higher, op.Where(rises, op.Gather(heap, parents, axis=-1), heap))
    return heap
