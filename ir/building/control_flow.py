"""Branches, loops and functions: operators that hold blocks."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from graphferry.errors import GraphferryError
from graphferry.ir import randomness
from graphferry.ir.building import builder, scopes
from graphferry.ir.layouts import Layout, unpacked
from graphferry.ir.operator import CORE, MAX_GRAPH_NESTING, MAX_NESTING, Block, Operator
from graphferry.ir.program import Program
from graphferry.ir.traces import OpenBlock, Trace
from graphferry.ir.types import Type
from graphferry.ir.variable import Variable

Function = TypeVar("Function", bound=Callable[..., Any])
_LOOP_MISMATCH = "the loop's values and its body's differ"
_TOO_DEEP = (
    f"branches and loops cannot be nested more than {MAX_GRAPH_NESTING} deep, "
    f"nor blocks more than {MAX_NESTING} deep with functions"
)


@contextlib.contextmanager
def new_block(*, sees_outer_blocks: bool = True) -> Iterator[OpenBlock]:
    """Collect the variables and operators that are added meanwhile."""
    outer_blocks = scopes.current().blocks
    if len(outer_blocks) >= MAX_NESTING:
        raise GraphferryError(_TOO_DEEP)
    block = OpenBlock()
    with scopes.changed(blocks=(*outer_blocks, block) if sees_outer_blocks else (block,)):
        yield block


def closed(block: OpenBlock, parameters: Sequence[Variable], results: Sequence[Variable]) -> Block:
    return Block(tuple(block.operators), _names(parameters), _names(results), frozenset(block.local))


def _emit(
    op_type: str,
    inputs: Sequence[Variable],
    types: Sequence[Type],
    blocks: Sequence[Block],
    attributes: Mapping[str, Any] | None = None,
) -> list[Variable]:
    around = Block((Operator(CORE, op_type, blocks=tuple(blocks)),))
    if around.depth() > MAX_NESTING or around.depth(with_calls=False) > MAX_GRAPH_NESTING:
        raise GraphferryError(_TOO_DEEP)
    if op_type != "call" and (counters := randomness.counters_written_by(blocks)):
        # With counters of its own, it need not run unless something reads its results.
        own = {counter.name: randomness.branch_off(counter) for counter in counters}
        if op_type == "map":
            blocks = [_counting_by_step(blocks[0], own)]
        else:
            blocks = [block.renamed({name: x.name for name, x in own.items()}) for block in blocks]
    return builder.emit(scopes.default_program(), CORE, op_type, inputs, types, attributes, blocks=blocks)


def _counting_by_step(body: Block, counters: Mapping[str, Variable]) -> Block:
    """A step of `map` may write nothing outside itself, so each counts its random draws apart."""
    number = scopes.default_program()[body.parameters[0]]
    with new_block() as start:
        number.block = start
        body = body.renamed({name: randomness.far_from(x + number).name for name, x in counters.items()})
    return replace(body, operators=(*start.operators, *body.operators), local=body.local | start.local)


def _trace(
    function: Callable[..., Any], parameters: Sequence[Type] = (), *, sees_outer_blocks: bool = True
) -> Trace:
    """Call `function` on new variables of these types, and record the operators that it adds."""
    program = scopes.default_program()
    with new_block(sees_outer_blocks=sees_outer_blocks) as block:
        arguments = [builder.temporary(program, "argument", parameter) for parameter in parameters]
        returned = function(*arguments)
        if isinstance(returned, Operator):  # from `lambda: ir.assign(...)`
            returned = None
        values, layout = unpacked(() if returned is None else returned)
        results = as_variables(values)
        builder.program_of(results)  # refuses a result of another program or block
    types = tuple(result.type.without_value() for result in results)
    return Trace(closed(block, arguments, results), types, layout)


def as_list(returned: Any) -> list[Any]:
    """A user's function may return one value or several."""
    return list(returned) if isinstance(returned, list | tuple) else [returned]


def _as_returned(trace: Trace, outputs: list[Variable]) -> Any:
    """Pack them as the traced function did, but for a list, which becomes a tuple."""
    packed = trace.layout.packed(outputs)
    return tuple(packed) if isinstance(packed, list) else packed


def as_variables(values: Sequence[Any]) -> list[Variable]:
    return [value if isinstance(value, Variable) else builder.constant(value) for value in values]


def _names(variables: Sequence[Variable]) -> tuple[str, ...]:
    return tuple(variable.name for variable in variables)


def _condition(value: Any) -> Variable:
    (condition,) = as_variables([value])
    known_sizes = [size for size in condition.shape or () if isinstance(size, int)]
    if condition.dtype != "bool" or any(size != 1 for size in known_sizes):
        raise GraphferryError(f"a condition is one bool, not {condition.type}")
    return condition


def _merged(what: str, first: Sequence[Type], second: Sequence[Type]) -> list[Type]:
    """Return the types that admit both sides. `what` begins the error if there are none."""
    if len(first) != len(second):
        raise GraphferryError(f"{what}: one has {len(first)} values and the other {len(second)}")
    try:
        return [a.merged(b) for a, b in zip(first, second, strict=True)]
    except GraphferryError as error:
        raise GraphferryError(f"{what}: {error}") from None


def _check_keys(what: str, first: Layout, second: Layout) -> None:
    ours, theirs = list(first.all_keys()), list(second.all_keys())
    if ours != theirs:
        raise GraphferryError(f"{what}: one has the keys {ours} and the other {theirs}")


def cond(pred: Variable | bool, then_fn: Callable[[], Any], else_fn: Callable[[], Any] | None = None) -> Any:
    """Run `then_fn` if `pred` holds and `else_fn` otherwise, and return its variable or variables."""
    with builder.program_of([pred]):
        condition = _condition(pred)
        then = _trace(then_fn)
        otherwise = _trace(else_fn or (lambda: None))
        _check_keys("the branches differ", then.layout, otherwise.layout)
        types = _merged("the branches differ", then.types, otherwise.types)
        outputs = _emit("if", [condition], types, [then.block, otherwise.block])
        return _as_returned(then, outputs)


def while_loop(cond_fn: Callable[..., Any], body_fn: Callable[..., Any], values: Sequence[Any]) -> list[Any]:
    """While `cond_fn(*values)` holds, replace the values with `body_fn(*values)`. Return the last ones."""

    def step(*state: Variable) -> list[Variable]:
        # Checked here, or `cond_fn` would meet the wrong values first, and fail less clearly.
        following = next_state(state, layout, body_fn(*layout.packed(state)))
        return [_condition(cond_fn(*layout.packed(following))), *following]

    first, layout = unpacked(list(values))
    with builder.program_of(first):
        state = as_variables(first)
        return list(layout.packed(repeat(cond_fn(*layout.packed(state)), state, step)))


def next_state(state: Sequence[Variable], layout: Layout, returned: Any) -> list[Variable]:
    """Return the variables that a loop's body returned, if they can take the place of `state`."""
    values, own_layout = unpacked(returned)
    following = as_variables(values)
    _check_keys(_LOOP_MISMATCH, layout, own_layout)
    _merged(_LOOP_MISMATCH, [v.type for v in state], [v.type for v in following])
    return following


def repeat(condition: Any, values: Sequence[Any], step: Callable[..., Sequence[Variable]]) -> list[Variable]:
    """Add a loop whose `step` maps the values to (condition, *values)."""
    first = _condition(condition)
    state = as_variables(values)
    body, types = _trace_loop(step, [], state)
    return _emit("while", [first, *state], types, [body.block])


def _trace_loop(
    step: Callable[..., Any], counters: Sequence[Type], state: Sequence[Variable]
) -> tuple[Trace, list[Type]]:
    """Trace a step from (*counters, *state) to (condition, *state, *rows). Return the state's types too."""
    types = [variable.type.without_value() for variable in state]
    while True:  # Assume that no shape changes; give up each size that does, and trace again.
        with scopes.default_program().tentatively() as undo:
            body = _trace(step, [*counters, *types])
            widened = _merged(_LOOP_MISMATCH, types, body.types[1 : len(types) + 1])
            if widened == types:
                return body, types
            types = widened
            undo()


def for_steps(
    count: Variable, values: Sequence[Any], step: Callable[..., Sequence[Any]]
) -> tuple[list[Variable], list[Variable]]:
    """For each `i` below the int64 scalar `count`, run `step(i, *values)`, which returns (*values, *rows).

    Return the last values, and each kind of row, stacked.
    """
    state = as_variables(values)
    always = builder.constant(True)
    body, types = _trace_loop(lambda *given: [always, *step(*given)], [count.type.without_value()], state)
    types += [stacked(row) for row in body.types[len(state) + 1 :]]
    outputs = _emit("for", [count, always, *state], types, [body.block])
    return outputs[: len(state)], outputs[len(state) :]


def stacked(row: Type) -> Type:
    """After no step, the runtime knows only the sizes that are numbers."""
    shape = row.without_symbols().shape
    return Type(row.dtype, None if shape is None else (None, *shape))


def map_steps(count: Variable, step: Callable[[Variable], Any], joined: Sequence[int] = ()) -> Any:
    """Run `step(i)` for each `i` below the int64 scalar `count`, and stack each of its results.

    The results at the positions in `joined` may differ in length from step to step, and are concatenated.
    """
    with builder.program_of([count]):
        body = _trace(step, [count.type.without_value()])
        types = []
        for position, result in enumerate(body.types):
            shape = result.without_symbols().shape
            row_axes = slice(1 if position in joined else 0, None)
            if position not in joined and (shape is None or shape.count(None) > 1):
                # onnxruntime compares only the steps' lengths in bytes, so it would stack 2 x 3 with 3 x 2.
                raise GraphferryError(
                    f"results of {result} cannot be stacked: at most one size may be open, "
                    "so reshape each to the sizes that it has"
                )
            types.append(Type(result.dtype, None if shape is None else (None, *shape[row_axes])))
        attributes = {"joined": [position for position in joined if position < len(types)]}
        return _as_returned(body, _emit("map", [count], types, [body.block], attributes))


def function(python_function: Function) -> Function:
    """Make a reusable block: it is built once for each set of argument types, and its weights are shared."""

    @functools.wraps(python_function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        values, layout = unpacked((keywords, *arguments))
        with builder.program_of(values) as program:
            inputs = as_variables(values)
            trace = _trace_once(program, python_function, [x.type.without_value() for x in inputs], layout)
            attributes = {"function": python_function.__name__}
            outputs = _emit("call", inputs, trace.types, [trace.block], attributes)
            return _as_returned(trace, outputs)

    return call  # type: ignore[return-value]


def _trace_once(
    program: Program, python_function: Callable[..., Any], types: Sequence[Type], layout: Layout
) -> Trace:
    """All of a function's traces are in one name scope, where they find the same weights."""

    def on_values(*values: Variable) -> Any:
        keywords, *arguments = layout.packed(values)
        return python_function(*arguments, **keywords)

    marks = sorted(scopes.current().meta.items())  # which the block's operators get
    key = (python_function, f"{', '.join(map(str, types))} in {layout} with {marks}")
    paths = (trace.path for (traced, _), trace in program.traces.items() if traced is python_function)
    path = next(paths, None) or scopes.new_path(python_function.__name__)
    scopes.claim(path)
    if key not in program.traces:
        with scopes.sharing(path):
            # Calls from anywhere share the block, so it may not read the variables of this call's blocks.
            trace = _trace(on_values, types, sees_outer_blocks=False)
        program.traces[key] = replace(trace, path=path)
    return program.traces[key]
