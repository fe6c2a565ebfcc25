"""One run of a whole program, as a pure function: its changed weights go in and come out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from graphferry.errors import GraphferryError
from graphferry.ir.in_place import write_rows
from graphferry.ir.operator import ONNX, Operator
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
    by_rows: frozenset[str]  # those of `state` that have two results: the rows that change, and their values
    fetch_count: int

    def store(self, program: Program, results: Sequence[Any]) -> None:
        """Give the weights of the whole program what a run has computed for them."""
        remaining = iter(results[self.fetch_count :])
        for name in self.state:
            if name in self.by_rows:
                write_rows(program[name], next(remaining)[:, 0], next(remaining))
            else:
                value = next(remaining)
                value.flags.writeable = False
                program[name].weight = value

    def look_up_rows_on_cpu(self) -> None:
        """Keep the tables that change by rows off a GPU, to which each step would copy them whole."""

        def placed(operator: Operator) -> Operator:
            is_lookup = operator.type in ("Gather", "Shape") and not self.by_rows.isdisjoint(operator.inputs)
            return replace(operator, meta=operator.meta | {"device": "cpu"}) if is_lookup else operator

        self.program.rewrite(map(placed, self.program.main.operators))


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
    row_writes = _row_writes(form, state)
    results = fetched + [value for name in state for value in row_writes.get(name, [form.last_value[name]])]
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
        by_rows=frozenset(row_writes),
        fetch_count=len(fetched),
    )


def _row_writes(form: SingleAssignment, state: Sequence[str]) -> dict[str, Sequence[str]]:
    """Return the indices and the updates for each weight whose only change is an optimizer's ScatterND."""
    writers = {value: operator for operator in form.block.operators for value in operator.outputs}
    found: dict[str, Sequence[str]] = {}
    for name in state:
        assignment = writers.get(form.last_value[name])
        scatter = writers.get(assignment.inputs[0]) if assignment and assignment.is_core("copy") else None
        if scatter is None or scatter.full_type != f"{ONNX}.ScatterND" or "serves" not in scatter.meta:
            continue
        if scatter.inputs[0] == name and form.variable_of[name].dtype.kind in "fi":  # not bfloat16
            found[name] = scatter.inputs[1:]
    return found
