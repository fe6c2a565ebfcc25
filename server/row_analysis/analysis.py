"""Applying the rules to a graph."""

import struct
from collections.abc import Collection
from functools import partial

from graphferry.protos import onnx_outline
from graphferry.server.row_analysis import arithmetic, constants, images, loops, movement  # noqa: F401 (rules)
from graphferry.server.row_analysis.branches import Follow, either_branch
from graphferry.server.row_analysis.custom import custom_op, declaration_of
from graphferry.server.row_analysis.facts import MAX_RANK, ROWS, Fact, NotBatchable, Size
from graphferry.server.row_analysis.node import RULES, STANDARD_DOMAINS, Node, Rule

_OPSETS = range(7, 26)  # those whose operators the rules describe
_MALFORMED = (ArithmeticError, LookupError, ValueError, struct.error)


def why_not_independent(
    model: onnx_outline.Model, *, has_user_library: bool = False, given: Collection[str] = ()
) -> str | None:
    """Return None if stacking calls along their first axis gives each the outputs that it would get alone.

    That holds for calls whose inputs all have as many rows, agree in their other sizes and are not empty,
    and that override no stored value, except that they may all give the same for those in `given`.
    `has_user_library` says that the kernels of plugins' ops are loaded.
    """
    try:
        _prove(model, has_user_library, given)
    except NotBatchable as reason:
        return str(reason)
    except _MALFORMED:
        return "a stored tensor is malformed"
    return None


def _prove(model: onnx_outline.Model, has_user_library: bool, given: Collection[str]) -> None:
    graph = model.graph
    opsets = {opset.version for opset in model.opset_import if opset.domain in STANDARD_DOMAINS}
    opset = min(opsets, default=0)
    if len(opsets) != 1 or opset not in _OPSETS:
        raise NotBatchable(f"the analysis knows only opsets {_OPSETS[0]} to {_OPSETS[-1]}")
    if any(function.domain in STANDARD_DOMAINS for function in model.functions):
        raise NotBatchable("the file has its own definition of a standard operator")

    try:
        facts = {tensor.name: constants.stored(tensor) for tensor in graph.initializer}
    except NotBatchable as reason:
        raise NotBatchable(f"a stored tensor {reason}") from None
    facts |= {name: Fact(facts[name].shape) for name in given}
    facts |= {value.name: _input(value) for value in graph.input if value.name not in facts}
    _follow(graph, facts, model, has_user_library, opset)
    for value in graph.output:
        if value.name not in facts or facts[value.name].shape[:1] != (ROWS,):
            raise NotBatchable(f"the first axis of output {value.name!r} may not be the rows")


def _follow(
    graph: onnx_outline.Graph,
    facts: dict[str, Fact],
    model: onnx_outline.Model,
    has_user_library: bool,
    opset: int,
) -> None:
    """Add what is known of each node's results to `facts`."""
    follow_branch = partial(_follow, model=model, has_user_library=has_user_library, opset=opset)
    for node in graph.node:
        try:
            rule = _rule_for(node, model, has_user_library, follow_branch)
            facts.update(_apply(rule, node, facts, opset))
        except NotBatchable as reason:
            raise NotBatchable(f"{_describe(node)} {reason}") from None
        except _MALFORMED:
            raise NotBatchable(
                f"{_describe(node)} has inputs or attributes that the analysis cannot follow"
            ) from None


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


def _rule_for(
    node: onnx_outline.Node, model: onnx_outline.Model, has_user_library: bool, follow: Follow
) -> Rule:
    if node.domain not in STANDARD_DOMAINS:
        return partial(custom_op, declaration_of(node, model, has_user_library))
    if node.op_type == "If":
        return partial(either_branch, follow)
    if node.op_type not in RULES:
        raise NotBatchable("is not known to keep rows apart")
    return RULES[node.op_type]


def _apply(rule: Rule, proto: onnx_outline.Node, facts: dict[str, Fact], opset: int) -> dict[str, Fact]:
    node = Node(proto, [facts[name] if name else None for name in proto.input], opset, facts)
    results = rule(node)
    results = results if isinstance(results, list) else [results]
    for index in sorted(node.unread):
        node.shared(index)
    if any(proto.output[len(results) :]):
        raise NotBatchable("has a further output that is not known to keep rows apart")
    return dict(zip(proto.output, results, strict=False))


def _describe(node: onnx_outline.Node) -> str:
    return f"{node.op_type} {node.name or next(iter(node.output), '')!r}"
