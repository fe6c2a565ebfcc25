"""Where to start or to end a model, so that it holds none of the operators that were refused."""

from __future__ import annotations

from collections.abc import Callable

from graphferry.exporter.advice import fixing
from graphferry.exporter.advice.trial import Trial
from graphferry.exporter.lowering.problems import UnsupportedOperators
from graphferry.ir.operator import Operator
from graphferry.ir.passes.liveness import Liveness
from graphferry.ir.program import Program
from graphferry.ir.types import Kind

Cut = Callable[[Trial, UnsupportedOperators], Trial | None]

_MOST_ROUNDS = 6


def cut(trial: Trial, next_cut: Cut) -> Trial | None:
    """Cut until nothing is refused, since one refusal can hide others. A new input may need a shape too."""
    for _ in range(_MOST_ROUNDS):
        if trial.refusal is None:
            return trial
        shorter = next_cut(trial, trial.refusal)
        if shorter is None:
            return None
        trial = fixing.fixed(shorter, may_bind=False)
    return trial if trial.refusal is None else None


def after(trial: Trial, refusal: UnsupportedOperators) -> Trial | None:
    """Feed the refused operators' results. Where one cannot be fed, such as a handle, feed what reads it."""
    program, refused = refusal.program, outermost(refusal)
    fed: list[str] = []
    lost: set[str] = set()
    for operator in program.main.operators:
        if operator in refused or not lost.isdisjoint(operator.reads()):
            for name in filter(None, operator.outputs):
                if _can_be_an_end(trial, program, name) and program[name].type.dtype is not None:
                    fed.append(name)
                else:
                    lost.add(name)
    wanted = [output.variable for output in program.outputs]
    if not lost.isdisjoint(wanted) or _computed_from(program, {*fed}, refused).isdisjoint(wanted):
        return None
    live = Liveness(program.main, wanted, given={*fed})
    return trial.varied(inputs=[name for name in (*program.inputs, *fed) if name in live])


def before(trial: Trial, refusal: UnsupportedOperators) -> Trial | None:
    """Fetch the refused operators' operands, and the outputs that do not depend on them."""
    program, refused = refusal.program, outermost(refusal)
    computed = _computed_from(program, {*program.inputs}, refused)
    spoilt: set[str] = set()
    for operator in program.main.operators:
        if operator in refused or not spoilt.isdisjoint(operator.reads()):
            spoilt.update(filter(None, operator.outputs))
    computed -= spoilt

    writers = {name: operator for operator in program.main.operators for name in operator.outputs}
    operands = [
        name for operator in program.main.operators if operator in refused for name in operator.reads()
    ]
    ends = dict.fromkeys(name for name, variable in program.outputs if variable in computed)
    seen = {variable for _, variable in program.outputs}
    for name in operands:
        if name in computed and name not in seen:
            seen.add(name)
            if _can_be_an_end(trial, program, name):
                ends[name] = None
            else:
                operands += writers[name].reads()
    return trial.varied(outputs=list(ends)) if ends else None


def outermost(refusal: UnsupportedOperators) -> set[Operator]:
    """Return the operators of the main block that were refused, or that hold one that was."""
    refused = refusal.operators
    return {
        operator
        for operator in refusal.program.main.operators
        if operator in refused or any(not refused.isdisjoint(block.walk()) for block in operator.blocks)
    }


def _computed_from(program: Program, given: set[str], refused: set[Operator]) -> set[str]:
    """Return what is made of these variables by more than copying, or else a cut would leave no model."""
    reached, computed = set(given), set[str]()
    for operator in program.main.operators:
        reads = operator.reads()
        if operator not in refused and not reached.isdisjoint(reads):
            results = set(filter(None, operator.outputs)) - given
            reached |= results
            if not operator.only_passes_on or not computed.isdisjoint(reads):
                computed |= results
    return computed


def _can_be_an_end(trial: Trial, program: Program, name: str) -> bool:
    """Whether it is a real tensor that a flag can name, as an overwritten value cannot be."""
    value_type = program[name].type
    is_complex = value_type.dtype is not None and value_type.dtype.kind == "c"
    is_tensor = value_type.kind in (Kind.DENSE, Kind.STRING) and not is_complex
    return is_tensor and name in trial.selection.source and "," not in name
