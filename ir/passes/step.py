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
    """A fetched variable gives the value that it has when the run ends."""
    signature = dict(program.outputs)
    if fetch is None and not signature:
        raise GraphferryError("this program names no outputs, so say what to fetch")
    names = [output.name for output in program.outputs] if fetch is None else as_dense(program, fetch)
    variables = [signature.get(name) or program.canonical_name(name) for name in names]
    form = SingleAssignment(program, inference=False, bound={}, idle=idle_writes(program, variables, ()))
    fetched = [form.final.get(name) or form.resolve(name) for name in variables]
    # A weight with no stored value, such as a table that an initializer fills, is set again on each run.
    state = sorted(name for name in form.changed_weights if program[name].weight is not None)
    values = [*fetched, *(form.final[name] for name in state)]
    live, live_for_fetch = Liveness(form.block, values), Liveness(form.block, fetched)
    fed = [v.name for v in program.variables() if v.is_data and v.name in live]
    result = program.blank_copy("step")
    outputs = [Output(result.unique_name("result"), value) for value in values]
    extract(form, live, [*fed, *state], outputs, into=result)
    return Step(
        result, tuple(fed), tuple(n for n in fed if n not in live_for_fetch), tuple(state), len(fetched)
    )
