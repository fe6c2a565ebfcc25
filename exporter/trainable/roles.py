"""Tell the weights that learn from statistics and literals, by what the lowered graph does with each.

A frozen graph or an ONNX file stores them all alike, and other formats' flags are seldom kept in the file.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from onnx_ir import Graph, Node, Value

from graphferry.exporter.rewrites.matching import (
    before_moves,
    is_one_of,
    made_by,
    operand,
    operands,
    past_copies,
    rank_of,
    scalar_of,
    shape_of,
)
from graphferry.ir import weights
from graphferry.ir.onnx.emit.control_flow import with_subgraphs
from graphferry.ir.onnx.emit.graph import source_operator
from graphferry.ir.onnx.emit.value import type_of
from graphferry.ir.onnx.traits import LAYERS, RANDOM, RESHAPES
from graphferry.ir.types import is_float

_ANY = range(1 << 16)
# The positions at which an operator takes what a layer learns.
_WEIGHT_POSITIONS: dict[str, Sequence[int]] = {
    **dict.fromkeys(["Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul"], _ANY),
    **dict.fromkeys([f"{kind}Normalization" for kind in ("Batch", "Group", "Instance", "Layer")], (1, 2)),
    **dict.fromkeys(["Gather", "GatherElements", "GatherND"], (0,)),
    **dict.fromkeys(["GRU", "LSTM", "RNN"], (1, 2, 3, 7)),
    "PRelu": (1,),
}
# And those at which it takes statistics or quantization scales.
_FIXED_POSITIONS: dict[str, Sequence[int]] = {
    "BatchNormalization": (3, 4),
    **dict.fromkeys(["DequantizeLinear", "QLinearConv", "QLinearMatMul", "QuantizeLinear"], _ANY[1:]),
}
# Their inputs after the first are settings.
_WITH_SETTINGS = ("CastLike", "Clip", "Dropout", "Pad", "Pow", "Resize")
_COMBINING = ("Add", "Concat", "Mul", "Sum")


class Role(enum.Enum):
    """Of a weight's several uses, the one that comes first here decides."""

    FIXED = enum.auto()  # It stays a weight under its name, as a moving variance does.
    PARAMETER = enum.auto()
    MEAN = enum.auto()  # So does this. A batch norm's scale has such a use too, but is a parameter.
    LITERAL = enum.auto()


@dataclass(frozen=True, eq=False)
class Candidate:
    """Stored floats."""

    name: str
    weight: weights.Weight
    is_variable: bool = False  # whether the file sets it apart from its constants
    role: Role | None = None  # if it is settled

    @property
    def may_be_a_weight(self) -> bool:
        is_scalar_constant = not (self.weight.shape or self.is_variable or self.role)
        return math.prod(self.weight.shape) > 0 and not is_scalar_constant


class _Path(NamedTuple):
    """A value that is computed from a weight, with no help from the inputs."""

    value: Value
    is_plain: bool = True  # The weight has only been reshaped, or had something added.
    is_rescaled: bool = False  # It has been divided by a standard deviation.


class Roles:
    def __init__(self, nodes: Iterable[Node], inputs: Iterable[Value]) -> None:
        self._data = set(inputs)  # the values that depend on the inputs' elements
        self._deviations: set[Value] = set()  # those that are made of a root of weights
        self._mixed: set[Value] = set()  # the data that has passed a layer
        self._unchanged: dict[tuple[Node, int], Value] = {}  # by a loop's input: the state that stays so
        for node in with_subgraphs(nodes):
            self._note(node)

    def _note(self, node: Node) -> None:
        inputs = operands(node)
        bodies = [each.value for each in node.attributes.values() if isinstance(each.value, Graph)]
        if is_one_of(node, "Loop"):
            for position, state in enumerate(bodies[0].inputs[2:], 2):
                if past_copies(bodies[0].outputs[position - 1]) is state:
                    self._unchanged[node, position] = state
        stored = {
            state for (loop, i), state in self._unchanged.items() if loop is node and self._is_stored(loop, i)
        }
        self._data.update(x for body in bodies for x in body.inputs if x not in stored)
        reads_data = not self._data.isdisjoint(inputs) and not is_one_of(node, "Shape", "Size")
        if bodies or reads_data or node.op_type in RANDOM:
            self._data.update(node.outputs)
            if node.op_type in LAYERS or not self._mixed.isdisjoint(inputs):
                self._mixed.update(node.outputs)
        elif _is_root(node) or not self._deviations.isdisjoint(inputs):
            self._deviations.update(node.outputs)

    def _is_stored(self, node: Node, position: int) -> bool:
        return node.inputs[position] not in self._data

    def sources(self, values: Iterable[Value]) -> list[Value]:
        """Return what those of the values that do not depend on the inputs are computed from."""
        found = [value for value in values if value not in self._data]
        for value in found:  # which grows
            if node := value.producer():
                found += [x for x in operands(node) if x not in self._data and x not in found]
        return found

    def of(self, candidate: Candidate, value: Value) -> Role:
        if candidate.role:
            return candidate.role
        roles = set(self._by_use(candidate, value))
        return next((role for role in Role if role in roles), Role.LITERAL)

    def _by_use(self, candidate: Candidate, value: Value) -> Iterator[Role]:
        """Follow the weight to each place where it meets the data, and yield its role there."""
        paths = [_Path(value)]
        for path in paths:  # which grows
            for node, position in path.value.uses():
                following = []
                if _is_fixed_at(node, position, path, candidate):
                    yield Role.FIXED
                elif position and is_one_of(node, *_WITH_SETTINGS):
                    continue
                elif (node, position) in self._unchanged:
                    following = [path._replace(value=self._unchanged[node, position])]
                elif node.outputs[0] in self._data:
                    yield self._with_data(node, position, path, candidate)
                else:
                    following = [self._through(node, path, y) for y in node.outputs if _is_float(y)]
                paths += [each for each in following if each not in paths]

    def _through(self, node: Node, path: _Path, result: Value) -> _Path:
        others = [x for x in operands(node) if x is not path.value]
        rescales = is_one_of(node, "Div", "Mul") and not self._deviations.isdisjoint(others)
        stays_plain = is_one_of(node, *RESHAPES, "Add", "Cast", "Expand", "Max", "Transpose")
        return _Path(result, path.is_plain and stays_plain, path.is_rescaled or rescales)

    def _with_data(self, node: Node, position: int, path: _Path, candidate: Candidate) -> Role:
        if position in _WEIGHT_POSITIONS.get(node.op_type, ()):
            return Role.PARAMETER
        if path.is_rescaled:  # A batch norm in pieces: x * (scale / deviation) - mean * (scale / deviation)
            return Role.PARAMETER if is_one_of(node, "Mul") else Role.MEAN
        if is_one_of(node, "Sub") and self._is_then_rescaled(node):  # or (x - mean) / deviation
            return Role.FIXED
        if not any(map(_is_float, node.outputs)) or self._prepares_colours(node, candidate):
            return Role.LITERAL
        if candidate.is_variable:
            return Role.PARAMETER if np.isfinite(weights.read(candidate.weight)).all() else Role.LITERAL
        if node.domain.startswith("com.microsoft"):  # fused layers
            return Role.PARAMETER if math.prod(candidate.weight.shape) > 1 else Role.LITERAL
        combines = is_one_of(node, *_COMBINING) or (is_one_of(node, "Sub") and not position)
        if not combines or _is_mask_or_grid(candidate.weight):
            return Role.LITERAL
        is_one_number = math.prod(candidate.weight.shape) == 1
        return Role.LITERAL if is_one_number and not _adds_to_one_unit(node) else Role.PARAMETER

    def _is_then_rescaled(self, node: Node) -> bool:
        """The scale may come before the deviation."""
        first = [reader for reader in node.successors() if is_one_of(reader, "Div", "Mul")]
        second = [reader for each in first for reader in each.successors() if is_one_of(reader, "Div", "Mul")]
        return any(x in self._deviations for reader in first + second for x in operands(reader))

    def _prepares_colours(self, node: Node, candidate: Candidate) -> bool:
        """Whether it shifts or scales the three channels of pictures that no layer has seen."""
        (result, *_), size = node.outputs, math.prod(candidate.weight.shape)
        is_for_pictures = size == 3 and rank_of(result) == 4 and result not in self._mixed
        return is_for_pictures and not any(map(self._is_normalized, operands(node)))

    def _is_normalized(self, value: Value) -> bool:
        product = made_by(value, "Div", "Mul")
        return product is not None and not self._deviations.isdisjoint(operands(product))


def _is_fixed_at(node: Node, position: int, path: _Path, candidate: Candidate) -> bool:
    is_variance = path.is_plain and _is_root(node)
    if is_variance or position in _FIXED_POSITIONS.get(node.op_type, ()):
        return True
    # A framework's quantization becomes plain arithmetic. Its ranges are vectors, and its kernels are not.
    source = source_operator(node)
    quantizes = source is not None and "quant" in source.type.lower()
    return quantizes and len(candidate.weight.shape) <= 1 and not is_one_of(node, "Cast", *LAYERS)


def _is_root(node: Node) -> bool:
    return is_one_of(node, "Sqrt") or (is_one_of(node, "Pow") and scalar_of(operand(node, 1)) in (0.5, -0.5))


def _is_float(value: Value) -> bool:
    dtype = type_of(value).dtype
    return dtype is not None and is_float(dtype)


def _is_mask_or_grid(weight: weights.Weight) -> bool:
    """Nothing learnt is infinite. And a learnt table does not consist of halves, unless it starts at zero."""
    array = weights.read(weight).astype(np.float64)
    is_table = sum(size > 1 for size in array.shape) > 1
    return not np.isfinite(array).all() or bool(is_table and array.any() and not (array % 0.5).any())


def _adds_to_one_unit(node: Node) -> bool:
    """Whether it adds a bias to a layer that has a single output."""
    for x in operands(node) if is_one_of(node, "Add") else ():
        layer = before_moves(x)
        if layer is not None and layer.op_type in LAYERS:
            shape = shape_of(layer.outputs[0])
            return (shape[-1:] if layer.op_type == "MatMul" else shape[1:2]) in ((), (1,))
    return False
