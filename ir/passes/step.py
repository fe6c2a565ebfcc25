"""One run of a whole program, as a pure function: its changed weights go in and come out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from graphferry.errors import GraphferryError
from graphferry.ir.passes.demand import idle_writes
from graphferry.ir.passes.extract import extract
from graphferry.ir.passes.liveness import Liveness
from graphferry.ir.passes.prune import as_dense
from graphferry.ir.passes.single_assignment import SingleAssignment
from graphferry.ir.program import Output, Program


@dataclass(frozen=True)
class Step:
    program: Program  # takes `fed` and `state`; gives the fetched values, then the new state
    fed: tuple[str, ...]
    for_training_only: tuple[str, ...]  # those of `fed` that no fetched value needs
    state: tuple[str, ...]
    fetch_count: int


def plan_step(program: Program, fetch: Sequence[str] | None) -> Step:
    """Return the part of the program that computes `fetch` and the new weights, in training mode.

    A fetched variable gives the value that it has when the run ends. With `fetch` ["y"]:

        y = Mul(x, w)          ->   inputs x, w:   y = Mul(x, w)
        w = Sub(w, step)                           w_1 = Sub(w, step)     outputs y, w_1
    """
    signature = dict(program.outputs)
    if fetch is None and not signature:
        raise GraphferryError("this program names no outputs, so say what to fetch")
    names = [output.name for output in program.outputs] if fetch is None else as_dense(program, fetch)
    variables = [signature.get(name) or program.canonical_name(name) for name in names]
    idle = idle_writes(program, variables, given=())
    form = SingleAssignment(program, inference=False, bound={}, idle=idle)

    fetched = [form.last_value.get(name) or form.resolve(name) for name in variables]
    # A weight with no stored value, such as a table that an initializer fills, is set again on each run.
    state = sorted(name for name in form.changed_weights if program[name].weight is not None)
    results = fetched + [form.last_value[name] for name in state]
    live = Liveness(form.block, results)
    live_for_fetch = Liveness(form.block, fetched)
    fed = [variable.name for variable in program.variables() if variable.is_data and variable.name in live]

    pure = program.blank_copy("step")
    outputs = [Output(pure.unique_name("result"), value) for value in results]
    extract(form, live, [*fed, *state], outputs, into=pure)
    return Step(
        program=pure,
        fed=tuple(fed),
        for_training_only=tuple(name for name in fed if name not in live_for_fetch),
        state=tuple(state),
        fetch_count=len(fetched),
    )
