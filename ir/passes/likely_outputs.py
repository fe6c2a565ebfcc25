"""Guess what a user wants from a program that names no outputs."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from graphferry.ir.operator import Operator, Role
from graphferry.ir.passes.loose_ends import from_inputs, loose_ends
from graphferry.ir.program import Program
from graphferry.ir.types import is_float
from graphferry.ir.variable import Variable

_MOST = 8
# Types of operator, in any framework's spelling.
_PREPARES = re.compile("log|log_?softmax|cast|reshape2?|squeeze2?|arg_?max", re.IGNORECASE)
_SHIFTS = re.compile(
    "(elementwise_)?(add(v2)?|sub(tract)?|min(imum)?|max(imum)?)|scale|clip.*", re.IGNORECASE
)
_COMPARES = re.compile("(elementwise_)?sub(tract)?|squared_?difference|.*entropy.*", re.IGNORECASE)
_FOR_INFERENCE = re.compile("serv|predict|infer", re.IGNORECASE)


def ask_for_outputs(program: Program) -> str:
    """Return the message for a program that names no outputs."""
    if signatures := program.meta.get("signatures"):
        usual = sorted(signatures, key=lambda key: not _FOR_INFERENCE.search(key))
        return f"choose a signature, {_such_as('--signature', usual)}"
    if guesses := likely_outputs(program):
        return f"name the outputs to keep, {_such_as('--outputs', guesses)}"
    return "name the outputs to keep, with --outputs. `graphferry inspect --html` draws the graph"


def _such_as(flag: str, names: Sequence[str]) -> str:
    first, *others = names
    advice = f"such as:  {flag} {shlex.quote(first)}"
    return f"{advice}\n  Others: {', '.join(others)}" if others else advice


def likely_outputs(program: Program) -> list[str]:
    """Return predictions first: in a training program, the loose ends are mostly losses and metrics."""
    writers = {name: operator for operator in program.main.operators for name in operator.outputs}
    varying = from_inputs(program)
    predictions = []
    # An input of unknown rank may be a setting or a label.
    for compared in _predictions(program, unranked=False) or _predictions(program, unranked=True):
        name = _before_the_loss(compared, writers, varying)
        operands = writers[name].reads() if name in writers else []
        predictions += [name, *operands] if len(operands) == 1 else [name]

    # What is made of the prediction alone, and then left unread, was made for inference: often a softmax.
    ends = loose_ends(program) or _last_results(program)
    derived = set(predictions[:2])  # the last one, and what it is made of
    for operator in program.main.operators:
        if operator.inputs and derived.issuperset(operator.reads()):
            derived.update(operator.outputs)
    finished = [name for name in ends if name in derived]
    likeliest = sorted([*finished, *predictions], key=lambda name: not _may_be_scores(program[name]))
    guesses = list(dict.fromkeys([*likeliest, *ends]))
    return ([name for name in guesses if _has_a_batch_axis(program[name])] or guesses)[:_MOST]


def _before_the_loss(name: str, writers: Mapping[str, Operator], varying: Collection[str]) -> str:
    """Step back over what prepares a prediction for a loss, as from `log(1 - clip(p))` to `p`."""
    in_logarithm = False
    seen = set()  # A variable may be written in place.
    while name in writers and name not in seen:
        seen.add(name)
        writer = writers[name]
        operands = [operand for operand in writer.inputs if operand in varying]
        keeps_it_finite = in_logarithm and len(operands) == 1 and _SHIFTS.fullmatch(writer.type)
        in_logarithm |= writer.type.lower() == "log"
        if not operands or not (keeps_it_finite or _PREPARES.fullmatch(writer.type)):
            break
        name = operands[0]
    return name


def _may_be_scores(variable: Variable) -> bool:
    return variable.type.dtype is None or is_float(variable.type.dtype)


def _has_a_batch_axis(variable: Variable) -> bool:
    return variable.shape is None or any(not isinstance(size, int) for size in variable.shape[:1])


def _last_results(program: Program) -> list[str]:
    """For a program with no inputs: return the tensors that are computed and left unread, the last first."""
    forward = [operator for operator in program.main.operators if operator.role is Role.FORWARD]
    read = {name for operator in forward for name in operator.reads()}
    return [
        name
        for operator in reversed(forward)
        if operator.inputs and read.isdisjoint(operator.outputs)
        if not any(program[name].persistable for name in operator.writes())
        for name in operator.outputs[:1]
        if name and program[name].type.dtype is not None
    ]


def _predictions(program: Program, *, unranked: bool) -> list[str]:
    """Return the learned values that meet a label, the last first.

    A label is made of inputs alone. Unless the two are compared, as in an autoencoder, it is made of other
    inputs than the prediction is. A scalar is a setting.
    """
    variables = program.variables()
    data = [v.name for v in variables if v.is_data and (unranked if v.shape is None else v.shape)]
    made_of = defaultdict[str, set[str]](set, {name: {name} for name in data})
    learned = {variable.name for variable in variables if variable.persistable}
    predictions: list[str] = []
    for operator in program.main.operators:
        if operator.role.is_training:
            continue
        reads = operator.reads()
        given = {data for name in reads if name not in learned for data in made_of[name]}
        for name in reads:
            labels = given if _COMPARES.fullmatch(operator.type) else given - made_of[name]
            if name in learned and made_of[name] and labels:
                predictions.append(name)
        sources, is_learned = set().union(*(made_of[name] for name in reads)), not learned.isdisjoint(reads)
        for name in operator.writes():
            if not program[name].persistable:
                made_of[name] = sources
                if is_learned:
                    learned.add(name)
    return list(dict.fromkeys(reversed(predictions)))
