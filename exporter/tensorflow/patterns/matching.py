"""Find and replace groups of operators in a pruned program, where each variable is written once."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.lowering.driver import Driver
from graphferry.exporter.tensorflow.definitions import definition
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.ir.onnx.emit.graph import GraphWriter
from graphferry.ir.operator import Block, Operator
from graphferry.ir.passes.liveness import Liveness
from graphferry.ir.program import Program
from graphferry.ir.types import Array, Type

Pattern = Callable[["Matcher", Operator], Operator | None]


class Matcher:
    """Says what a pattern asks about a variable: which operator made it, and whether it is constant."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._operators = program.operators()
        self._writers = {name: operator for operator in self._operators for name in operator.outputs}
        # Constants are folded by their rules, as in lowering, into a graph that nobody keeps.
        scratch = Emitter(GraphWriter(), portable=True)
        self._folder = Driver(program, {tf.name: tf}.get, scratch)
        self._folded: set[Operator] = set()

    def rewritten(self, patterns: Mapping[str, Pattern]) -> Program:
        """Return the program with each match replaced, less the operators that only the matches read."""
        replacements = {}
        for operator in self._operators:
            pattern = patterns.get(operator.type)
            if pattern and _is_well_formed(operator) and (replacement := pattern(self, operator)):
                replacements[operator] = replacement
        if not replacements:
            return self._program
        main = _with_replacements(self._program.main, replacements)
        live = Liveness(main, (output.variable for output in self._program.outputs))
        result = self._program.clone()
        result.rewrite(live.sweep(main))
        return result

    def source(self, name: str) -> str:
        """Return the variable that `name` is a copy of, or else `name`."""
        while name in self._writers and _is_copy(self._writers[name]):
            name = self._writers[name].inputs[0]
        return name

    def writer(self, name: str) -> Operator | None:
        """Return the operator that computes a variable."""
        return self._writers.get(self.source(name))

    def made_by(self, name: str, *op_types: str) -> Operator | None:
        """Return the operator that computes a variable, if it is TensorFlow's and of one of these types."""
        operator = self.writer(name)
        if operator is None or operator.type not in op_types or not _is_well_formed(operator):
            return None
        return operator

    def readers(self, name: str) -> list[Operator]:
        """Return the operators that take a variable, also once it has left its branch or loop."""
        outside = [reader for outer in self._leaves_as.get(name, ()) for reader in self.readers(outer)]
        return [*self._readers.get(name, ()), *outside]

    def operand_beside(self, number: float, name: str, *op_types: str) -> str | None:
        """Return x, if a variable is `x op number` or `number op x`, for one of these types of operator."""
        operator = self.made_by(name, *op_types)
        if operator is None:
            return None
        left, right = operator.inputs
        if self.is_scalar(right, number):
            return left
        return right if self.is_scalar(left, number) else None

    def is_scalar(self, name: str, number: float) -> bool:
        """Whether a variable is a constant of rank 0 that holds `number`, rounded to its dtype."""
        value = self.constant(name)
        return value is not None and value.shape == () and bool(value == value.dtype.type(number))

    def constant(self, name: str) -> Array | None:
        return self.fixed_type(name).constant

    def fixed_type(self, name: str) -> Type:
        """Return all that lowering will know of a variable that depends on no input. Of others, nothing."""
        if name not in self._fixed:
            return Type()
        self._fold(name)
        weight = self._program[name].weight
        value = self._folder.values.get(name) if weight is None else self._folder.read(name)
        return value.type if isinstance(value, Value) else Type()

    def _fold(self, name: str) -> None:
        needed = []
        names = [name]
        while names:
            wanted = names.pop()
            operator = self._writers.get(wanted)
            if wanted in self._fixed and operator is not None and operator not in self._folded:
                self._folded.add(operator)
                needed.append(operator)
                names += operator.reads()
        needed.sort(key=lambda operator: self._fixed[next(filter(None, operator.outputs))])
        self._folder.run(Block(tuple(needed)))

    @functools.cached_property
    def _readers(self) -> dict[str, list[Operator]]:
        readers: dict[str, list[Operator]] = {}
        for operator in self._operators:
            for name in filter(None, operator.inputs):
                readers.setdefault(name, []).append(operator)
        return readers

    @functools.cached_property
    def _leaves_as(self) -> dict[str, list[str]]:
        outer_names: dict[str, list[str]] = {}
        for operator in self._operators:
            for block in operator.blocks:
                # From the end, since a loop's results start with its condition.
                for inner, outer in zip(block.results[::-1], operator.outputs[::-1], strict=False):
                    outer_names.setdefault(inner, []).append(outer)
        return outer_names

    @functools.cached_property
    def _fixed(self) -> dict[str, int]:
        """The variables that may depend on no input, each with its place in the order of computation."""
        fixed = {variable.name: -1 for variable in self._program.variables() if variable.weight is not None}

        def visit(block: Block) -> None:
            for operator in block.operators:
                for inner in operator.blocks:
                    visit(inner)
                if all(name in fixed for name in operator.inputs if name):
                    fixed.update(dict.fromkeys(filter(None, operator.outputs), len(fixed)))

        visit(self._program.main)
        return fixed


def attribute(operator: Operator, name: str) -> Any:
    """Return an attribute's value. A file may leave out those that have their defaults."""
    known = definition(operator.type)
    return operator.attributes.get(name, known.defaults.get(name) if known else None)


def _is_copy(operator: Operator) -> bool:
    if operator.type == "Cast" and _is_well_formed(operator):
        return bool(attribute(operator, "SrcT") == attribute(operator, "DstT"))
    return operator.is_core("copy")


def _is_well_formed(operator: Operator) -> bool:
    """An operator that lowering would refuse must stay in the program, so that it is refused."""
    known = definition(operator.type)
    rule = tf.rule_for(operator)
    if operator.dialect != tf.name or known is None or rule is None:
        return False
    try:
        rule.check(operator)
    except Unsupported:
        return False
    return len(operator.inputs) == len(known.ports(known.inputs, operator.attributes))


def _with_replacements(block: Block, replacements: Mapping[Operator, Operator]) -> Block:
    operators = []
    for operator in block.operators:
        if operator in replacements:
            operators.append(replacements[operator])
        elif operator.blocks:
            blocks = tuple(_with_replacements(inner, replacements) for inner in operator.blocks)
            operators.append(replace(operator, blocks=blocks))
        else:
            operators.append(operator)
    return replace(block, operators=tuple(operators))
