"""If, Loop, Scan and SequenceMap, as the IR's branches and loops."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from graphferry.errors import GraphferryError
from graphferry.exporter.onnx.dialects import Versioned
from graphferry.exporter.onnx.reading.scope import Scope
from graphferry.ir.onnx.emit.errors import Unsupported
from graphferry.ir.operator import CORE

# Adds a subgraph's nodes to a scope, with these variables as its inputs, and returns those of its outputs.
Inline = Callable[[Scope, onnx.GraphProto, Sequence[str]], list[str]]
# Gets a loop's scope, the step's number and the state. Returns (condition, *state, *rows).
Step = Callable[[Scope, str, Sequence[str]], Sequence[str]]

_HELPERS = str(Versioned("", 0))
_NO_LIMIT = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Flow:
    """A node with subgraphs, whose attributes have been checked against its schema."""

    scope: Scope
    inputs: Sequence[str]  # variables
    outputs: Sequence[str]  # the file's names
    attributes: Mapping[str, Any]
    version: int
    inline: Inline

    def define_outputs(self, count: int) -> list[str]:
        """Return a variable for each result, even for one that the node leaves out."""
        _expect(len(self.outputs) <= count)
        names = [*self.outputs, *[""] * (count - len(self.outputs))]
        return [self.scope.define(name) or self.scope.temporary("unread") for name in names]


def _expect(is_right: bool) -> None:
    if not is_right:
        raise GraphferryError("its inputs, its outputs and those of its subgraph do not match")


def _branch(flow: Flow) -> None:
    blocks = []
    for name in ("then_branch", "else_branch"):
        side = flow.scope.new_block()
        blocks.append(side.block((), flow.inline(side, flow.attributes[name], ())))
    count = len(blocks[0].results)
    _expect(len(blocks[1].results) == count)
    flow.scope.add(CORE, "if", flow.inputs, flow.define_outputs(count), blocks=blocks)


def _repeat(
    scope: Scope,
    limit: str,
    condition: str,
    state: Sequence[str],
    step: Step,
    outputs: Callable[[int], list[str]] | None = None,
) -> list[str]:
    """Add a loop. Return its last state and its stacked rows, in the variables that `outputs` makes."""
    body = scope.new_block()
    parameters = [body.temporary("step"), *(body.temporary("state") for _ in state)]
    results = step(body, parameters[0], parameters[1:])
    _expect(all(state) and len(results) > len(state))
    inputs = [limit or scope.constant(_NO_LIMIT), condition or scope.constant(True), *state]
    last = outputs(len(results) - 1) if outputs else [scope.temporary("last") for _ in results[1:]]
    scope.add(CORE, "for", inputs, last, blocks=[body.block(parameters, results)])
    return last


def _loop(flow: Flow) -> None:
    graph = flow.attributes["body"]
    limit, condition, *state = [*flow.inputs, "", ""][: max(len(flow.inputs), 2)]
    _expect(len(graph.input) >= 2 and bool(graph.output))
    filled = {  # the state that starts as an optional, and that the first step gives a value
        position
        for position, (before, after) in enumerate(zip(graph.input[2:], graph.output[1:], strict=False))
        if before.type.HasField("optional_type")
        and after.type.WhichOneof("value") in ("tensor_type", "sequence_type")
    }

    def step(body: Scope, number: str, current: Sequence[str]) -> list[str]:
        # onnxruntime gives these two the rank that the body declares.
        own = [
            body.compute("Unsqueeze", x, body.constant([0])) if formal.type.tensor_type.shape.dim else x
            for x, formal in zip([number, body.constant(True)], graph.input, strict=False)
        ]
        goes_on, *results = flow.inline(body, graph, [*own, *current])
        return [goes_on, *(body.compute("Optional", y) if i in filled else y for i, y in enumerate(results))]

    if not filled:
        _repeat(flow.scope, limit, condition, state, step, flow.define_outputs)
        return
    last = _repeat(flow.scope, limit, condition, state, step)
    last = [flow.scope.compute("OptionalGetElement", y) if i in filled else y for i, y in enumerate(last)]
    flow.scope.copy_to(flow.outputs, last)


def _scan(flow: Flow) -> None:
    if flow.version < 9:
        _scan_each_of_a_batch(flow)
    else:
        flow.scope.copy_to(flow.outputs, _scanned(flow, flow.scope, flow.inputs))


def _scanned(flow: Flow, scope: Scope, inputs: Sequence[str]) -> list[str]:
    graph, count = flow.attributes["body"], flow.attributes["num_scan_inputs"]
    _expect(0 < count <= len(inputs) and all(inputs))
    state, sources = inputs[:-count], inputs[-count:]
    row_count = len(graph.output) - len(state)

    def for_each(name: str, length: int) -> Sequence[int]:
        values: Sequence[int] = flow.attributes.get(name) or [0] * length
        _expect(len(values) == length)
        return values

    axes = for_each("scan_input_axes", count)
    backwards = for_each("directions" if flow.version < 9 else "scan_input_directions", count)
    length = _size(scope, sources[0], axes[0])

    def step(body: Scope, number: str, current: Sequence[str]) -> list[str]:
        from_the_end = body.compute("Sub", body.constant(-1), number)
        rows = [
            body.compute("Gather", x, from_the_end if is_backward else number, axis=axis)
            for x, axis, is_backward in zip(sources, axes, backwards, strict=True)
        ]
        return [body.constant(True), *flow.inline(body, graph, [*current, *rows])]

    results = _repeat(scope, length, "", state, step)
    layouts = zip(
        for_each("scan_output_axes", row_count), for_each("scan_output_directions", row_count), strict=True
    )
    for position, (axis, is_backward) in enumerate(layouts, len(state)):
        if is_backward:
            bounds = [scope.constant([n]) for n in (-1, -_NO_LIMIT - 1, 0, -1)]
            results[position] = scope.compute("Slice", results[position], *bounds)
        if axis:
            results[position] = scope.compute("ScanOutput", results[position], dialect=_HELPERS, axis=axis)
    return results


def _scan_each_of_a_batch(flow: Flow) -> None:
    """In opset 8 every input and output had a first axis for the batch."""
    lengths, *inputs = flow.inputs
    if lengths:
        raise Unsupported("has `sequence_lens`, which later opsets dropped")
    _expect(bool(inputs) and all(inputs))

    def step(body: Scope, number: str, _: Sequence[str]) -> list[str]:
        one_of_the_batch = [body.compute("Gather", x, number) for x in inputs]
        return [body.constant(True), *_scanned(flow, body, one_of_the_batch)]

    _repeat(flow.scope, _size(flow.scope, inputs[0], 0), "", (), step, flow.define_outputs)


def _size(scope: Scope, x: str, axis: int) -> str:
    return scope.compute("Gather", scope.compute("Shape", x), scope.constant(axis))


def _sequence_map(flow: Flow) -> None:
    scope, graph = flow.scope, flow.attributes["body"]
    element_types = [output.type.tensor_type.elem_type for output in graph.output]
    if not all(element_types):
        raise Unsupported("has a body that does not declare the dtypes of its outputs")
    _expect(all(flow.inputs))

    def step(body: Scope, number: str, so_far: Sequence[str]) -> list[str]:
        elements = [body.compute("SequenceMapInput", x, number, dialect=_HELPERS) for x in flow.inputs]
        pairs = zip(so_far, flow.inline(body, graph, elements), strict=True)
        return [body.constant(True), *(body.compute("SequenceInsert", *pair) for pair in pairs)]

    empty = [scope.compute("SequenceEmpty", dtype=element_type) for element_type in element_types]
    _repeat(scope, scope.compute("SequenceLength", flow.inputs[0]), "", empty, step, flow.define_outputs)


READERS: Mapping[str, Callable[[Flow], None]] = {
    "If": _branch,
    "Loop": _loop,
    "Scan": _scan,
    "SequenceMap": _sequence_map,
}
