"""Applying the rules to a graph."""

import struct
from collections.abc import Collection, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from graphferry.protos import onnx_outline
from graphferry.server.row_analysis import arithmetic, boxes, constants, images, indexing, movement  # noqa: F401
from graphferry.server.row_analysis.branches import either_branch
from graphferry.server.row_analysis.custom import custom_op, declaration_of
from graphferry.server.row_analysis.facts import MAX_RANK, ROWS, Fact, NotBatchable, Size
from graphferry.server.row_analysis.loops import loop_over_rows
from graphferry.server.row_analysis.marks import with_marks
from graphferry.server.row_analysis.node import ML_DOMAIN, RULES, STANDARD_DOMAINS, Node, Rule
from graphferry.server.row_analysis.recurrence import loop_over_time

_OPSETS = range(7, 26)  # those whose operators the rules describe
_TABLES_DOMAIN = "graphferry.tables"
_MAX_NESTED_LOOPS = 3  # each follows its body several times
_MALFORMED = (ArithmeticError, LookupError, ValueError, struct.error)


@dataclass(frozen=True)
class Verdict:
    why_not: str | None = None  # why rows may not be independent
    # Each output that has a row for each box, and the output that says how many are each input row's.
    counted_by: Mapping[str, str] = field(default_factory=dict)


def analyse(
    model: onnx_outline.Model, *, has_user_library: bool = False, given: Collection[str] = ()
) -> Verdict:
    """Say whether stacking calls along their first axis gives each the outputs that it would get alone.

    That holds for calls whose inputs all have as many rows, agree in their other sizes and are not empty,
    and that override no stored value, except that they may all give the same for those in `given`.
    `has_user_library` says that the kernels of plugins' ops are loaded.
    """
    try:
        return Verdict(counted_by=_prove(model, has_user_library, given))
    except NotBatchable as reason:
        return Verdict(str(reason))
    except _MALFORMED:
        return Verdict("a stored tensor is malformed")


def why_not_independent(
    model: onnx_outline.Model, *, has_user_library: bool = False, given: Collection[str] = ()
) -> str | None:
    return analyse(model, has_user_library=has_user_library, given=given).why_not


def _prove(model: onnx_outline.Model, has_user_library: bool, given: Collection[str]) -> dict[str, str]:
    graph = model.graph
    opsets = {opset.version for opset in model.opset_import if opset.domain in STANDARD_DOMAINS}
    opset = min(opsets, default=0)
    if len(opsets) != 1 or opset not in _OPSETS:
        raise NotBatchable(f"the analysis knows only opsets {_OPSETS[0]} to {_OPSETS[-1]}")
    if any(function.domain in (*STANDARD_DOMAINS, ML_DOMAIN) for function in model.functions):
        raise NotBatchable("the file has its own definition of a standard operator")

    try:
        facts = {tensor.name: constants.stored(tensor) for tensor in graph.initializer}
    except NotBatchable as reason:
        raise NotBatchable(f"a stored tensor {reason}") from None
    facts |= {name: Fact(facts[name].shape) for name in given}
    facts |= {value.name: _input(value) for value in graph.input if value.name not in facts}
    _Follower(model, has_user_library, opset).follow(graph, facts)
    return _counted_outputs({value.name: facts.get(value.name, Fact(())) for value in graph.output})


def _counted_outputs(outputs: Mapping[str, Fact]) -> dict[str, str]:
    """Every output must have a row for each row, or for each box that another output counts."""
    counts = {fact.boxes: name for name, fact in outputs.items() if fact.boxes}
    counted_by = {}
    for name, fact in outputs.items():
        if fact.mark and fact.is_of_whole_batch:
            raise NotBatchable(f"output {name!r} holds {fact.mark.value}")
        if fact.shape and fact.shape[0] in counts:
            counted_by[name] = counts[fact.shape[0]]
        elif fact.shape and fact.shape[0].counts_boxes:
            raise NotBatchable(f"no output says which rows the boxes of output {name!r} belong to")
        elif fact.shape[:1] != (ROWS,):
            raise NotBatchable(f"the first axis of output {name!r} may not be the rows")
    return counted_by


@dataclass(frozen=True)
class _Follower:
    model: onnx_outline.Model
    has_user_library: bool
    opset: int
    loops: int = 0  # around the graph that it follows

    def follow(self, graph: onnx_outline.Graph, facts: MutableMapping[str, Fact]) -> None:
        """Add what is known of each node's results to `facts`."""
        for node in graph.node:
            try:
                facts.update(self._results(node, facts))
            except NotBatchable as reason:
                raise NotBatchable(f"{_describe(node)} {reason}") from None
            except _MALFORMED:
                raise NotBatchable(
                    f"{_describe(node)} has inputs or attributes that the analysis cannot follow"
                ) from None

    def _subgraph(
        self, graph: onnx_outline.Graph, outer: Mapping[str, Fact], inputs: Sequence[Fact]
    ) -> list[Fact]:
        own = {tensor.name: constants.stored(tensor) for tensor in graph.initializer}
        own |= {value.name: fact for value, fact in zip(graph.input, inputs, strict=True)}
        if any(
            name in outer for name in (*own, *(name for node in graph.node for name in node.output if name))
        ):
            raise NotBatchable("a value has the name of another")
        facts = {**outer, **own}
        self.follow(graph, facts)
        return [facts[value.name] for value in graph.output]

    def _results(self, proto: onnx_outline.Node, facts: Mapping[str, Fact]) -> dict[str, Fact]:
        rule = self._rule_for(proto, facts)
        inputs = [facts[name] if name else None for name in proto.input]
        boxes.check_takes(rule, inputs)
        node = Node(proto, inputs, self.opset, facts)
        results = with_marks(rule, node) if proto.domain in STANDARD_DOMAINS else rule(node)
        results = results if isinstance(results, list) else [results]
        for index in sorted(node.unread):
            node.shared(index)
        if any(proto.output[len(results) :]):
            raise NotBatchable("has a further output that is not known to keep rows apart")
        return dict(zip(proto.output, results, strict=False))

    def _rule_for(self, node: onnx_outline.Node, facts: Mapping[str, Fact]) -> Rule:
        if _is_lookup(node) or self._is_shared_lookup(node):
            return arithmetic.each_element
        if node.domain not in STANDARD_DOMAINS:
            return partial(custom_op, declaration_of(node, self.model, self.has_user_library))
        if node.op_type == "If":
            return partial(either_branch, self._subgraph)
        if node.op_type == "Loop":
            if node.input[0] and facts[node.input[0]].elements == (ROWS,):
                return loop_over_rows
            if self.loops == _MAX_NESTED_LOOPS:
                raise NotBatchable(f"is inside {self.loops} other loops")
            return partial(loop_over_time, replace(self, loops=self.loops + 1)._subgraph)
        if node.op_type not in RULES:
            raise NotBatchable("is not known to keep rows apart")
        return RULES[node.op_type]

    def _is_shared_lookup(self, node: onnx_outline.Node) -> bool:
        """Exports store a table that several nodes read as a function, with an overload for each table."""
        if node.domain != _TABLES_DOMAIN or len(node.input) != 1:
            return False
        bodies = [f.node for f in self.model.functions if (f.domain, f.name) == (node.domain, node.op_type)]
        return bool(bodies) and all(len(body) == 1 and _is_lookup(body[0]) for body in bodies)


def _is_lookup(node: onnx_outline.Node) -> bool:
    return node.domain == ML_DOMAIN and node.op_type in ("CategoryMapper", "LabelEncoder")


def _input(value: onnx_outline.Value) -> Fact:
    sizes = [
        Size(dim.dim_value) if dim.HasField("dim_value") and dim.dim_value >= 0 else Size.unknown()
        for dim in value.type.tensor_type.shape.dim  # names prove nothing: the runtime does not enforce them
    ]
    if not sizes or sizes[0].number is not None:
        raise NotBatchable(f"input {value.name!r} has no first axis of variable size")
    if len(sizes) > MAX_RANK:
        raise NotBatchable(f"input {value.name!r} has more than {MAX_RANK} axes")
    return Fact((ROWS, *sizes[1:]))


def _describe(node: onnx_outline.Node) -> str:
    return f"{node.op_type} {node.name or next(iter(node.output), '')!r}"
