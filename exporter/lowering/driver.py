"""Walk a single-assignment program, and apply each operator's rule."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import onnx_ir

from graphferry.errors import GraphferryError
from graphferry.exporter.lowering.complex import Complex
from graphferry.exporter.lowering.problems import Problems, UnsupportedOperators
from graphferry.exporter.lowering.rules import Dialect, Rule
from graphferry.exporter.lowering.signature import Signature
from graphferry.ir import weights
from graphferry.ir.onnx.emit import control_flow
from graphferry.ir.onnx.emit.emitter import Emitter
from graphferry.ir.onnx.emit.errors import Unsupported
from graphferry.ir.onnx.emit.graph import GraphWriter
from graphferry.ir.onnx.emit.value import Value
from graphferry.ir.operator import CORE, CUSTOM, ONNX, Block, Operator
from graphferry.ir.program import Program

FindDialect = Callable[[str], Dialect | None]  # by its name

TYPES_KEY = "graphferry.types"  # in a lowered model's `meta`: the type of each of the program's variables


class Blocked(Exception):
    """An input comes from an operator that has been refused."""


@dataclass(frozen=True)
class _NotProduced:
    """Stands for an output that a rule does not compute, which is a problem only if it is read."""

    operator: Operator
    position: int


def lower(
    signature: Signature,
    find_dialect: FindDialect,
    *,
    portable: bool,
    writer: GraphWriter | None = None,
    libraries: Sequence[Path] = (),
) -> onnx_ir.Model:
    """Return the ONNX model, or raise one error that lists every operator that stands in the way."""
    program = after_passes(signature.program, find_dialect)
    op = Emitter(writer or GraphWriter(signature.public_names()), portable=portable, libraries=libraries)
    driver = (signature.driver or Driver)(program, find_dialect, op)
    inputs, driver.values = signature.declare_inputs(op)
    driver.run_main()
    results = []
    for output in program.outputs:
        try:
            results.append(driver.result(output.variable))
        except Blocked:
            continue
    if problems := driver.problems.listed():
        raise UnsupportedOperators(problems, program, lowered=driver.values.keys())
    model = op.graph.model(inputs, signature.name_outputs(results))
    model.metadata_props.update(program.meta.get("metadata", {}))
    model.meta[TYPES_KEY] = {name: x.type for name, x in driver.values.items() if isinstance(x, Value)}
    return model


def after_passes(program: Program, find_dialect: FindDialect) -> Program:
    held = {operator.dialect for operator in program.main.walk()}
    for name in sorted(held - {CORE, ONNX, CUSTOM}):
        dialect = find_dialect(name)
        for run_pass in dialect.passes if dialect else ():
            program = run_pass(program)
    return program


class Driver:
    """Lowers operators one by one. `values` holds their results, and `problems` the refusals."""

    def __init__(self, program: Program, find_dialect: FindDialect, op: Emitter) -> None:
        self.values: dict[str, Any] = {}
        self.problems = Problems()
        self._program = program
        self._find_dialect = find_dialect
        self._op = op
        self._of_varying_rank: set[str] = set()  # the variables whose recorded rank cannot be trusted
        self._of_rank_by_data: dict[str, str] = {}  # those whose rank the data decides, and how

    def run_main(self) -> None:
        self.run(self._program.main)

    def result(self, name: str) -> Any:
        """Return the value of one of the program's outputs."""
        return self.read(name)

    def read(self, name: str) -> Any:
        if name not in self.values:
            weight = self._program[name].weight
            if weight is None:
                raise Blocked
            self.values[name] = self._stored(name, weight)
        value = self.values[name]
        if isinstance(value, _NotProduced):
            slots = value.operator.meta.get("output_slots")
            which = slots[value.position] if slots else value.position
            self.problems.add(
                value.operator, Unsupported(f"has its output {which} read, which its rule does not compute")
            )
            raise Blocked
        return value

    def _stored(self, name: str, weight: weights.Weight) -> Value | Complex:
        if weight.dtype.kind != "c":
            return self._op.weight(name, weight)
        array = weights.read(weight)
        return Complex(
            self._op.weight(f"{name}.real", array.real.copy()),
            self._op.weight(f"{name}.imag", array.imag.copy()),
        )

    def run(self, block: Block, arguments: Sequence[Any] = ()) -> list[Any]:
        self.values.update(zip(block.parameters, arguments, strict=True))
        for operator in block.operators:
            try:
                self._lower(operator)
            except Blocked:
                self._check_without_running(operator)
            except GraphferryError as error:
                self.problems.add(operator, error)
        return [self.read(name) for name in block.results]

    def _check_without_running(self, operator: Operator) -> None:
        for inner in (inner for block in operator.blocks for inner in block.walk()):
            try:
                self._checked_rule(inner)
            except Unsupported as error:
                self.problems.add(inner, error)

    def _checked_rule(self, operator: Operator) -> Rule | None:
        if refusal := operator.meta.get("refusal"):
            raise Unsupported(f"cannot run in inference: {refusal}")
        if operator.dialect in (CORE, ONNX, CUSTOM):
            return None
        dialect = self._find_dialect(operator.dialect) or Dialect(operator.dialect)
        rule = dialect.rule_for(operator)
        if rule is None:
            raise dialect.refusal(operator.type)
        rule.check(operator)
        return rule

    def _lower(self, operator: Operator) -> None:
        rule = self._checked_rule(operator)
        inputs = [self.read(name) if name else None for name in operator.inputs]
        if operator.dialect != CORE:
            for name, value in zip(operator.inputs, inputs, strict=True):
                if name and value is None:
                    raise Unsupported(f"reads {name!r} before anything writes it")
        self._op.source = operator.meta.get("saved_by", self._program.meta)
        with self._op.graph.on_behalf_of(operator):
            results = rule.apply(self._op, operator, inputs) if rule else self._lower_own(operator, inputs)
        for position, name in enumerate(operator.outputs):
            result = results[position] if position < len(results) else None
            if result is None and rule:
                self.values[name] = _NotProduced(operator, position)
            elif name:
                rank_varies = self._rank_varies(operator, position)
                self.values[name] = result if rank_varies else self._with_recorded_rank(result, name)
                if not isinstance(result, Value) or result.type.shape is not None:
                    continue
                if rank_varies:
                    self._of_varying_rank.add(name)
                elif how := self._how_data_decides_rank(operator, rule):
                    self._hold_to_recorded_rank(operator, name, result, how)

    def _how_data_decides_rank(self, operator: Operator, rule: Rule | None) -> str | None:
        if rule is not None and operator.type in rule.dialect.rank_by_data:
            return rule.dialect.rank_by_data[operator.type]
        sources = [*operator.inputs, *(name for block in operator.blocks for name in block.results)]
        return next(filter(None, map(self._of_rank_by_data.get, sources)), None)

    def _hold_to_recorded_rank(self, operator: Operator, name: str, value: Value, how: str) -> None:
        """Later rules rely on a recorded rank, so a run in which it is false must fail."""
        recorded, op = self._program[name].shape, self._op
        if recorded is None:
            self._of_rank_by_data[name] = how
            return
        message = f"this model takes rank {len(recorded)}, but {how}"
        with op.graph.on_behalf_of(operator):
            shape = op.Shape(value)
            is_false = op.cast(~op.Equal(op.Size(shape), len(recorded)), "int64")
            checked = op.Reshape(
                value, control_flow.fail_unless_zero(op, is_false, shape, message), allowzero=1
            )
        self.values[name] = self._with_recorded_rank(checked, name)

    def _rank_varies(self, operator: Operator, position: int) -> bool:
        """Whether a result's rank may depend on the path that is taken. One number passes for any rank."""
        if operator.is_core("if"):
            sources = [block.results[position] for block in operator.blocks]
        elif operator.is_core("while"):
            sources = [operator.inputs[position + 1], operator.blocks[0].results[position + 1]]
        else:
            return not self._of_varying_rank.isdisjoint(operator.inputs)
        types = [value.type for name in sources if isinstance(value := self.values.get(name), Value)]
        ranks = {len(t.shape) for t in types if t.shape is not None}
        differ = len(ranks) > 1 and any(t.element_count != 1 for t in types)
        return differ or not self._of_varying_rank.isdisjoint(sources)

    def _lower_own(self, operator: Operator, inputs: Sequence[Any]) -> Sequence[Any]:
        op = self._op
        if operator.dialect == ONNX:
            if operator.type == "Identity":
                return inputs
            return op.several(operator.type, len(operator.outputs), *inputs, **operator.attributes)
        if operator.dialect == CUSTOM:
            return op.custom(
                operator.type,
                *inputs,
                standard=operator.meta.get("kernel") == "standard",
                **operator.attributes,
            )
        blocks = [functools.partial(self.run, block) for block in operator.blocks]
        match operator.type:
            case "copy":
                return inputs
            case "constant":
                return [self._stored("constant", operator.attributes["value"])]
            case "undefined":
                return [None]
            case "if" if inputs[0] is not None:
                return control_flow.branch(op, inputs[0], *blocks)
            case "while" if inputs[0] is not None:
                return control_flow.loop(op, inputs[0], inputs[1:], *blocks)
            case "for" if all(x is not None for x in inputs):
                limit, condition, *state = inputs
                return control_flow.counted_loop(
                    op, op.scalar(limit), condition, state, lambda step, now: blocks[0]([step, *now])
                )
            case "map" if inputs[0] is not None:
                joined = {i: self._program[operator.outputs[i]].type for i in operator.attributes["joined"]}
                return control_flow.map_steps(op, inputs[0], blocks[0], joined)
        raise Unsupported("reads a variable before anything writes it")

    def _with_recorded_rank(self, value: Any, name: str) -> Any:
        """Where inference has lost the rank, take the source's. Recorded sizes can be false, so not those."""
        recorded = self._program[name].shape
        if isinstance(value, Value) and value.type.shape is None and recorded is not None:
            return replace(value, type=replace(value.type, shape=(None,) * len(recorded)))
        return value
