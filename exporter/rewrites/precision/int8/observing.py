"""Make a model tell what its values are like, also those inside its loops and branches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx_ir
from onnx_ir import Graph, Node, Value

from graphferry.exporter.rewrites.matching import is_one_of
from graphferry.ir.types import Array

OUTPUT = "graphferry.observations"


class Observed(NamedTuple):
    """Each figure is the most extreme over all runs, and over the steps of a loop."""

    highest: float  # at least 0
    lowest: float  # at most 0
    size: float
    squares: float  # their sum
    row_peak_squares: float  # the sum, over the rows along the last axis, of the largest square

    @property
    def mean_square(self) -> float:
        return self.squares / self.size


# Lacks the values that were never computed, always empty, or not finite.
Observations = Mapping[Value, Observed]

_FIGURES = len(Observed._fields)


class Probe:
    """A clone of a model, with one more output."""

    def __init__(self, model: onnx_ir.Model, values: Iterable[Value]) -> None:
        self.model = model.clone()
        self._wanted = {value.name: value for value in values}
        self._count = 0
        figures, self._order = self._observe(self.model.graph)
        figures.name = OUTPUT
        self.model.graph.outputs.append(figures)

    def observations(self, results: Sequence[Array]) -> Observations:
        """`results` has that output of each run."""
        rows = np.max(results, axis=0).astype("float64").reshape(-1, _FIGURES)
        by_value = defaultdict(list)
        for value, row in zip(self._order, rows, strict=True):
            by_value[value].append(row)
        found = {}
        for value, seen in by_value.items():
            highest, depth, size, *sums = figures = np.max(seen, axis=0, initial=0).tolist()
            if size and np.isfinite(figures).all():
                found[value] = Observed(highest, -depth, size, *sums)
        return found

    def _observe(self, graph: Graph) -> tuple[Value, list[Value]]:
        """Return a vector of the figures of a block and of those in it, and whose they are."""
        nodes = list(graph)
        touched = dict.fromkeys(x for node in nodes for x in (*node.inputs, *node.outputs) if x is not None)
        watched = [x for x in touched if x.name in self._wanted]
        parts = [self._figures_of(graph, x) for x in watched]
        order = [self._wanted[x.name] for x in watched]
        for node in filter(self._holds_wanted, nodes):
            figures, inner = self._from_loop(node) if node.op_type == "Loop" else self._from_branches(node)
            parts.append(figures)
            order += inner
        return self._joined(graph, [self._zeros(graph, 0), *parts], len(order)), order

    def _holds_wanted(self, node: Node) -> bool:
        if not is_one_of(node, "If", "Loop"):
            return False
        inner = (x for block in node.attributes.values() for x in block.as_graph().all_nodes())
        return any(y.name in self._wanted for x in inner for y in x.outputs)

    def _from_loop(self, loop: Node) -> tuple[Value, list[Value]]:
        graph, body = loop.graph, loop.attributes["body"].as_graph()
        assert graph is not None
        figures, order = self._observe(body)
        body.outputs.append(figures)
        flat = self._add(graph, "Reshape", self._new_output(loop), self._constant(graph, [-1]))
        padded = self._add(graph, "Concat", flat, self._zeros(graph, len(order)), axis=0)  # for no steps
        steps = self._add(graph, "Reshape", padded, self._constant(graph, [-1, len(order) * _FIGURES]))
        return self._add(graph, "ReduceMax", steps, self._constant(graph, [0]), keepdims=0), order

    def _from_branches(self, choice: Node) -> tuple[Value, list[Value]]:
        first, second = (block.as_graph() for block in choice.attributes.values())
        (firsts, first_order), (seconds, second_order) = self._observe(first), self._observe(second)
        order = first_order + second_order
        first.outputs.append(self._joined(first, [firsts, self._zeros(first, len(second_order))], len(order)))
        second.outputs.append(
            self._joined(second, [self._zeros(second, len(first_order)), seconds], len(order))
        )
        return self._new_output(choice), order

    def _figures_of(self, graph: Graph, x: Value) -> Value:
        def add(op_type: str, *inputs: Value, **attributes: Any) -> Value:
            return self._add(graph, op_type, *inputs, **attributes)

        row_peaks = add("ReduceMax", add("Abs", x), self._constant(graph, [-1]))
        scalars = [
            add("ReduceMax", x, keepdims=0),
            add("Neg", add("ReduceMin", x, keepdims=0)),
            add("Cast", add("Size", x), to=onnx_ir.DataType.FLOAT),
            add("ReduceSumSquare", x, keepdims=0),
            add("ReduceSumSquare", add("Relu", row_peaks), keepdims=0),  # That of an empty row is -inf.
        ]
        figures = add("Concat", *(add("Unsqueeze", y, self._constant(graph, [0])) for y in scalars), axis=0)
        # The maximum over a loop's steps might skip a NaN.
        return add("Where", add("IsNaN", figures), self._constant(graph, np.float32(np.inf)), figures)

    # The nodes are plain ones, since an emitter adds only in front of another node.

    def _joined(self, graph: Graph, parts: Sequence[Value], count: int) -> Value:
        joined = self._add(graph, "Concat", *parts, axis=0)
        joined.dtype = onnx_ir.DataType.FLOAT
        joined.shape = onnx_ir.Shape([count * _FIGURES])
        return joined

    def _zeros(self, graph: Graph, count: int) -> Value:
        return self._constant(graph, np.zeros(count * _FIGURES, "float32"))

    def _constant(self, graph: Graph, value: Any) -> Value:
        return self._add(graph, "Constant", value=onnx_ir.tensor(np.asarray(value)))

    def _add(self, graph: Graph, op_type: str, *inputs: Value, **attributes: Any) -> Value:
        result = Value(name=self._new_name())
        graph.append(onnx_ir.node(op_type, inputs, attributes, outputs=[result], name=result.name))
        return result

    def _new_output(self, node: Node) -> Value:
        node.resize_outputs(len(node.outputs) + 1)
        node.outputs[-1].name = self._new_name()
        return node.outputs[-1]

    def _new_name(self) -> str:
        self._count += 1
        return f"{OUTPUT}/{self._count}"
