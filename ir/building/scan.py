"""`ir.scan`: a loop over the first axis of some tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from graphferry.errors import GraphferryError
from graphferry.ir.building import builder, checks, control_flow
from graphferry.ir.building.builder import single
from graphferry.ir.layouts import unpacked
from graphferry.ir.types import Dim, Kind, Type
from graphferry.ir.variable import Variable


def scan(step: Callable[[Any, Any], tuple[Any, Any]], init: Any, xs: Any, *, reverse: bool = False) -> Any:
    """Carry a state along the first axis of `xs`. `step(state, x)` returns the next state and a result.

    Return the last state, and the results stacked in the order of `xs`. The state, `xs` and the result
    are each one variable, or tuples, lists and dicts of them. The state and the result may be None.
    """
    traced: dict[str, Any] = {}
    (given_state, state_layout), (given_xs, xs_layout) = unpacked(init), unpacked(xs)

    def one_step(done: Variable, *state: Variable) -> list[Variable]:
        index = count - 1 - done if reverse else done
        returned = step(state_layout.packed(state), xs_layout.packed(x[index] for x in sequences))
        if not isinstance(returned, list | tuple) or len(returned) != 2:
            raise GraphferryError("the step of a scan returns a pair: the next state, and a result or None")
        following = control_flow.next_state(state, state_layout, returned[0])
        values, layout = unpacked(returned[1])
        rows = control_flow.as_variables(values)
        traced.update(layout=layout, types=[_row_type(row) for row in rows])
        return [*following, *rows, *(single("Shape", row) for row in rows)]

    with builder.program_of([*given_state, *given_xs]):
        sequences, first = control_flow.as_variables(given_xs), control_flow.as_variables(given_state)
        count = _common_length(sequences)
        last, rows = control_flow.for_steps(count, first, one_step)
        results = []
        for row, stacked, shapes in zip(traced["types"], rows, rows[len(traced["types"]) :], strict=False):
            sizes = _sizes(row, stacked, shapes, [*sequences, *first])
            in_order = stacked[::-1] if reverse else stacked
            result = single("Reshape", in_order, single("Concat", count[None], *sizes, axis=0), allowzero=1)
            result.type = replace(row, shape=(*(sequences[0].shape or ())[:1], *row.shape))
            results.append(result)
        return state_layout.packed(last), traced["layout"].packed(results)


def _row_type(row: Variable) -> Type:
    if row.kind is not Kind.DENSE or row.shape is None:
        raise GraphferryError(f"a scan's result is a tensor of numbers, of a known rank, and not {row.type}")
    return row.type.without_value()


def _common_length(sequences: Sequence[Variable]) -> Variable:
    if not sequences or not all(x.shape and x.kind in (Kind.DENSE, Kind.STRING) for x in sequences):
        raise GraphferryError("a scan needs at least one tensor to go along, and each needs a first axis")
    if len({size for x in sequences if x.shape and isinstance(size := x.shape[0], int)}) > 1:
        types = ", ".join(str(x.type) for x in sequences)
        raise GraphferryError(f"the inputs of a scan differ in length: {types}")
    length, *others = (single("Shape", x)[0] for x in sequences)
    if not others:
        return length
    are_alike = [length == other for other in others]
    return checks.after(checks.all_of(are_alike, "the inputs of a scan differ in length"), length)


def _sizes(row: Type, stacked: Variable, shapes: Variable, known: Sequence[Variable]) -> list[Any]:
    """Return the sizes of one row, each as a vector. After no step, the runtime has 0 for all open ones."""
    named: dict[Dim, tuple[Variable, int]] = {
        size: (x, axis) for x in known for axis, size in enumerate(x.shape or ()) if isinstance(size, str)
    }
    whole = single("Shape", stacked)
    if (row.shape or ()).count(None) > 1:
        # onnxruntime compares only bytes, and would stack 2 x 3 with 3 x 2.
        zero = checks.all_of([shapes == shapes[:1]], "the results of a scan differ in shape")
        whole = checks.after(zero, whole)
    sizes: list[Any] = []
    for axis, size in enumerate(row.shape or (), 1):
        if size in named:
            x, its_axis = named[size]
            sizes.append(single("Shape", x)[its_axis][None])
        else:
            sizes.append([size] if isinstance(size, int) else whole[axis][None])
    return sizes
