"""Which variables a gradient can flow back to, through operators and their blocks."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, replace
from typing import NamedTuple

from graphferry.ir.onnx.traits import RANDOM
from graphferry.ir.operator import CORE, ONNX, Block, Operator
from graphferry.ir.program import Program
from graphferry.ir.types import is_float
from graphferry.ir.variable import Variable

Sources = Mapping[str, Set[str]]  # for each variable that is written: those whose earlier values it follows


class Carried(NamedTuple):
    """One part of a loop's state. An outer variable that the body writes has all four names."""

    first: str
    parameter: str
    following: str
    last: str


class Row(NamedTuple):
    """A result that a loop collects from each step."""

    result: str
    output: str
    is_joined: bool = False  # concatenated, and not stacked


@dataclass(frozen=True)
class Loop:
    """A `while`, a `for` or a `map`, in one form."""

    body: Block
    state: list[Carried]
    rows: list[Row]
    limit: str | None = None
    counter: str | None = None  # the parameter that has the step's number
    condition: str | None = None  # before the first step. The body's first result is then the next one

    @classmethod
    def of(cls, operator: Operator) -> Loop:
        (body,) = operator.blocks
        inputs, outputs = operator.inputs, operator.outputs
        written = [Carried(name, name, name, name) for name in body.outer_writes()]
        if operator.is_core("map"):
            joined = operator.attributes["joined"]
            rows = [Row(*pair, i in joined) for i, pair in enumerate(zip(body.results, outputs, strict=True))]
            return cls(body, written, rows, limit=inputs[0], counter=body.parameters[0])
        results = body.results[1:]
        if operator.is_core("while"):
            state = list(map(Carried, inputs[1:], body.parameters, results, outputs))
            return cls(body, state + written, [], condition=inputs[0])
        state = list(map(Carried, inputs[2:], body.parameters[1:], results, outputs))
        rows = [Row(*pair) for pair in zip(results[len(state) :], outputs[len(state) :], strict=True)]
        return cls(body, state + written, rows, inputs[0], body.parameters[0], inputs[1])

    def simplified(self, program: Program) -> tuple[Loop, list[Carried], dict[Carried, str]]:
        """Return the loop without the state that need not be recorded, and the two kinds of that.

        One is only handed on, as frameworks do with weights. The other is a tensor array that nothing
        reads and that each step appends to, which comes with the name of the element.
        """
        operators = self.body.operators
        reads = Counter([*self.body.results, *(name for operator in operators for name in operator.reads())])
        writers: dict[str, list[Operator]] = defaultdict(list)
        for operator in operators:
            for name in operator.writes():
                writers[name].append(operator)

        def chain(part: Carried) -> list[Operator] | None:
            """Return the copies and appends that lead from the parameter to the result, if they do."""
            found: list[Operator] = []
            name = part.following
            while name in self.body.local and len(writers[name]) == 1 and writers[name][0] not in found:
                (operator,) = writers[name]
                if not (_is_copy(operator) or _is_append(operator)) or not is_plain(program, operator):
                    return None
                found.append(operator)
                name = operator.inputs[0]
            return (
                found if name == part.parameter and not writers[name] and not _is_set(program[name]) else None
            )

        def is_final(name: str, reader: Operator) -> bool:
            return all(operators.index(writer) < operators.index(reader) for writer in writers[name])

        unchanged, items, dropped = [], {}, set()
        for part in self.state:
            if (links := chain(part)) is None:
                continue
            appends = [operator for operator in links if _is_append(operator)]
            is_unread = all(reads[name] == 1 for name in [part.parameter, *(op.outputs[0] for op in links)])
            if not appends:
                unchanged.append(part)
            elif len(appends) == 1 and is_unread and is_final(appends[0].inputs[1], appends[0]):
                items[part] = appends[0].inputs[1]
                dropped.update(links)
        body = replace(self.body, operators=tuple(op for op in operators if op not in dropped))
        state = [part for part in self.state if part not in unchanged and part not in items]
        return replace(self, body=body, state=state), unchanged, items


def _is_copy(operator: Operator) -> bool:
    return operator.full_type in (f"{CORE}.copy", f"{ONNX}.Identity") and len(operator.inputs) == 1


def _is_append(operator: Operator) -> bool:
    return operator.full_type == f"{ONNX}.SequenceInsert" and not any(operator.inputs[2:])


def _is_set(variable: Variable) -> bool:
    """Whether a setting changes its gradient."""
    return variable.stop_gradient or "clip" in variable.meta


def is_loop(operator: Operator) -> bool:
    return any(map(operator.is_core, ("while", "for", "map")))


def is_noise(operator: Operator) -> bool:
    """Whether it draws numbers that do not follow its inputs' values smoothly."""
    return operator.dialect == ONNX and operator.type in RANDOM - {"Dropout"}


def is_plain(program: Program, operator: Operator) -> bool:
    """Whether nothing changes its gradient: no mode, no override, and no setting of an output."""
    is_set = any(_is_set(program[name]) for name in operator.outputs if name)
    return not is_set and "inference" not in operator.meta and "gradient" not in operator.meta


def is_update(program: Program, operator: Operator, name: str) -> bool:
    return operator.role.is_training and program[name].persistable


def as_differentiated(operator: Operator) -> Operator:
    """A random operator counts as itself, and not as the hash that stands in for it in training."""
    inference = operator.for_inference()
    return inference if is_noise(inference) else operator


def sources(program: Program, operator: Operator) -> Sources:
    """The result has only the variables through which gradients flow back to the operator."""
    operator = as_differentiated(operator)
    if operator.is_core("if"):
        found = _of_branch(program, operator)
    elif operator.is_core("call"):
        found = _of_call(program, operator)
    elif is_loop(operator):
        found = _of_loop(program, Loop.of(operator))
    elif is_noise(operator) and "gradient" not in operator.meta:
        found = {}
    else:
        found = dict.fromkeys(operator.writes(), frozenset(operator.reads()))
    return {name: reads for name, reads in found.items() if name and _lets_through(program, operator, name)}


def _lets_through(program: Program, operator: Operator, name: str) -> bool:
    variable = program[name]
    may_be_float = variable.type.dtype is None or is_float(variable.dtype)
    return may_be_float and not variable.stop_gradient and not is_update(program, operator, name)


class Flows:
    """What the variables at the end of a block follow, among those at its start."""

    def __init__(self, program: Program, block: Block) -> None:
        self._found: dict[str, Set[str]] = {p: set() for p in block.parameters if program[p].stop_gradient}
        for operator in block.operators:
            own = sources(program, operator)
            self._found |= {name: self.of(own.get(name, ())) for name in operator.writes()}

    def of(self, names: Iterable[str]) -> set[str]:
        return set().union(*(self._found.get(name, {name}) for name in names))

    def over_steps(self, loop: Loop, names: Iterable[str]) -> set[str]:
        """Return these variables at the start of a step, with all that they follow in earlier steps."""
        following = {part.parameter: part.following for part in loop.state}
        found: set[str] = set()
        new = set(names)
        while new:
            found |= new
            new = self.of(following[name] for name in new if name in following) - found
        return found


def _of_branch(program: Program, branch: Operator) -> Sources:
    found: dict[str, set[str]] = {name: set() for name in branch.writes()}
    written = [name for side in branch.blocks for name in side.outer_writes()]
    for side in branch.blocks:
        flows = Flows(program, side)
        for output, result in zip([*branch.outputs, *written], [*side.results, *written], strict=True):
            found.setdefault(output, set()).update(flows.of([result]))
    return found


def _of_call(program: Program, call: Operator) -> Sources:
    (body,) = call.blocks
    flows, written = Flows(program, body), body.outer_writes()
    arguments = dict(zip(body.parameters, call.inputs, strict=True))
    return {
        output: {arguments.get(name, name) for name in flows.of([result])}
        for output, result in zip([*call.outputs, *written], [*body.results, *written], strict=True)
    }


def _of_loop(program: Program, loop: Loop) -> Sources:
    flows = Flows(program, loop.body)
    starts = {part.last: {part.parameter} for part in loop.state}
    starts |= {row.output: flows.of([row.result]) for row in loop.rows}
    first = {part.parameter: part.first for part in loop.state}
    return {
        output: {first.get(name, name) for name in flows.over_steps(loop, names) if name != loop.counter}
        for output, names in starts.items()
    }
