"""The rule for a loop over rows, whose step `i` sees row `i` and no other. It may do anything with that.

n = Gather(Shape(x), 0)
y = Loop(n, true)
  body(i, go) -> (go, result):
    row = Gather(x, i)
    result = ...
"""

from collections.abc import Mapping

from graphferry.protos import onnx_outline
from graphferry.runtime.optimizer.skeleton import blocks
from graphferry.server.row_analysis import constants
from graphferry.server.row_analysis.facts import ONE, ROWS, Fact, NotBatchable, Shape, Size
from graphferry.server.row_analysis.node import STANDARD_DOMAINS, Node, rule

_RANDOM = frozenset(
    "Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike".split()
)


@rule("Loop")
def loop_over_rows(node: Node) -> list[Fact]:
    body = node.attributes["body"].g
    if not node.has(0) or node.moved(0).elements != (ROWS,):
        raise NotBatchable("does not take one step for each row")
    if len(body.input) != 2:
        raise NotBatchable("carries values from one step to the next")
    if (node.has(1) and node.shared(1).elements != (ONE,)) or not _always_goes_on(body, node.visible):
        raise NotBatchable("may stop before the last row")
    _check_reads(body, body.input[0].name, node.visible)
    return [Fact((ROWS, *_shape_of_a_step(result))) for result in body.output[1:]]


def _always_goes_on(body: onnx_outline.Graph, outer: Mapping[str, Fact]) -> bool:
    name = body.output[0].name
    for step in reversed(body.node):
        if name in step.output:
            if not _is_standard(step, "Identity"):
                return False
            name = step.input[0]
    own = {tensor.name: constants.stored(tensor) for tensor in body.initializer}
    if name in (value.name for value in body.input):
        return name == body.input[1].name
    return (own.get(name) or outer[name]).elements == (ONE,)


def _check_reads(body: onnx_outline.Graph, counter: str, outer: Mapping[str, Fact]) -> None:
    """What depends on the batch, as the step's number does too, may only be used to pick the step's row."""

    def depends_on_batch(name: str) -> bool:
        fact = outer.get(name)
        return name == counter or (fact is not None and (fact.row_axis is not None or fact.holds_row_count))

    for graph in blocks(body):
        defined = [value.name for value in graph.input if graph is not body]
        defined += [tensor.name for tensor in graph.initializer]
        defined += [name for step in graph.node for name in step.output]
        if any(map(depends_on_batch, defined)):
            raise NotBatchable("gives a value the name of another")
        reads = [value.name for value in graph.output]
        for step in graph.node:
            if step.op_type in _RANDOM or (step.op_type == "Dropout" and any(step.input[2:])):
                raise NotBatchable("may draw random numbers")
            if not _picks_own_row(step, counter, outer):
                reads += step.input
        if culprit := next(filter(depends_on_batch, reads), None):
            raise NotBatchable(f"uses {culprit!r} for more than picking a step's own row")


def _picks_own_row(step: onnx_outline.Node, counter: str, outer: Mapping[str, Fact]) -> bool:
    if not _is_standard(step, "Gather") or step.input[1] != counter or step.input[0] not in outer:
        return False
    axis = next((attribute.i for attribute in step.attribute if attribute.name == "axis"), 0)
    return outer[step.input[0]].shape[axis] == ROWS


def _shape_of_a_step(result: onnx_outline.Value) -> Shape:
    """onnxruntime stacks any results that have as many bytes. With one free size, those have one shape."""
    declared = result.type.tensor_type
    sizes = [Size(dim.dim_value) if dim.dim_value > 0 else Size.unknown() for dim in declared.shape.dim]
    if not declared.HasField("shape") or sum(size.number is None for size in sizes) > 1:
        raise NotBatchable("stacks results whose shapes may differ from row to row")
    return tuple(sizes)


def _is_standard(step: onnx_outline.Node, op_type: str) -> bool:
    return step.op_type == op_type and step.domain in STANDARD_DOMAINS
