"""Lower a model with its weights left open, as inputs."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Iterator, Mapping, Sequence

import onnx_ir

from graphferry.errors import GraphferryError
from graphferry.exporter.formats.table import find_dialect
from graphferry.exporter.lowering.driver import Blocked, Driver, after_passes
from graphferry.exporter.lowering.problems import UnsupportedOperators
from graphferry.exporter.lowering.signature import Signature
from graphferry.exporter.rewrites.editor import run_passes
from graphferry.exporter.rewrites.recurrent import RECURRENT_PASSES
from graphferry.exporter.rewrites.recurrent.learnt import mark_as_learnt
from graphferry.exporter.stages import remove_unused
from graphferry.exporter.trainable.emitting import TrainingEmitter
from graphferry.exporter.trainable.loop_arrays import carry_last_elements
from graphferry.exporter.trainable.raising import raised
from graphferry.exporter.trainable.roles import Candidate, Role, Roles
from graphferry.ir.onnx.emit.graph import GraphWriter
from graphferry.ir.onnx.emit.value import Value
from graphferry.ir.onnx.inference import SMALL
from graphferry.ir.operator import Operator
from graphferry.ir.passes.likely_outputs import ask_for_outputs, likely_outputs
from graphferry.ir.passes.loose_ends import loose_ends
from graphferry.ir.passes.prune import prune
from graphferry.ir.program import Program
from graphferry.ir.types import Type, is_float

# The names of TensorFlow's large constants, and of the tensors that a Paddle model made in Python.
_TENSORFLOW_CONSTANT = re.compile(r".*/value(_\d+)?")
_PADDLE_CONSTANT = re.compile(r"(.*/)?(eager_tmp|generated_tensor)_\d+")
_MOST_GUESSES = 32


def as_trainable(source: Program) -> Program:
    """Return the inference graph of `source` in our own operators, with its float weights as parameters."""
    try:
        return _trainable(source, None if source.outputs else _guessed_outputs(source))
    except UnsupportedOperators as error:
        way_out = "To train a part of the model, save `load(path).prune(outputs, inputs)` and load that"
        raise GraphferryError(f"{error}\n\n  {way_out}") from None


def _guessed_outputs(source: Program) -> list[str]:
    """A program that was saved in training names none. Keep each of its results that can be exported."""
    guesses = [] if source.meta.get("signatures") else [*likely_outputs(source), *loose_ends(source)]
    outputs = [name for name in list(dict.fromkeys(guesses))[:_MOST_GUESSES] if _can_prune(source, name)]
    if outputs:
        program = _pruned(source, outputs)
        values = _Lowering(program, {}).values
        outputs = [name for name, variable in program.outputs if isinstance(values.get(variable), Value)]
    if not outputs:
        raise GraphferryError(ask_for_outputs(source))
    return outputs


def _can_prune(source: Program, output: str) -> bool:
    try:
        source.prune([output])
    except GraphferryError:
        return False
    return True


def _pruned(source: Program, outputs: Sequence[str] | None) -> Program:
    return after_passes(prune(source, outputs, None, {}, keep_marked=True), find_dialect)


def _trainable(source: Program, outputs: Sequence[str] | None) -> Program:
    program = _pruned(source, outputs)
    candidates = _candidates(program)
    while True:  # Literals become constants again, which rules and inference may need them to be.
        lowering = _Lowering(program, candidates)
        roles = lowering.roles()
        literals = {candidate for candidate, role in roles.items() if role is Role.LITERAL}
        literals = literals or set(lowering.refused_operands())
        if not literals:
            break
        candidates = {name: each for name, each in candidates.items() if each not in literals}

    model = lowering.model()
    for handle in lowering.open.values():
        mark_as_learnt(handle)
    run_passes(model, [*RECURRENT_PASSES, carry_last_elements])
    remove_unused(model)
    result = raised(
        model.graph,
        program,
        values={name: x.handle for name, x in lowering.values.items() if isinstance(x, Value)},
        weights={handle: each.weight for each, handle in lowering.open.items()},
        trained={lowering.open[each] for each, role in roles.items() if role is Role.PARAMETER},
    )
    if not source.outputs:
        result.inputs, result.outputs = source.inputs, ()
    return result


def _candidates(program: Program) -> dict[str, Candidate]:
    """Return the stored floats that may be weights, by their variables' names. Tied ones are one object."""
    operators = program.operators()
    built = {name for operator in operators if "location" in operator.meta for name in operator.inputs}
    is_onnx = any("onnx_ir_version" in operator.meta.get("saved_by", ()) for operator in operators)
    is_tensorflow = "default_port" in program.meta
    candidates, constants = {}, {}
    for variable in program.variables():
        name, weight = variable.name, variable.weight
        if weight is None or not is_float(weight.dtype):
            continue
        if name in built and "included_as" not in variable.meta:  # Its builder has said what it is.
            candidates[name] = Candidate(
                name, weight, role=Role.FIXED if variable.stop_gradient else Role.PARAMETER
            )
        elif is_onnx or (_TENSORFLOW_CONSTANT if is_tensorflow else _PADDLE_CONSTANT).fullmatch(name):
            constants[name] = Candidate(name, weight)
        else:  # TensorFlow 2 flags none of its variables as trainable.
            candidates[name] = Candidate(
                name, weight, is_variable=is_tensorflow or not variable.stop_gradient
            )
    by_identity: dict[int, Candidate] = {}  # Each call of a function has a copy of its constants.
    for operator in operators:
        if operator.is_core("constant") and "location" not in operator.meta:
            (name,), array = operator.outputs, operator.attributes["value"]
            if is_float(array.dtype):
                constants[name] = by_identity.setdefault(id(array), Candidate(name, array))
    # Beside variables, constants are literals. In a frozen graph they are all that there is.
    if not any(each.is_variable for each in candidates.values()):
        candidates |= constants
    return {name: each for name, each in candidates.items() if each.may_be_a_weight}


class _Lowering(Driver):
    """One attempt, in which the candidates are inputs whose values no rule can see."""

    def __init__(self, program: Program, candidates: Mapping[str, Candidate]) -> None:
        self._signature = Signature(program)
        op = TrainingEmitter(GraphWriter([*self._signature.public_names(), *candidates]))
        super().__init__(program, find_dialect, op)
        self._inputs, self.values = self._signature.declare_inputs(op)
        self._candidates = candidates
        self.open = {each: onnx_ir.Value(name=each.name) for each in dict.fromkeys(candidates.values())}
        for name, each in candidates.items():
            self.values[name] = Value(op, self.open[each], Type(each.weight.dtype, each.weight.shape))
        self.run_main()
        self._results = []
        with contextlib.suppress(Blocked):  # `problems` has the cause.
            self._results = [self.result(output.variable) for output in program.outputs]
        self._roles = Roles(op.graph.nodes, self._inputs)

    def _lower(self, operator: Operator) -> None:
        if not (operator.is_core("constant") and operator.outputs[0] in self._candidates):
            super()._lower(operator)

    def roles(self) -> dict[Candidate, Role]:
        """After a refusal, the weights of later operators have not been read yet."""
        is_whole = not self.problems.listed()
        read = {each: handle for each, handle in self.open.items() if is_whole or handle.uses()}
        return {each: self._roles.of(each, handle) for each, handle in read.items()}

    def refused_operands(self) -> Iterator[Candidate]:
        """Yield the candidates that a rule may have refused for not being constant: the smallest of each."""
        owners = {handle: each for each, handle in self.open.items() if math.prod(each.weight.shape) <= SMALL}
        for operator in (operator for problem in self.problems.listed() for operator in problem.operators):
            operands = [x.handle for name in operator.inputs if isinstance(x := self.values.get(name), Value)]
            sources = [owners[x] for x in self._roles.sources(operands) if x in owners]
            yield from sorted(sources, key=lambda each: math.prod(each.weight.shape))[:1]

    def model(self) -> onnx_ir.Model:
        if problems := self.problems.listed():
            raise UnsupportedOperators(problems, self._program, lowered=self.values.keys())
        outputs = self._signature.name_outputs(self._results)
        return self._op.graph.model([*self._inputs, *self.open.values()], outputs)
