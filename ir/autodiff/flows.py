"""Which variables a gradient can flow back to, through operators and their blocks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from typing import NamedTuple

from graphferry.ir.onnx.traits import RANDOM
from graphferry.ir.operator import ONNX, Block, Operator
from graphferry.ir.program import Program
from graphferry.ir.types import Kind, is_float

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

    def unchanged_state(self, program: Program) -> list[Carried]:
        """Return the state that the body only hands on, as frameworks do with weights."""
        writes = Counter(name for operator in self.body.operators for name in operator.writes())
        copied: dict[str, str] = {}
        for operator in self.body.operators:
            if (operator.is_core("copy") or operator.type == "Identity") and is_plain(program, operator):
                for source, copy in zip(operator.inputs, operator.outputs, strict=True):
                    if writes[copy] == 1:
                        copied[copy] = copied.get(source, source)
        return [
            part
            for part in self.state
            if copied.get(part.following, part.following) == part.parameter
            and not writes[part.parameter]
            and not program[part.parameter].stop_gradient
            and "clip" not in program[part.parameter].meta
        ]

    def appends(self, program: Program) -> dict[Carried, Operator]:
        """Return the tensor arrays of the state that only grow by one element a step, and what appends it."""
        reads = Counter(name for operator in self.body.operators for name in operator.reads())
        reads.update(self.body.results)
        writers = {name: operator for operator in self.body.operators for name in operator.writes()}
        return {
            part: append
            for part in self.state
            if program[part.parameter].kind is Kind.TENSOR_ARRAY
            and (append := writers.get(part.following)) is not None
            and append.type == "SequenceInsert"
            and append.inputs[0] == part.parameter
            and not any(append.inputs[2:])
            and reads[part.parameter] == reads[part.following] == 1
        }


def is_loop(operator: Operator) -> bool:
    return any(map(operator.is_core, ("while", "for", "map")))


def is_noise(operator: Operator) -> bool:
    """Whether it draws numbers that do not follow its inputs' values smoothly."""
    return operator.dialect == ONNX and operator.type in RANDOM - {"Dropout"}


def is_plain(program: Program, operator: Operator) -> bool:
    """Whether nothing changes its gradient: no mode, no override, and no setting of an output."""
    outputs = [program[name] for name in operator.outputs if name]
    is_set = any(output.stop_gradient or "clip" in output.meta for output in outputs)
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
