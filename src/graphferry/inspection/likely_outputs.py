"""Guess what a user wants from a program that names no outputs."""

from __future__ import annotations

from collections import defaultdict

from graphferry.ir.passes.loose_ends import loose_ends
from graphferry.ir.program import Program
from graphferry.ir.variable import Variable

_MOST = 8


def likely_outputs(program: Program) -> list[str]:
    """Return predictions first: in a training program, the loose ends are mostly losses and metrics."""
    # A loss often begins with a softmax or a logarithm, so what that reads is as likely.
    operand = {
        op.outputs[0]: op.inputs for op in program.main.operators if op.outputs and len(op.inputs) == 1
    }
    predictions = (name for last in _predictions(program) for name in (*operand.get(last, ()), last) if name)
    guesses = list(dict.fromkeys([*predictions, *loose_ends(program)]))
    return ([name for name in guesses if _has_a_batch_axis(program[name])] or guesses)[:_MOST]


def _has_a_batch_axis(variable: Variable) -> bool:
    return variable.shape is None or any(not isinstance(size, int) for size in variable.shape[:1])


def _predictions(program: Program) -> list[str]:
    """Return the learned values that meet a label, the last first.

    A label is made of inputs alone, and of others than the prediction is made of. A scalar is a setting.
    """
    variables = program.variables()
    made_of = defaultdict[str, set[str]](set, {v.name: {v.name} for v in variables if v.is_data and v.shape})
    learned = {variable.name for variable in variables if variable.persistable}
    predictions: list[str] = []
    for operator in program.main.operators:
        if operator.role.is_training:
            continue
        reads = operator.reads()
        given = {data for name in reads if name not in learned for data in made_of[name]}
        predictions += (name for name in reads if name in learned and made_of[name] and given - made_of[name])
        sources, is_learned = set().union(*(made_of[name] for name in reads)), not learned.isdisjoint(reads)
        for name in operator.writes():
            if not program[name].persistable:
                made_of[name] = sources
                if is_learned:
                    learned.add(name)
    return list(dict.fromkeys(reversed(predictions)))
