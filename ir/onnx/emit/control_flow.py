"""Branches and loops, for the driver and for rules."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import onnx_ir

from graphferry.ir.onnx.emit.emitter import Emitter
from graphferry.ir.onnx.emit.errors import Unsupported
from graphferry.ir.onnx.emit.value import Composite, Value
from graphferry.ir.types import STRING, Kind, Type, as_dtype

# Each is a Value, a Composite or None. None stands for a variable that is not set on some path: nothing may
# read it there, but ONNX wants a value all the same.
Results = Sequence[Any]

_MOST_FOLDED_ROUNDS = 16
_FLAG = Type(as_dtype("bool"), ())
_COUNTER = Type(as_dtype("int64"), ())


class _Parts(NamedTuple):
    """The type of a composite."""

    make: Callable[..., Composite]
    types: Sequence[_Layout]


_Layout = Type | _Parts | None


def branch(
    op: Emitter, condition: Value, then: Callable[[], Results], otherwise: Callable[[], Results]
) -> Results:
    """Run only the side that `condition` picks."""
    if condition.constant is not None:
        return then() if condition.constant.all() else otherwise()
    with op.graph.nested() as then_nodes:
        first = _opened(then())
    with op.graph.nested() as else_nodes:
        second = _opened(otherwise())
    types = [_merged(a, b) for a, b in zip(first, second, strict=True)]
    graphs = [
        onnx_ir.AttrGraph("then_branch", _subgraph(op, then_nodes, (), first, types)),
        onnx_ir.AttrGraph("else_branch", _subgraph(op, else_nodes, (), second, types)),
    ]
    flat = _flat(types)
    return _built(
        types, iter(op.with_graphs("If", [op.scalar(condition, "bool")], graphs, flat) if flat else ())
    )


def loop(op: Emitter, condition: Value, state: Results, body: Callable[[Results], Results]) -> Results:
    """While `condition` holds, run `body`, which maps the state to (condition, *state)."""
    folded = _folded(op, condition, state, body)
    return _loop(op, condition, state, body, may_peel=True) if folded is None else folded


def _folded(
    op: Emitter, condition: Value, state: Results, body: Callable[[Results], Results]
) -> Results | None:
    """Run a short loop over constants now. Its result may be one that a rule needs, such as a permutation."""
    with op.graph.nested() as nodes:
        for _ in range(_MOST_FOLDED_ROUNDS):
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
    return value is None or (isinstance(value, Value) and value.constant is not None) or is_new_array(value)


def _loop(
    op: Emitter, condition: Value, given: Results, body: Callable[[Results], Results], *, may_peel: bool
) -> Results:
    state = _opened(given)
    types = [_merged(value, None) for value in state]
    empty = {i: value.origin for i, value in enumerate(state) if is_new_array(value)}
    while True:  # Assume that no shape changes and no array grows; give up what does, and try again.
        parameters = [Value(op, op.graph.parameter(t), t) for t in _flat(types)]
        with op.graph.nested() as nodes:
            arguments = _built(types, iter(parameters))
            arguments = [replace(x, origin=empty[i]) if i in empty else x for i, x in enumerate(arguments)]
            again, *results = _opened(body(arguments))
            if again is None:
                raise Unsupported("never sets its condition")
            again = op.scalar(again, "bool")
        if may_peel and any(map(_is_another_type, arguments, results)):
            _discard(nodes)
            return _peeled(op, condition, given, body, results)
        widened = [_merged(a, b) for a, b in zip(_opened(arguments), results, strict=True)]
        still_empty = {i: origin for i, origin in empty.items() if is_new_array(results[i])}
        if widened == types and still_empty.keys() == empty.keys():
            break
        types, empty = widened, still_empty
        _discard(nodes)
    handles = [op.graph.parameter(_COUNTER), op.graph.parameter(_FLAG), *(p.handle for p in parameters)]
    graph = onnx_ir.AttrGraph("body", _subgraph(op, nodes, handles, [again, *results], [_FLAG, *types]))
    inputs = [None, op.scalar(condition, "bool"), *_filled(op, state, types)]
    return _built(types, iter(op.with_graphs("Loop", inputs, [graph], _flat(types))))


def _is_another_type(before: Any, after: Any) -> bool:
    if not (isinstance(before, Value) and isinstance(after, Value)) or before.type.kind is not Kind.DENSE:
        return False
    ranks = {len(value.shape) for value in (before, after) if value.type.shape is not None}
    return len(ranks) > 1 or before.type.dtype != after.type.dtype


def _peeled(
    op: Emitter, condition: Value, state: Results, body: Callable[[Results], Results], later: Results
) -> Results:
    """Run the first round apart, for a state such as a sum that starts as the integer 0."""

    def rounds() -> Results:
        again, *following = body(state)
        return _loop(op, again, following, body, may_peel=False)

    def no_round() -> Results:
        pairs = zip(state, later, strict=True)
        return [op.cast(x, y.dtype) if _is_another_type(x, y) else x for x, y in pairs]

    return branch(op, condition, rounds, no_round)


def is_new_array(value: Any) -> bool:
    """Whether this is an array that is known to be empty, and so says nothing of its elements' shape."""
    return isinstance(value, Value) and value.origin is not None and value.origin.op_type == "SequenceEmpty"


def repeat(op: Emitter, count: Value, state: Results, step: Callable[..., Results]) -> Results:
    """Run `step(i, *state)`, which returns the next state, for each `i` below the int64 scalar `count`."""

    def body(current: Results) -> Results:
        following = current[0] + 1
        return [following < count, following, *step(*current)]

    return loop(op, count > 0, [op.constant(0), *state], body)[1:]


class _Opened(NamedTuple):
    """A composite whose parts have been asked for, which may add nodes."""

    make: Callable[..., Composite]
    parts: Results


def _opened(values: Results) -> list[Any]:
    return [_Opened(type(v), _opened(v.parts())) if isinstance(v, Composite) else v for v in values]


def _merged(first: Any, second: Any) -> _Layout:
    given = [value for value in (first, second) if value is not None]
    if all(isinstance(value, Value) for value in given):
        given = [value for value in given if not is_new_array(value)] or given
        return given[0].type.without_value().merged(given[-1].type) if given else None
    if not all(isinstance(value, _Opened) and value.make is given[0].make for value in given):
        raise Unsupported("has a result that is a list, or is of two kinds")
    return _Parts(
        given[0].make, [_merged(a, b) for a, b in zip(given[0].parts, given[-1].parts, strict=True)]
    )


def _flat(types: Sequence[_Layout]) -> list[Type]:
    return [
        leaf for t in types if t is not None for leaf in (_flat(t.types) if isinstance(t, _Parts) else [t])
    ]


def _built(types: Sequence[_Layout], values: Iterator[Value]) -> list[Any]:
    return [
        t and (t.make(*_built(t.types, values)) if isinstance(t, _Parts) else next(values)) for t in types
    ]


def _subgraph(
    op: Emitter,
    nodes: list[onnx_ir.Node],
    parameters: Sequence[onnx_ir.Value],
    results: Results,
    types: Sequence[_Layout],
) -> onnx_ir.Graph:
    with op.graph.nested() as stand_ins:
        values = _filled(op, results, types)
    return op.graph.subgraph(nodes + stand_ins, parameters, [(value.handle, value.type) for value in values])


def _filled(op: Emitter, values: Results, types: Sequence[_Layout]) -> list[Value]:
    filled = []
    for value, wanted in zip(values, types, strict=True):
        if isinstance(wanted, _Parts):
            filled += _filled(op, value.parts if value else [None] * len(wanted.types), wanted.types)
        elif wanted is not None:
            filled.append(_stand_in(op, wanted) if value is None else value)
    return filled


def _stand_in(op: Emitter, wanted: Type) -> Value:
    if wanted.kind is Kind.TENSOR_ARRAY:
        return op.SequenceEmpty(dtype=wanted.dtype)
    shape = [dim if isinstance(dim, int) else 1 for dim in wanted.shape or ()]
    return op.Expand(op.constant("" if wanted.dtype == STRING else 0, wanted.dtype), shape)


def _discard(nodes: Sequence[onnx_ir.Node]) -> None:
    """Let go of the outer values that an abandoned attempt reads, so that they can be seen to be unused."""
    for node in nodes:
        for position in range(len(node.inputs)):
            node.replace_input_with(position, None)
