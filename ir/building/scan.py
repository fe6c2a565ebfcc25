"""`ir.scan`: a loop over the first axis of some tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from graphferry.errors import GraphferryError
from graphferry.ir.building import builder, checks, control_flow
from graphferry.ir.building.builder import single
from graphferry.ir.types import Dim, Kind, Type
from graphferry.ir.variable import Variable


def scan(step: Callable[[Any, Any], tuple[Any, Any]], init: Any, xs: Any, *, reverse: bool = False) -> Any:
    """Carry a state along the first axis of `xs`. `step(state, x)` returns the next state and a result.

    Return the last state, and the results stacked in the order of `xs`. The state, `xs` and the result
    are each one variable, or a tuple or list of them. The state and the result may be None.
    """
    traced: dict[str, Any] = {}

    def one_step(done: Variable, *state: Variable) -> list[Variable]:
        index = count - 1 - done if reverse else done
        returned = step(_packed(init, state), _packed(xs, [x[index] for x in sequences]))
        if not isinstance(returned, list | tuple) or len(returned) != 2:
            raise GraphferryError("the step of a scan returns a pair: the next state, and a result or None")
        following, rows = (control_flow.as_variables(_unpacked(part)) for part in returned)
        control_flow.check_next_state(state, following)
        traced.update(result=returned[1], types=[_row_type(row) for row in rows])
        return [*following, *rows, *(single("Shape", row) for row in rows)]

    with builder.program_of([*_unpacked(init), *_unpacked(xs)]):
        sequences, first = (control_flow.as_variables(_unpacked(given)) for given in (xs, init))
        count = _common_length(sequences)
        last, rows = control_flow.for_steps(count, first, one_step)
        results = []
        for row, stacked, shapes in zip(traced["types"], rows, rows[len(traced["types"]) :], strict=False):
            sizes = _sizes(row, stacked, shapes, [*sequences, *first])
            in_order = stacked[::-1] if reverse else stacked
            result = single("Reshape", in_order, single("Concat", count[None], *sizes, axis=0), allowzero=1)
            result.type = replace(row, shape=(*(sequences[0].shape or ())[:1], *row.shape))
            results.append(result)
        return _packed(init, last), _packed(traced["result"], results)


def _unpacked(values: Any) -> list[Any]:
    return [] if values is None else control_flow.as_list(values)


def _packed(like: Any, values: Sequence[Variable]) -> Any:
    if like is None:
        return None
    if isinstance(like, list | tuple):
        return list(values) if isinstance(like, list) else tuple(values)
    return values[0]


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
