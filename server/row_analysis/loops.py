"""The rule for a loop over rows, whose step `i` sees row `i` and no other. It may do anything with that.

n = Gather(Shape(x), 0)
boxes, y, counts = Loop(n, true, no_boxes)
  body(i, go, boxes) -> (go, more_boxes, result, count):
    row = Gather(x, i)
    result, found, count = ...
    more_boxes = Concat(boxes, Gather(Concat(found, one_box), Range(0, count, 1)))
"""

from collections.abc import Mapping

from graphferry.protos import onnx_outline
from graphferry.runtime.optimizer.skeleton import blocks
from graphferry.server.row_analysis import constants
from graphferry.server.row_analysis.boxes import counts_of
from graphferry.server.row_analysis.facts import ONE, ROWS, ZERO, Fact, NotBatchable, Shape, Size
from graphferry.server.row_analysis.node import STANDARD_DOMAINS, Node

_RANDOM = frozenset(
    "Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike".split()
)


class _Body:
    """Says where the values of a loop's body come from."""

    def __init__(self, graph: onnx_outline.Graph, outer: Mapping[str, Fact]) -> None:
        self.graph = graph
        self.outer = outer
        self.inputs = [value.name for value in graph.input]
        self._makers = {name: step for step in graph.node for name in step.output}
        self._stored = {tensor.name: tensor for tensor in graph.initializer}

    def made_by(self, name: str, op_type: str) -> onnx_outline.Node | None:
        step = self._makers.get(name)
        return step if step and _is_standard(step, op_type) else None

    def copies(self, name: str) -> list[str]:
        """Return a name, and those that its value was copied from. The last is the source."""
        names = {name: None}
        # Exports put a `Max` of one input where the optimizer must not see through a copy.
        while (step := self.made_by(name, "Identity") or self.made_by(name, "Max")) and len(step.input) == 1:
            if (name := step.input[0]) in names:
                break
            names[name] = None
        return list(names)

    def source(self, name: str) -> str:
        return self.copies(name)[-1]

    def fixed(self, name: str) -> Fact:
        """Return what is known of a value that no step computes. Of others, nothing that a rule looks for."""
        name = self.source(name)
        if constant := self.made_by(name, "Constant"):
            return constants.of_node(constant)
        if name in self.inputs or name in self._makers:
            return Fact(())
        return constants.stored(self._stored[name]) if name in self._stored else self.outer[name]

    def uncast(self, name: str) -> str:
        """Return the source of an integer, before any cast to another width."""
        name = self.source(name)
        cast = self.made_by(name, "Cast")
        is_exact = cast and _integer(cast, "to") in (constants.INT32, constants.INT64)
        return self.source(cast.input[0]) if cast and is_exact else name


def loop_over_rows(node: Node) -> list[Fact]:
    body = _Body(node.attributes["body"].g, node.visible)
    node.moved(0)
    if (node.has(1) and node.shared(1).elements != (ONE,)) or not _always_goes_on(body):
        raise NotBatchable("may stop before the last row")

    lists: list[Fact] = []
    list_names: set[str] = set()
    boxes: dict[str, Size] = {}  # by the name of a step's count
    for position, name in enumerate(body.inputs[2:], start=2):
        start, names = node.shared(position), body.copies(body.graph.output[position - 1].name)
        count = _count_appended(body, name, names[-1], start.shape[1:])
        if start.shape[:1] != (ZERO,) or count is None:
            raise NotBatchable("carries values from one step to the next")
        found = boxes.setdefault(count, Size.of_boxes())
        lists.append(Fact((found, *start.shape[1:])))
        list_names.update(names)
    _check_reads(body, list_names)

    def stacked(result: onnx_outline.Value) -> Fact:
        shape, count = _shape_of_a_step(result), body.uncast(result.name)
        return counts_of(boxes[count]) if count in boxes and not shape else Fact((ROWS, *shape))

    return [*lists, *map(stacked, body.graph.output[1 + len(lists) :])]


def _always_goes_on(body: _Body) -> bool:
    name = body.source(body.graph.output[0].name)
    return name == body.inputs[1] or body.fixed(name).elements == (ONE,)


def _count_appended(body: _Body, before: str, after: str, box_shape: Shape) -> str | None:
    """Return `count`, if `after` is `Concat(before, Gather(Concat(any, one_box), Range(0, count, 1)))`.

    onnxruntime joins an empty list to anything. So only `one_box` shows that boxes have the shape that a call
    with none would be given.
    """
    concat = body.made_by(after, "Concat")
    if not concat or concat.input[:-1] != [before] or _integer(concat, "axis"):
        return None
    gather = body.made_by(body.source(concat.input[1]), "Gather")
    if not gather or _integer(gather, "axis"):
        return None
    padded = body.made_by(body.source(gather.input[0]), "Concat")
    if not padded or _integer(padded, "axis") or body.fixed(padded.input[-1]).shape != (ONE, *box_shape):
        return None
    numbers = body.made_by(body.source(gather.input[1]), "Range")
    if not numbers or [body.fixed(name).elements for name in numbers.input[::2]] != [(ZERO,), (ONE,)]:
        return None
    return body.source(numbers.input[1])


def _check_reads(body: _Body, list_names: set[str]) -> None:
    """What depends on the batch, as the step's number does too, may only be used to pick the step's row.

    The lists hold the earlier rows' boxes, so they may only be added to.
    """
    own = {body.inputs[0], *body.inputs[2:], *list_names}

    def depends_on_batch(name: str) -> bool:
        return name in own or (name in body.outer and not body.outer[name].is_shared)

    for graph in blocks(body.graph):
        is_body = graph is body.graph
        defined = [value.name for value in graph.input if not is_body]
        defined += [tensor.name for tensor in graph.initializer]
        defined += [
            name for step in graph.node for name in step.output if not (is_body and name in list_names)
        ]
        if any(map(depends_on_batch, defined)) or any(name in body.outer for name in own):
            raise NotBatchable("gives a value the name of another")
        reads = [value.name for value in graph.output]
        if is_body:
            del reads[1 : len(body.inputs) - 1]
        for step in graph.node:
            if step.op_type in _RANDOM or (step.op_type == "Dropout" and any(step.input[2:])):
                raise NotBatchable("may draw random numbers")
            if list_names.intersection(step.output):
                reads += step.input[1:]
            elif not _picks_own_row(step, body):
                reads += step.input
        if culprit := next(filter(depends_on_batch, reads), None):
            raise NotBatchable(f"uses {culprit!r} for more than picking a step's own row")


def _picks_own_row(step: onnx_outline.Node, body: _Body) -> bool:
    if not _is_standard(step, "Gather") or step.input[1] != body.inputs[0] or step.input[0] not in body.outer:
        return False
    batch = body.outer[step.input[0]]
    return not batch.is_of_whole_batch and batch.shape[_integer(step, "axis")] == ROWS


def _shape_of_a_step(result: onnx_outline.Value) -> Shape:
    """onnxruntime stacks any results that have as many bytes. With one free size, those have one shape."""
    declared = result.type.tensor_type
    sizes = [Size(dim.dim_value) if dim.dim_value > 0 else Size.unknown() for dim in declared.shape.dim]
    if not declared.HasField("shape") or sum(size.number is None for size in sizes) > 1:
        raise NotBatchable("stacks results whose shapes may differ from row to row")
    return tuple(sizes)


def _is_standard(step: onnx_outline.Node, op_type: str) -> bool:
    return step.op_type == op_type and step.domain in STANDARD_DOMAINS


def _integer(step: onnx_outline.Node, name: str) -> int:
    return next((attribute.i for attribute in step.attribute if attribute.name == name), 0)
