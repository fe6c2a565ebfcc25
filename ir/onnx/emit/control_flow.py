"""Branches, loops and run-time checks.

A branch's results and a loop's state are each a Value, a Composite or None. None stands for a variable that
is not set on some path: nothing may read it there, but ONNX wants a value all the same.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import onnx_ir

from graphferry.ir.onnx.emit.errors import Unsupported
from graphferry.ir.onnx.emit.structure import Results as Results
from graphferry.ir.onnx.emit.structure import (
    Structure,
    expand,
    flat_types,
    flat_values,
    is_empty_array,
    merged_structure,
    rebuild,
)
from graphferry.ir.onnx.emit.value import Composite, Value
from graphferry.ir.types import Kind, Type, as_dtype, static

if TYPE_CHECKING:
    from graphferry.ir.onnx.emit.emitter import Emitter

_MOST_FOLDED_ITERATIONS = 16
_CONDITION = Type(as_dtype("bool"), ())
_COUNTER = Type(as_dtype("int64"), ())


def branch(
    op: Emitter, condition: Value, then: Callable[[], Results], otherwise: Callable[[], Results]
) -> Results:
    """Return the results of `then()` where `condition` holds, else of `otherwise()`. Only that side runs."""
    if condition.constant is not None:
        return then() if condition.constant.all() else otherwise()
    with op.graph.nested() as then_nodes:
        then_results = expand(then())
    with op.graph.nested() as else_nodes:
        else_results = expand(otherwise())
    structures = [merged_structure(a, b) for a, b in zip(then_results, else_results, strict=True)]
    types = flat_types(structures)
    if not types:
        return rebuild(structures, iter(()))
    graphs = [
        onnx_ir.AttrGraph("then_branch", _subgraph(op, then_nodes, (), then_results, structures)),
        onnx_ir.AttrGraph("else_branch", _subgraph(op, else_nodes, (), else_results, structures)),
    ]
    results = op.with_types("If", [op.scalar(condition, "bool")], graphs, types)
    return rebuild(structures, iter(results))


def loop(op: Emitter, condition: Value, state: Results, body: Callable[[Results], Results]) -> Results:
    """While `condition` holds, run `body`, which maps the state to (condition, *state)."""
    folded = _folded(op, condition, state, body)
    if folded is not None:
        return folded
    traced = _trace(op, state, lambda _, current: body(current), stop_at_new_type=True)
    if traced.changes_type:
        _discard(traced.nodes)
        return _peeled(op, condition, state, body, traced.results)
    return _emit_loop(op, None, condition, traced)


def repeat(op: Emitter, count: Value, state: Results, step: Callable[..., Results]) -> Results:
    """Run `step(i, *state)`, which returns the next state, for each `i` below the int64 scalar `count`."""

    def body(current: Results) -> Results:
        following = current[0] + 1
        return [following < count, following, *step(*current)]

    return loop(op, count > 0, [op.constant(0), *state], body)[1:]


def counted_loop(
    op: Emitter, limit: Value, condition: Value, state: Results, body: Callable[[Value, Results], Results]
) -> list[Any]:
    """Emit ONNX's Loop as it is: at most `limit` times, `body(i, state)` gives (condition, *state, *rows).

    Return the last state, and then each kind of row, stacked.
    """
    return _emit_loop(op, limit, condition, _trace(op, state, body))


def map_steps(
    op: Emitter, count: Value, step: Callable[[Results], Results], joined: Mapping[int, Type]
) -> list[Value]:
    """Stack the results of `step([i])` for each `i` below `count`. Concatenate those that `joined` has."""

    def body(i: Value, so_far: Results) -> Results:
        results = step([i])
        grown = [op.Concat(x, results[position], axis=0) for x, position in zip(so_far, joined, strict=True)]
        order.extend(position for position in range(len(results)) if position not in order)
        return [always, *grown, *(results[position] for position in order[len(joined) :])]

    order = list(joined)  # of the loop's outputs: its state comes first
    always = op.constant(True)
    outputs = counted_loop(op, count, always, [_without_rows(op, t) for t in joined.values()], body)
    return [outputs[order.index(position)] for position in range(len(order))]


def _without_rows(op: Emitter, rows: Type) -> Value:
    """Return an empty array whose type leaves its length open, so that a body need not be emitted again."""
    row_shape = static((rows.shape or ())[1:])
    if not rows.shape or row_shape is None:
        raise Unsupported(f"joins results of {rows}, whose sizes after the first must be known")
    return replace(op.constant(np.empty((0, *row_shape), rows.dtype)), type=rows.without_value())


def fail_unless_zero(op: Emitter, faults: Value, x: Value, message: str) -> Value:
    """Return `x`, or fail the run unless the scalar `faults` is 0. It copies `x`, so pass a small one.

    ONNX has no assertion, so this gathers out of range. The runtime's error names the node that failed,
    and that name is the message.
    """
    if faults.constant is not None and not faults.constant.any():
        return x
    with op.graph.naming(message):
        gathered = op.Gather(op.Unsqueeze(x, [0]), faults)
    return replace(gathered, type=x.type.without_value())


class _Trace(NamedTuple):
    """A loop's body, emitted for the types that its state has in every iteration."""

    first_state: Results
    structures: Sequence[Structure]
    parameters: Sequence[Value]  # the iteration's number, and then the flat state
    nodes: list[onnx_ir.Node]
    condition: Value
    results: Results  # the next state
    rows: Sequence[Value]
    changes_type: bool  # whether an iteration gives the state another dtype or rank


def _trace(
    op: Emitter, state: Results, body: Callable[[Value, Results], Results], *, stop_at_new_type: bool = False
) -> _Trace:
    """Assume that no shape changes and no array grows. Where the body shows otherwise, emit it again."""
    state = expand(state)
    structures = [merged_structure(value, None) for value in state]
    empty = {i for i, value in enumerate(state) if is_empty_array(value)}
    while True:
        parameters = [op.value(op.graph.parameter(t)) for t in (_COUNTER, *flat_types(structures))]
        with op.graph.nested() as nodes:
            arguments = rebuild(structures, iter(parameters[1:]))
            for i in empty:
                arguments[i] = replace(arguments[i], is_empty_array=True)
            condition, *returned = expand(body(parameters[0], arguments))
            if condition is None:
                raise Unsupported("never sets its condition")
            condition = op.scalar(condition, "bool")
        results = returned[: len(state)]
        rows = returned[len(state) :]
        changes_type = any(map(_is_another_type, arguments, results))
        traced = _Trace(state, structures, parameters, nodes, condition, results, rows, changes_type)
        if changes_type and stop_at_new_type:
            return traced
        widened = [merged_structure(a, b) for a, b in zip(expand(arguments), results, strict=True)]
        still_empty = {i for i in empty if is_empty_array(results[i])}
        if widened == structures and still_empty == empty:
            return traced
        structures = widened
        empty = still_empty
        _discard(nodes)


def _emit_loop(op: Emitter, limit: Value | None, condition: Value, traced: _Trace) -> list[Any]:
    counter, *carried = (parameter.handle for parameter in traced.parameters)
    parameters = [counter, op.graph.parameter(_CONDITION), *carried]
    results = [traced.condition, *traced.results, *traced.rows]
    structures = [_CONDITION, *traced.structures, *(row.type for row in traced.rows)]
    body = onnx_ir.AttrGraph("body", _subgraph(op, traced.nodes, parameters, results, structures))

    inputs = [limit, op.scalar(condition, "bool"), *flat_values(op, traced.first_state, traced.structures)]
    outputs = [*traced.structures, *(_stacked(row.type) for row in traced.rows)]
    return rebuild(outputs, iter(op.with_types("Loop", inputs, [body], flat_types(outputs))))


def _stacked(row: Type) -> Type:
    """After no iteration, the runtime knows only the sizes that are numbers."""
    shape = row.without_symbols().shape
    return Type(row.dtype, None if shape is None else (None, *shape))


def _folded(
    op: Emitter, condition: Value, state: Results, body: Callable[[Results], Results]
) -> Results | None:
    """Run a short loop over constants now. Its result may be one that a rule needs, such as a permutation."""
    with op.graph.nested() as nodes:
        for _ in range(_MOST_FOLDED_ITERATIONS):
            if condition is None or condition.constant is None or not all(map(_is_constant, state)):
                break
            if not condition.constant.all():
                # An empty array is a node, and must not be one of those that are dropped here.
                return None if any(node.op_type == "SequenceEmpty" for node in nodes) else state
            condition, *state = body(state)
    _discard(nodes)
    return None


def _is_constant(value: Any) -> bool:
    if isinstance(value, Composite):
        return all(map(_is_constant, vars(value).values()))
    if isinstance(value, Value):
        return value.constant is not None or value.is_empty_array
    return value is None


def _is_another_type(before: Any, after: Any) -> bool:
    if not (isinstance(before, Value) and isinstance(after, Value)) or before.type.kind is not Kind.DENSE:
        return False
    ranks = {len(value.shape) for value in (before, after) if value.type.shape is not None}
    return len(ranks) > 1 or before.type.dtype != after.type.dtype


def _peeled(
    op: Emitter, condition: Value, state: Results, body: Callable[[Results], Results], later: Results
) -> Results:
    """Run the first iteration apart, for a state such as a sum that starts as the integer 0."""

    def some_iterations() -> Results:
        again, *following = body(state)
        return _emit_loop(op, None, again, _trace(op, following, lambda _, current: body(current)))

    def no_iteration() -> Results:
        pairs = zip(state, later, strict=True)
        return [op.cast(x, y.dtype) if _is_another_type(x, y) else x for x, y in pairs]

    return branch(op, condition, some_iterations, no_iteration)


def _subgraph(
    op: Emitter,
    nodes: list[onnx_ir.Node],
    parameters: Sequence[onnx_ir.Value],
    results: Results,
    structures: Sequence[Structure],
) -> onnx_ir.Graph:
    with op.graph.nested() as placeholders:
        values = flat_values(op, results, structures)
    return op.graph.subgraph(nodes + placeholders, parameters, values)


def with_subgraphs(nodes: Iterable[onnx_ir.Node]) -> Iterator[onnx_ir.Node]:
    """Yield nodes that are in no graph yet, each followed by those of its subgraphs."""
    for node in nodes:
        yield node
        for attribute in node.attributes.values():
            if attribute.type == onnx_ir.AttributeType.GRAPH:
                yield from attribute.as_graph().all_nodes()


def _discard(nodes: Sequence[onnx_ir.Node]) -> None:
    """Let go of the outer values that abandoned nodes read, so that those can be seen to be unused."""
    for node in with_subgraphs(nodes):
        for position in range(len(node.inputs)):
            node.replace_input_with(position, None)
