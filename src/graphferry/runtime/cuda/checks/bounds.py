"""Proofs that indices are in range, which spare an operator its probe."""

import math
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from graphferry.runtime.cuda.checks.sizes import INDEX_TYPES, RESHAPES, Size, Sizes
from graphferry.runtime.cuda.graphs import operand

_PICKS = RESHAPES | frozenset(  # Their elements are among those of their first operand.
    "Compress Expand Gather GatherElements GatherND Slice Split Tile Transpose Unique".split()
)
_OPTIONAL_INDICES = {"RNN": 4, "GRU": 4, "LSTM": 4, "TensorScatter": 2, "RotaryEmbedding": 3}
_LARGEST_CONSTANT = 1 << 24  # elements
_LARGEST_SIZE = 2**31 - 1  # CUDA's kernels count elements in int32


class Range(NamedTuple):
    """What all the elements of an integer tensor keep to."""

    low: float = -math.inf
    high: float = math.inf
    below: str | None = None  # the name of a size that is greater than each

    def fits(self, size: Size) -> bool:
        if isinstance(size, int):
            return -size <= self.low and self.high < size
        return self.low >= 0 and size is not None and size == self.below


class Bounds:
    def __init__(self, model: ir.Model, sizes: Sizes) -> None:
        self._sizes = sizes
        self._ranges: dict[ir.Value, Range] = {}
        for node in model.graph.all_nodes():
            if not node.domain:
                self._follow(node)

    def is_safe(self, node: ir.Node) -> bool:
        """Whether no run can give this operator a value that its CPU kernel would refuse."""
        sizes, data = self._sizes, operand(node, 0)
        match node.op_type:
            case "Gather" | "GatherElements" | "ScatterElements" | "Scatter":
                return self._of(operand(node, 1)).fits(sizes.of(data, node.attributes.get_int("axis", 0)))
            case "GatherND" | "ScatterND":
                return all(self.safe_columns(node) or [False])
            case "Div" | "Mod":
                if (tensor := sizes.constant(operand(node, 1))) is not None:
                    return bool(tensor.numpy().all())
                divisor = self._of(operand(node, 1))
                return divisor.low > 0 or divisor.high < 0
        if node.op_type in _OPTIONAL_INDICES and not node.domain:
            position = _OPTIONAL_INDICES[node.op_type]
            return position >= len(node.inputs) or node.inputs[position] is None
        return False

    def safe_columns(self, node: ir.Node) -> list[bool]:
        """For each element of a GatherND's or ScatterND's tuples, whether it is sure to be in range."""
        if node.op_type not in ("GatherND", "ScatterND"):
            return []
        sizes, data, indices = self._sizes, operand(node, 0), operand(node, 1)
        if not isinstance(count := sizes.of(indices, -1), int):
            return []
        if (tensor := sizes.constant(indices)) is not None:
            columns = [_spanning(tensor.numpy()[..., i]) for i in range(count)]
        else:
            columns = [self._of(x) for x in self.parts_of(indices) or [indices] * count]
        return [
            x.fits(sizes.of(data, i)) for i, x in enumerate(columns, node.attributes.get_int("batch_dims", 0))
        ]

    def parts_of(self, indices: ir.Value) -> list[ir.Value]:
        """Return the single columns that were joined to give these tuples, if they were."""
        node = indices.producer()
        parts = [x for x in node.inputs if x is not None] if node and node.op_type == "Concat" else []
        are_columns = all(self._sizes.of(x, -1) == 1 for x in parts)
        return parts if are_columns and len(parts) == self._sizes.of(indices, -1) else []

    def _of(self, x: ir.Value) -> Range:
        if x not in self._ranges:
            tensor = self._sizes.constant(x)
            is_read = tensor is not None and tensor.dtype in INDEX_TYPES and tensor.size <= _LARGEST_CONSTANT
            self._ranges[x] = _spanning(tensor.numpy()) if tensor is not None and is_read else Range()
        return self._ranges[x]

    def _follow(self, node: ir.Node) -> None:
        if node.op_type == "Loop":
            iteration = node.attributes["body"].as_graph().inputs[0]
            self._ranges[iteration] = self._counting_to(node.inputs[0])
            return
        result = node.outputs[1 if node.op_type == "TopK" else 0]
        if result.dtype not in INDEX_TYPES or node.op_type == "Constant":
            return
        found = self._range_of(node)
        limits = np.iinfo(result.dtype.numpy())
        if limits.min <= found.low and found.high <= limits.max:  # or it may have wrapped round
            self._ranges.update(dict.fromkeys(node.outputs if node.op_type == "Split" else [result], found))
        else:
            self._ranges[result] = Range(limits.min, limits.max)

    def _range_of(self, node: ir.Node) -> Range:
        sizes, inputs = self._sizes, [self._of(x) for x in node.inputs if x is not None]
        if held := sizes.held.get(node.outputs[0]):
            return _either([Range(n, n) if isinstance(n, int) else Range(0, _LARGEST_SIZE) for n in held])
        if node.op_type in _PICKS:
            return inputs[0]
        match node.op_type, inputs:
            case "ArgMax" | "ArgMin", _:
                return _positions_in(sizes.of(operand(node, 0), node.attributes.get_int("axis", 0)))
            case "TopK", _:
                return _positions_in(sizes.of(operand(node, 0), node.attributes.get_int("axis", -1)))
            case "NonZero", _:
                x = operand(node, 0)
                return _either([_positions_in(sizes.of(x, i)) for i in range(sizes.rank(x) or 1)])
            case "Range", [start, _, step] if start.low >= 0 and step.low > 0:
                return self._counting_to(node.inputs[1])._replace(low=start.low)
            case "Cast", [x]:
                return Range(0, 1) if operand(node, 0).dtype == ir.DataType.BOOL else x
            case "Concat", _:
                return _either(inputs)
            case "Where", _:
                return self._chosen(node)
            case "Max", _:
                return _either(inputs)._replace(low=max(x.low for x in inputs))
            case "Min", _:
                return _either(inputs)._replace(high=min(x.high for x in inputs))
            case "Clip", [_, low, high]:
                return Range(min(low.low, high.low), high.high)
            case "Add", [a, b]:
                return Range(a.low + b.low, a.high + b.high)
            case "Sub", [a, b]:
                return Range(a.low - b.high, a.high - b.low)
            case "Mul", [a, b] if min(a.low, b.low) >= 0 and max(a.high, b.high) < math.inf:
                return Range(a.low * b.low, a.high * b.high)
            case "Div", [a, b] if a.low >= 0 and b.low > 0 and a.high < math.inf:
                return Range(0, a.high // b.low, a.below)
            case "Mod", [_, b] if b.low >= 0 and not node.attributes.get_int("fmod", 0):
                return self._counting_to(node.inputs[1])
        return Range()

    def _counting_to(self, limit: ir.Value | None) -> Range:
        if limit is None:
            return Range(0)
        held = self._sizes.held.get(limit, ())
        return _positions_in(held[0]) if len(held) == 1 else Range(0, self._of(limit).high - 1)

    def _chosen(self, where: ir.Node) -> Range:
        """Follow a choice by a comparison, which is how exports clamp, and refuse negative indices."""
        condition, chosen, other = (operand(where, i) for i in range(3))
        if_true, if_false = self._of(chosen), self._of(other)
        comparison = condition.producer()
        if not comparison or comparison.domain or comparison.op_type not in ("Less", "Greater"):
            return _either([if_true, if_false])
        less, greater = operand(comparison, 0), operand(comparison, 1)
        if comparison.op_type == "Greater":
            less, greater = greater, less
        lower, upper = self._of(less), self._of(greater)
        if lower.low >= upper.high:
            return if_false
        if chosen is less:
            if_true = if_true._replace(high=min(if_true.high, upper.high - 1))
        if chosen is greater:
            if_true = if_true._replace(low=max(if_true.low, lower.low + 1))
        if other is less:
            if_false = if_false._replace(low=max(if_false.low, upper.low))
        if other is greater:
            if_false = if_false._replace(high=min(if_false.high, lower.high))
        return _either([if_true, if_false])


def _positions_in(size: Size) -> Range:
    return Range(0, size - 1) if isinstance(size, int) else Range(0, _LARGEST_SIZE - 1, size)


def _spanning(array: np.ndarray) -> Range:
    return Range(int(array.min()), int(array.max())) if array.size else Range(0, -1)


def _either(ranges: list[Range]) -> Range:
    names = {x.below for x in ranges}
    below = names.pop() if len(names) == 1 else None
    return Range(min(x.low for x in ranges), max(x.high for x in ranges), below)
