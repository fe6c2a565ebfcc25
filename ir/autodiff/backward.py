"""Walk a program backwards, and append the operators that compute gradients."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

from graphferry.errors import GraphferryError
from graphferry.ir import ops
from graphferry.ir.autodiff import flows
from graphferry.ir.autodiff.blocks import Found, Holder, through_branch, through_loop
from graphferry.ir.autodiff.parts import Part, Picked, total, zeros_like
from graphferry.ir.autodiff.registry import RULES, Step, filled_like
from graphferry.ir.autodiff.replay import Replay, origin_of
from graphferry.ir.building import builder, scopes
from graphferry.ir.operator import CORE, CUSTOM, ONNX, Operator, OperatorMeta, Role
from graphferry.ir.passes.inline import inline_calls
from graphferry.ir.program import Program, Reference
from graphferry.ir.types import Kind, is_float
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
            return [zeros_like(v) if g is None else g for v, g in zip(wanted, found, strict=True)]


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
    program = loss.program
    inline_calls(program)
    with scopes.changed(role=Role.BACKWARD, attributes={}, gradients={}), scopes.name_scope("gradients"):
        walk = _Backward(program, program.main.operators, also_for_inference, origins={})
        leaves = walk.leaves(variables)
        walk.run([(loss.name, filled_like(loss, 1))], [v for values in leaves.values() for v in values])
        results = [
            _named(v, [g for value in leaves[v.name] if (g := walk.total(value)) is not None])
            for v in variables
        ]
        program.rewrite(walk.with_snapshots(program.main.operators))
        return results


def _named(variable: Variable, parts: list[Variable]) -> Variable | None:
    if not parts:
        return None
    program, whole = variable.program, total(parts, variable)
    with scopes.changed(path=""):
        result = builder.temporary(program, f"{variable.name}@GRAD", variable.type.without_value())
    meta = OperatorMeta(serves=(variable.name, result.name))
    builder.append(program, Operator(CORE, "copy", (whole.name,), (result.name,), meta=meta))
    return result


class _Backward:
    """Goes back through the main block, or through a replay of another."""

    def __init__(
        self,
        program: Program,
        operators: Sequence[Operator],
        also_for_inference: bool,
        origins: Mapping[str, str],
    ) -> None:
        self._program, self._also_for_inference, self._origins = program, also_for_inference, origins
        self._operators = [flows.as_differentiated(operator) for operator in operators]
        self._last_writer: dict[str, int] = defaultdict(lambda: _ON_ENTRY)
        self._reads: list[dict[str, _Value]] = []
        for position, operator in enumerate(self._operators):
            names = [*operator.reads(), *(operator.for_inference().reads() if also_for_inference else ())]
            # A block's write may not happen, and the earlier value then goes on.
            names += [name for block in operator.blocks for name in block.outer_writes()]
            self._reads.append({name: _Value(name, self._last_writer[name]) for name in names})
            self._last_writer.update(dict.fromkeys(operator.writes(), position))
        self._parts: dict[_Value, list[Part]] = defaultdict(list)
        self._clipped: set[_Value] = set()
        self._snapshots: dict[_Value, Variable] = {}

    def leaves(self, variables: Sequence[Variable]) -> dict[str, list[_Value]]:
        """A weight is the same weight before and after an optimizer's step."""
        leaves = {
            v.name: [_Value(v.name, _ON_ENTRY if v.is_data or v.persistable else self._last_writer[v.name])]
            for v in variables
        }
        for position, operator in enumerate(self._operators):
            for name in operator.outputs:
                if name in leaves and flows.is_update(self._program, operator, name):
                    leaves[name].append(_Value(name, position))
        return leaves

    def run(self, seeds: Sequence[tuple[str, Variable]], leaves: Sequence[_Value]) -> None:
        """Go from the gradients that some variables have at the end, back to those of `leaves`."""
        active = set(leaves)  # the values that depend on the leaves
        paths: dict[int, dict[str, set[str]]] = {}  # for each active output, the active variables behind it
        for position, operator in enumerate(self._operators):
            if reads := {name for name, value in self._reads[position].items() if value in active}:
                sources = flows.sources(self._program, operator)
                paths[position] = {
                    name: behind
                    for name, own in sources.items()
                    if (behind := reads & own if operator.blocks else reads)
                }
                active.update(_Value(name, position) for name in paths[position])
        for name, seed in seeds:
            self._parts[_Value(name, self._last_writer[name])].append(seed)
        for position in reversed(paths):
            operator = self._operators[position]
            meta = scopes.current().meta | operator.placement
            meta["forward"] = origin_of(operator, self._origins)
            try:
                with scopes.changed(meta=meta):
                    found = self._differentiate(position, paths[position])
            except GraphferryError as error:
                label = replace(operator, outputs=meta["forward"][1:]).label
                raise GraphferryError(f"cannot differentiate {operator.type} ({label}): {error}") from None
            for name, part in found:
                self._parts[self._reads[position][name]].append(part)

    def parts(self, value: _Value) -> list[Part]:
        """Return the parts of a gradient, once all have come. An optimizer clips those of weights."""
        parts, variable = self._parts[value], self._program[value.name]
        if parts and "clip" in variable.meta and not variable.persistable and value not in self._clipped:
            self._clipped.add(value)
            parts[:] = [ops.clip(self._sum(value), *clip_bounds(variable))]
        return parts

    def total(self, value: _Value) -> Variable | None:
        if not (parts := self.parts(value)):
            return None
        whole = self._sum(value)
        parts[:] = [whole]
        return whole

    def _sum(self, value: _Value) -> Variable:
        parts, variable = self._parts[value], self._program[value.name]
        if variable.kind is Kind.TENSOR_ARRAY or any(isinstance(part, Picked) for part in parts):
            return _typed_as(variable, total(parts, self._as_it_was(value)))
        return _typed_as(variable, total(parts, variable))

    def _differentiate(self, position: int, paths: Mapping[str, set[str]]) -> Found:
        operator = self._operators[position]
        outputs = [name for name in paths if self._parts.get(_Value(name, position))]
        behind = set().union(*(paths[name] for name in outputs))
        targets = [name for name in self._reads[position] if name in behind]
        if not targets:
            return []
        is_plain = flows.is_plain(self._program, operator)
        if is_plain and operator.is_core("copy"):
            pairs = zip(operator.inputs, operator.outputs, strict=True)
            return [(x, part) for x, y in pairs if x in targets for part in self.parts(_Value(y, position))]
        arriving = {name: g for name in outputs if (g := self.total(_Value(name, position))) is not None}
        if operator.is_core("if") or flows.is_loop(operator):
            through = through_branch if operator.is_core("if") else through_loop
            return through(self._holder(position, arriving, targets))
        if is_plain and (operator.dialect, operator.type) == (ONNX, "Gather"):
            x, indices = operator.inputs
            axis, picks = operator.attributes.get("axis", 0), self._as_it_was(self._reads[position][indices])
            return [(x, Picked(axis, picks, arriving[operator.outputs[0]], scopes.current().meta))]

        found: Found = []
        inference = operator.for_inference()
        shared: dict[str, Any] = {}
        for name in targets:
            parts = self._apply_rule(operator, position, arriving, name, shared)
            if self._also_for_inference and inference is not operator:
                in_inference = self._apply_rule(inference, position, arriving, name, {})
                parts = [self._by_mode(self._reads[position][name], parts, in_inference)]
            found += [(name, part) for part in parts]
        return found

    def _apply_rule(
        self,
        operator: Operator,
        position: int,
        arriving: Mapping[str, Variable],
        name: str,
        shared: dict[str, Any],
    ) -> list[Variable]:
        is_ours = operator.dialect in (ONNX, CUSTOM)
        rule_name = operator.meta.get("gradient") or (
            "Identity" if operator.is_core("copy") else operator.type if is_ours else ""
        )
        if not rule_name and operator.dialect != CORE:
            raise GraphferryError(
                f"there is no gradient for {operator.full_type}. Load the model with "
                "graphferry.load(path, trainable=True), or give `minimize` only your own parameters"
            )
        if rule_name not in RULES:
            raise GraphferryError(
                f"there is no gradient for {rule_name or operator.full_type}. "
                "Set stop_gradient on its output, or choose a rule with ir.gradient_override"
            )
        inputs = [
            self._as_it_was(self._reads[position][given]) if given else None for given in operator.inputs
        ]
        if all(operator.outputs):
            outputs = [self._as_it_was(_Value(output, position)) for output in operator.outputs]
        else:  # A rule may need one that the program left out.
            outputs = builder.apply(operator.type, inputs, operator.attributes, count=len(operator.outputs))
        incoming = [arriving.get(output) for output in operator.outputs]
        parts = []
        for wrt in (i for i, given in enumerate(operator.inputs) if given == name):
            step = Step(operator.type, inputs, outputs, incoming, operator.attributes, wrt, shared)
            parts.append(_typed_as(self._program[name], RULES[rule_name](step)))
        return parts

    def _by_mode(self, target: _Value, in_training: list[Variable], in_inference: list[Variable]) -> Variable:
        """A gradient that is an output must follow dropout and batch norm into inference mode."""
        trained, inferred = (total(parts, self._as_it_was(target)) for parts in (in_training, in_inference))
        meta = OperatorMeta(inference=builder.copy_of(inferred))
        return builder.emit(
            self._program, CORE, "copy", [trained], [trained.type.without_value()], meta=meta
        )[0]

    def _holder(self, position: int, arriving: Mapping[str, Variable], targets: Sequence[str]) -> Holder:
        return Holder(
            self._operators[position],
            before={name: self._as_it_was(value) for name, value in self._reads[position].items()},
            after=lambda name: self._as_it_was(_Value(name, position)),
            arriving=arriving,
            targets=targets,
            origins=self._origins,
            go_back=self._through_replay,
        )

    def _through_replay(
        self, replay: Replay, seeds: Sequence[tuple[str, Variable]], wanted: Sequence[str]
    ) -> dict[str, list[Part]]:
        walk = _Backward(self._program, replay.operators, self._also_for_inference, replay.origins)
        leaves = {name: _Value(replay[name].name, _ON_ENTRY) for name in wanted}
        # What a loop hands from step to step may be stopped at the body's parameter.
        stopped = {name for name in wanted if name in replay.parameters and replay[name].stop_gradient}
        open_leaves = [value for name, value in leaves.items() if name not in stopped]
        walk.run([(replay[name].name, seed) for name, seed in seeds], open_leaves)
        parts = {name: [] if name in stopped else walk.parts(value) for name, value in leaves.items()}
        block = scopes.current().blocks[-1]
        block.operators[replay.start :] = walk.with_snapshots(block.operators[replay.start :])
        return parts

    def _as_it_was(self, value: _Value) -> Variable:
        """Return a variable that still holds this value when the gradients are computed."""
        variable = self._program[value.name]
        if value.writer == self._last_writer[value.name]:
            return variable
        if value not in self._snapshots:
            self._snapshots[value] = builder.temporary(self._program, "earlier", variable.type)
        return self._snapshots[value]

    def with_snapshots(self, operators: Sequence[Operator]) -> list[Operator]:
        """Return the operators, which begin with those of this walk, with copies of what is overwritten."""
        after: dict[int, list[Operator]] = defaultdict(list)
        for value, snapshot in self._snapshots.items():
            after[value.writer].append(
                Operator(CORE, "copy", (value.name,), (snapshot.name,), role=Role.BACKWARD)
            )
        return [*after[_ON_ENTRY], *(op for i, own in enumerate(operators) for op in (own, *after[i]))]


def _typed_as(x: Variable, g: Variable) -> Variable:
    """Inference loses some of a gradient's sizes."""
    if g.shape != x.shape and g.type.constant is None and (x.shape is not None or g.kind is not Kind.DENSE):
        g.type = replace(g.type, shape=x.shape)
    return g


def clip_bounds(variable: Variable) -> tuple[float, float]:
    clip: Any = variable.meta["clip"]
    bounds: Any = (-clip, clip) if isinstance(clip, Real) else clip
    is_pair = (
        isinstance(bounds, list | tuple) and len(bounds) == 2 and all(isinstance(n, Real) for n in bounds)
    )
    if not is_pair or not float(bounds[0]) <= float(bounds[1]):
        raise GraphferryError(
            f'meta["clip"] of {variable.name!r} is a positive number, or a pair (low, high), not {clip!r:.80}'
        )
    return bounds[0], bounds[1]
