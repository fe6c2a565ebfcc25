"""Walk a program backwards, and append the operators that compute gradients."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from graphferry.errors import GraphferryError
from graphferry.ir.autodiff.registry import RULES, Step, filled_like
from graphferry.ir.building import builder, scopes
from graphferry.ir.operator import CORE, CUSTOM, ONNX, Operator, OperatorMeta, Role
from graphferry.ir.passes.inline import inline_calls
from graphferry.ir.program import Program, Reference
from graphferry.ir.types import is_float
from graphferry.ir.variable import Variable

_ON_ENTRY = -1


class _Value(NamedTuple):
    """What a variable holds after one write."""

    name: str
    writer: int  # the position of the operator


def gradients(loss: Variable, variables: Sequence[Reference] | Reference) -> list[Variable]:
    """Return each variable's gradient of `loss`, which has one element; zeros where it has no effect."""
    program = builder.program_of([loss])
    wanted = [program[v] for v in ([variables] if isinstance(variables, Variable | str) else variables)]
    with program, program.tentatively():
        found = backward(loss, wanted, also_for_inference=True)
        with scopes.role_scope(Role.BACKWARD):
            return [filled_like(v, 0) if g is None else g for v, g in zip(wanted, found, strict=True)]


def backward(
    loss: Variable, variables: Sequence[Variable], *, also_for_inference: bool
) -> list[Variable | None]:
    """Return each variable's gradient, or None where `loss` does not depend on it."""
    if scopes.current().blocks:
        raise GraphferryError("gradients cannot be taken inside a branch, loop or function")
    if (
        any(isinstance(size, int) and size != 1 for size in loss.shape or ())
        or loss.type.element_count is None
    ):
        raise GraphferryError(
            f"a loss has one element, but {loss.name!r} is {loss.type}: take its mean or sum"
        )
    for variable in (loss, *variables):
        if not is_float(variable.dtype):
            raise GraphferryError(f"{variable.name!r} is {variable.type}, and only floats have gradients")
    inline_calls(loss.program)
    with scopes.changed(role=Role.BACKWARD, attributes={}, gradients={}), scopes.name_scope("gradients"):
        return _Backward(loss.program, also_for_inference).run(loss, variables)


class _Backward:
    def __init__(self, program: Program, also_for_inference: bool) -> None:
        self._program, self._also_for_inference = program, also_for_inference
        self._operators = program.main.operators
        self._last_writer: dict[str, int] = defaultdict(lambda: _ON_ENTRY)
        self._reads: list[dict[str, _Value]] = []
        for position, operator in enumerate(self._operators):
            names = [*operator.reads(), *(operator.for_inference().reads() if also_for_inference else ())]
            self._reads.append({name: _Value(name, self._last_writer[name]) for name in names})
            self._last_writer.update(dict.fromkeys(operator.writes(), position))
        self._active: set[_Value] = set()  # the values that depend on the variables
        self._parts: dict[_Value, list[Variable]] = defaultdict(list)
        self._snapshots: dict[_Value, Variable] = {}

    def run(self, loss: Variable, variables: Sequence[Variable]) -> list[Variable | None]:
        leaves = self._leaves(variables)
        self._active = {value for values in leaves.values() for value in values}
        for position, operator in enumerate(self._operators):
            if any(value in self._active for value in self._reads[position].values()):
                self._active.update(_Value(name, position) for name in self._passed_through(operator))
        self._parts[_Value(loss.name, self._last_writer[loss.name])].append(filled_like(loss, 1))
        for position in reversed(range(len(self._operators))):
            self._differentiate(position)
        results = [
            self._named(v, [g for value in leaves[v.name] if (g := self._total(value)) is not None])
            for v in variables
        ]
        self._insert_snapshots()
        return results

    def _leaves(self, variables: Sequence[Variable]) -> dict[str, list[_Value]]:
        """A weight is the same weight before and after an optimizer's step."""
        leaves = {
            v.name: [_Value(v.name, _ON_ENTRY if v.is_data or v.persistable else self._last_writer[v.name])]
            for v in variables
        }
        for position, operator in enumerate(self._operators):
            for name in operator.outputs:
                if name in leaves and self._is_update(operator, name):
                    leaves[name].append(_Value(name, position))
        return leaves

    def _is_update(self, operator: Operator, name: str) -> bool:
        return operator.role.is_training and self._program[name].persistable

    def _passed_through(self, operator: Operator) -> Iterator[str]:
        """Yield the variables that it writes and through which gradients flow back to it."""
        for name in operator.writes():
            variable = self._program[name]
            may_be_float = variable.type.dtype is None or is_float(variable.dtype)
            if may_be_float and not variable.stop_gradient and not self._is_update(operator, name):
                yield name

    def _total(self, value: _Value) -> Variable | None:
        parts = self._parts.get(value)
        if not parts:
            return None
        parts[:] = [sum(parts[1:], parts[0])]
        return parts[0]

    def _differentiate(self, position: int) -> None:
        operator = self._operators[position]
        targets = [value for value in self._reads[position].values() if value in self._active]
        arriving = (
            {name: self._total(_Value(name, position)) for name in self._passed_through(operator)}
            if targets
            else {}
        )
        if all(g is None for g in arriving.values()):
            return
        inference = operator.for_inference()
        for target in targets:
            try:
                parts = self._apply_rule(operator, position, arriving, target.name)
                if self._also_for_inference and inference is not operator:
                    parts = [
                        self._by_mode(
                            target, parts, self._apply_rule(inference, position, arriving, target.name)
                        )
                    ]
            except GraphferryError as error:
                raise GraphferryError(
                    f"cannot differentiate {operator.type} ({operator.label}): {error}"
                ) from None
            self._parts[target] += parts

    def _apply_rule(
        self, operator: Operator, position: int, arriving: dict[str, Variable | None], name: str
    ) -> list[Variable]:
        if operator.blocks:
            raise GraphferryError(
                "branches and loops have no gradients. Use ir.ops.where, or unroll the loop"
            )
        is_ours = operator.dialect in (ONNX, CUSTOM)
        rule_name = operator.meta.get("gradient") or (
            "Identity" if operator.is_core("copy") else operator.type if is_ours else ""
        )
        if rule_name not in RULES:
            raise GraphferryError(
                f"there is no gradient for {rule_name or operator.full_type}. "
                "Set stop_gradient on its output, or choose a rule with ir.gradient_override"
            )
        inputs = [
            self._as_it_was(self._reads[position][given]) if given else None for given in operator.inputs
        ]
        outputs = [self._as_it_was(_Value(output, position)) for output in operator.outputs]
        incoming = [arriving.get(output) for output in operator.outputs]
        parts = []
        for wrt in (i for i, given in enumerate(operator.inputs) if given == name):
            part = RULES[rule_name](Step(operator.type, inputs, outputs, incoming, operator.attributes, wrt))
            if part.shape != self._program[name].shape and part.type.constant is None:
                part.type = replace(part.type, shape=self._program[name].shape)  # inference loses some sizes
            parts.append(part)
        return parts

    def _by_mode(self, target: _Value, in_training: list[Variable], in_inference: list[Variable]) -> Variable:
        """A gradient that is an output must follow dropout and batch norm into inference mode."""
        trained, inferred = (
            sum(parts[1:], parts[0]) if parts else filled_like(self._as_it_was(target), 0)
            for parts in (in_training, in_inference)
        )
        meta = OperatorMeta(inference=builder.copy_of(inferred))
        return builder.emit(
            self._program, CORE, "copy", [trained], [trained.type.without_value()], meta=meta
        )[0]

    def _named(self, variable: Variable, parts: list[Variable]) -> Variable | None:
        if not parts:
            return None
        total = sum(parts[1:], parts[0])
        with scopes.changed(path=""):
            result = builder.temporary(self._program, f"{variable.name}@GRAD", variable.type.without_value())
        meta = OperatorMeta(serves=(variable.name, result.name))
        builder.append(self._program, Operator(CORE, "copy", (total.name,), (result.name,), meta=meta))
        return result

    def _as_it_was(self, value: _Value) -> Variable:
        """Return a variable that still holds this value when the gradients are computed."""
        variable = self._program[value.name]
        if value.writer == self._last_writer[value.name]:
            return variable
        if value not in self._snapshots:
            self._snapshots[value] = builder.temporary(self._program, "earlier", variable.type)
        return self._snapshots[value]

    def _insert_snapshots(self) -> None:
        after: dict[int, list[Operator]] = defaultdict(list)
        for value, snapshot in self._snapshots.items():
            after[value.writer].append(
                Operator(CORE, "copy", (value.name,), (snapshot.name,), role=Role.BACKWARD)
            )
        if after:
            operators = enumerate(self._program.main.operators)
            self._program.rewrite(
                [*after[_ON_ENTRY], *(op for i, own in operators for op in (own, *after[i]))]
            )
