"""Branches and loops, for the driver and for rules."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import onnx_ir

from graphferry.exporter.lowering.emitter import Emitter
from graphferry.exporter.lowering.problems import Unsupported
from graphferry.exporter.lowering.value import Value
from graphferry.ir.types import STRING, Kind, Type, as_dtype

# None stands for a variable that is not set on some path. Nothing may read it there, but ONNX
# wants a value all the same.
Results = Sequence[Value | None]

_FLAG = Type(as_dtype("bool"), ())
_COUNTER = Type(as_dtype("int64"), ())


def branch(
    op: Emitter, condition: Value, then: Callable[[], Results], otherwise: Callable[[], Results]
) -> Results:
    """Run only the side that `condition` picks."""
    if condition.constant is not None:
        return then() if condition.constant.all() else otherwise()
    with op.graph.nested() as then_nodes:
        first = then()
    with op.graph.nested() as else_nodes:
        second = otherwise()
    types = [_merged(a, b) for a, b in zip(first, second, strict=True)]
    graphs = [
        onnx_ir.AttrGraph("then_branch", _subgraph(op, then_nodes, (), first, types)),
        onnx_ir.AttrGraph("else_branch", _subgraph(op, else_nodes, (), second, types)),
    ]
    set_types = [result for result in types if result is not None]
    outputs = iter(
        op.with_graphs("If", [op.scalar(condition, "bool")], graphs, set_types) if set_types else ()
    )
    return [None if result is None else next(outputs) for result in types]


def loop(op: Emitter, condition: Value, state: Results, body: Callable[[Results], Results]) -> Results:
    """While `condition` holds, run `body`, which maps the state to (condition, *state)."""
    types = [_merged(value, None) for value in state]
    while True:  # Assume that no shape changes; give up each size that does, and try again.
        parameters = [None if t is None else Value(op, op.graph.parameter(t), t) for t in types]
        with op.graph.nested() as nodes:
            again, *results = body(parameters)
            if again is None:
                raise Unsupported("never sets its condition")
            again = op.scalar(again, "bool")
        widened = [_merged(a, b) for a, b in zip(parameters, results, strict=True)]
        if widened == types:
            break
        types = widened
        _discard(nodes)
    handles = [op.graph.parameter(_COUNTER), op.graph.parameter(_FLAG)]
    handles += [parameter.handle for parameter in parameters if parameter is not None]
    graph = onnx_ir.AttrGraph("body", _subgraph(op, nodes, handles, [again, *results], [_FLAG, *types]))
    inputs = [None, op.scalar(condition, "bool"), *_filled(op, state, types)]
    outputs = iter(op.with_graphs("Loop", inputs, [graph], [t for t in types if t is not None]))
    return [None if t is None else next(outputs) for t in types]


def _merged(first: Value | None, second: Value | None) -> Type | None:
    if any(value is not None and not isinstance(value, Value) for value in (first, second)):
        raise Unsupported("has a result that is complex, or is a list")
    types = [value.type.without_value() for value in (first, second) if value is not None]
    return types[0].merged(types[-1]) if types else None


def _subgraph(
    op: Emitter,
    nodes: list[onnx_ir.Node],
    parameters: Sequence[onnx_ir.Value],
    results: Results,
    types: Sequence[Type | None],
) -> onnx_ir.Graph:
    with op.graph.nested() as stand_ins:
        values = _filled(op, results, types)
    return op.graph.subgraph(nodes + stand_ins, parameters, [(value.handle, value.type) for value in values])


def _filled(op: Emitter, values: Results, types: Sequence[Type | None]) -> list[Value]:
    pairs = zip(values, types, strict=True)
    return [
        _stand_in(op, wanted) if value is None else value for value, wanted in pairs if wanted is not None
    ]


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
