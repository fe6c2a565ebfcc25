"""Dividing a model into parts that CUDA graphs can replay, and parts that need plain runs.

Each node gets a level, and each level becomes a part. Odd levels are captured. Without marks the inputs are
at level 1, so there is a captured part and the rest. With marks they are at level 0, and each marked node
takes the first odd level after its inputs. Constants and arithmetic on shapes have no level of their own:
each part that needs one computes it.
"""

from collections import defaultdict
from dataclasses import dataclass
from enum import Enum, auto

import onnx_ir as ir

from graphferry.runtime.cuda.capturable import is_repeatable
from graphferry.runtime.cuda.parts import closure, extracted, is_numeric, operands
from graphferry.runtime.cuda.placement import is_on_host, reads_on_host, writes_on_host
from graphferry.runtime.cuda.placement.marks import CAPTURE

_FEWEST_NODES = 10  # unless a graph was asked for. With fewer, it saves less than its copies cost
_MOST_PARTS = 17
_T = ir.DataType


class NotCapturable(Exception):
    pass


@dataclass(frozen=True)
class Part:
    model: ir.Model
    is_captured: bool


class _Kind(Enum):
    CONSTANT = auto()
    SIZES = auto()  # on the host, and the same whenever the part's inputs have the same shapes
    DATA = auto()


def has_marks(model: ir.Model) -> bool:
    return any(CAPTURE in node.metadata_props for node in model.graph.all_nodes())


class Split:
    """`obstacles` says why nodes are not captured that were marked or, without marks, that came next."""

    def __init__(self, model: ir.Model) -> None:
        self._model = model
        self._has_marks = has_marks(model)
        self._first_level = 0 if self._has_marks else 1
        self._levels: dict[ir.Value, int] = defaultdict(lambda: self._first_level)
        self._kinds: dict[ir.Value, _Kind] = {}
        self._nodes: dict[int, list[ir.Node]] = defaultdict(list)
        self.obstacles: list[str] = []

        graph = model.graph
        self._kinds |= dict.fromkeys(graph.inputs, _Kind.DATA)
        for value in graph.initializers.values():
            if not value.is_graph_input() or model.ir_version < 4:  # or a run may replace it
                self._kinds[value] = _Kind.CONSTANT
        for node in graph:
            self._place(node)

    def parts(self, *, is_asked_for: bool) -> list[Part]:
        """Return the parts in the order in which they run."""
        graph = self._model.graph
        captured = sum(len(nodes) for level, nodes in self._nodes.items() if level % 2)
        if not captured:
            raise NotCapturable(next(iter(self.obstacles), "it computes nothing on the GPU"))
        if captured < _FEWEST_NODES and not is_asked_for:
            raise NotCapturable(f"only {captured} of its operators could be")
        if len(self._nodes) > _MOST_PARTS:
            raise NotCapturable(f"its marks divide it into more than {_MOST_PARTS} parts")
        if any(x.dtype in (_T.STRING, _T.BFLOAT16) for x in (*graph.inputs, *graph.outputs)):
            raise NotCapturable("it takes or returns strings or bfloat16")

        outputs: dict[int, dict[ir.Value, None]] = defaultdict(dict)
        for value in graph.outputs:
            level = self._levels[value]
            outputs[level if self._is_computed_data(value) else level + level % 2][value] = None
        parts = []
        levels = sorted({*self._nodes, *outputs}, reverse=True)
        for level in levels:
            nodes, taken = closure(self._nodes[level], outputs[level], self._is_computed_data)
            for value in filter(self._is_computed_data, taken):
                if not is_numeric(value):
                    raise NotCapturable(f"{value.name!r} would pass between its parts, and is not numeric")
                outputs[self._levels[value]][value] = None
            for value in taken if level % 2 else ():  # It may take one only for its size.
                if self._kinds[value] is _Kind.DATA and (value.is_initializer() or not is_numeric(value)):
                    raise NotCapturable(f"input {value.name!r} has a default, or is not a numeric tensor")
            if not outputs[level]:
                raise NotCapturable("no output depends on one of its parts")
            is_whole = len(levels) == 1 and set(graph.inputs) <= set(taken)
            model = self._model if is_whole else extracted(self._model, nodes, taken, outputs[level])
            parts.append(Part(model, is_captured=bool(level % 2)))
        return parts[::-1]

    def _place(self, node: ir.Node) -> None:
        if any(x is not None and x not in self._kinds for x in node.inputs):
            raise NotCapturable(f"nothing computes an input of {node.op_type}")
        read = list(operands(node))
        level = max((self._levels[x] for x in read), default=self._first_level)
        kind = self._kind(node, {self._kinds[x] for x in read})
        if kind is _Kind.DATA:
            is_wanted = CAPTURE in node.metadata_props if self._has_marks else level == 1
            obstacle = self._obstacle(node) if is_wanted else None
            if obstacle:
                self.obstacles.append(f"{node.op_type} {node.name or node.outputs[0].name!r} {obstacle}")
            if level % 2 != (is_wanted and not obstacle):
                level += 1
            self._nodes[level].append(node)
        for value in node.outputs:
            self._kinds[value], self._levels[value] = kind, level

    def _kind(self, node: ir.Node, of_operands: set[_Kind]) -> _Kind:
        if not node.domain and node.op_type == "Constant":
            return _Kind.CONSTANT
        if writes_on_host(node):
            return _Kind.CONSTANT if of_operands == {_Kind.CONSTANT} else _Kind.SIZES
        is_pure = is_repeatable(node) or (not node.domain and node.op_type == "Mod")
        is_unused = not any(x.uses() or x.is_graph_output() for x in node.outputs)  # It may be a check.
        if _Kind.DATA in of_operands or is_unused or not is_pure:
            return _Kind.DATA
        if _Kind.SIZES not in of_operands:
            return _Kind.CONSTANT
        # Such as `Range`, which makes a tensor on the card from sizes on the host.
        return _Kind.SIZES if is_on_host(node) or self._uploads_sizes(node) else _Kind.DATA

    def _obstacle(self, node: ir.Node) -> str | None:
        if is_on_host(node):
            return "runs on the CPU"
        if not is_repeatable(node):
            return "is not among the operators that a graph can repeat"
        if self._uploads_sizes(node):
            return "takes sizes that are computed on the host"
        for index, value in enumerate(node.inputs):
            if value is None or self._kinds[value] is not _Kind.DATA:
                continue
            if reads_on_host(node, index):
                return f"reads {value.name!r} on the host"
            if value.is_initializer():
                return f"takes {value.name!r}, an input that has a default"
        if not all(is_numeric(x) for x in (*node.inputs, *node.outputs) if x is not None and x.name):
            return "has a value that is not known to be a numeric tensor"
        return None

    def _uploads_sizes(self, node: ir.Node) -> bool:
        sizes = (index for index, x in enumerate(node.inputs) if x and self._kinds[x] is _Kind.SIZES)
        return not all(reads_on_host(node, index) for index in sizes)

    def _is_computed_data(self, value: ir.Value) -> bool:
        return value.producer() is not None and self._kinds[value] is _Kind.DATA
