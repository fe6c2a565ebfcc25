"""The source program as the page draws it: nodes in nested scopes, each with its fate."""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from graphferry.inspection.families import family_of
from graphferry.inspection.fates import with_names
from graphferry.inspection.findings import Findings
from graphferry.ir.operator import Block, Operator
from graphferry.ir.passes.prune import output_variable
from graphferry.ir.types import Array, Type

_ROOT = 0
_DEEPEST_NAME = 32  # scopes in one name; the rest of it is one scope
_LONGEST_VALUE = 200
_BLOCK_NAMES = {"core.if": ("then", "else"), "core.while": ("body",), "core.call": ("function",)}
_BYPASSED = {
    "state": "pruned",
    "remark": "Pruning removes it, and passes its operand or its block's results on.",
}


class _Stored(NamedTuple):
    """A weight or a constant."""

    name: str
    value: str | None = None  # if it is short


class _Held(NamedTuple):
    """What a variable holds at one point of the program."""

    writer: int | None  # a node
    type: Type
    stored: _Stored | None = None


Variables = ChainMap[str, _Held]


class Drawing:
    """`nodes` and `scopes` are JSON, and refer to each other by position."""

    def __init__(self, findings: Findings) -> None:
        self.nodes: list[dict[str, Any]] = []
        self.scopes: list[dict[str, Any]] = [{"name": "", "parent": None}]
        self._findings = findings
        self._program = program = findings.source
        self._fates = _fates(findings)
        self._usual_fate = {"state": "pruned" if findings.pruned else "kept"}
        self._bypassed = findings.fates.bypassed if findings.fates else set()
        self._lowered = findings.fates.types if findings.fates else {}
        forward = (op for op in program.operators() if not op.role.is_training)
        self._read_forward = {name for operator in forward for name in operator.inputs}
        self._read_forward |= {output.variable for output in program.outputs}
        self._named_scopes: dict[tuple[int, str], int] = {}
        self._inputs = {program.canonical_name(name): t for name, t in findings.inputs.items()}

        variables = Variables()
        for variable in program.variables():
            if variable.is_data:
                self._add_input(variable.name, variables)
        self._add_block(program.main, _ROOT, (), variables)
        for name, value_type in findings.outputs.items():
            reads = self._reads([output_variable(program, name)], variables)
            self._add_end("output", name, value_type, reads, "kept")

    def counts(self) -> Counter[str]:
        """Count the operators in each state as pruning does, though each call draws its function again."""
        return Counter(self._fates.get(op, self._usual_fate)["state"] for op in self._findings.operators)

    def _add_input(self, name: str, variables: Variables) -> None:
        reads = self._reads([name], variables) if name in variables else []
        state = "kept" if name in self._inputs else "pruned"
        value_type = self._inputs.get(name, self._program[name].type)
        variables[name] = _Held(self._add_end("input", name, value_type, reads, state), value_type)

    def _add_end(self, kind: str, name: str, value_type: Type, reads: list[Any], state: str) -> int:
        writes = [(name, str(value_type))]
        return self._add(end=kind, type=kind, name=name, scope=_ROOT, state=state, reads=reads, writes=writes)

    def _add(self, **node: Any) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1

    def _add_block(self, block: Block, scope: int, prefix: Sequence[str], variables: Variables) -> None:
        """`prefix` is the part of its operators' scopes that `scope` already stands for."""
        for operator in block.operators:
            if operator.is_core("copy"):  # an edge says as much
                pairs = zip(operator.outputs, operator.inputs, strict=False)
                written = {new: self._held(old, variables) for new, old in pairs if new and old}
            else:
                written = self._add_operator(operator, scope, prefix, variables)
            for name, held in written.items():
                if not self._program[name].persistable:  # Edges through weights would join all to all.
                    variables[name] = held._replace(stored=None) if name in self._findings.bound else held
                    if name in self._inputs and not self._program[name].is_data and scope == _ROOT:
                        self._add_input(name, variables)

    def _add_operator(
        self, operator: Operator, scope: int, prefix: Sequence[str], variables: Variables
    ) -> dict[str, _Held]:
        """Return what it writes."""
        path = _path(operator)
        for part in path[len(prefix) :] if path[: len(prefix)] == list(prefix) else path:
            if (scope, part) not in self._named_scopes:
                self._named_scopes[scope, part] = self._add_scope(part, scope)
            scope = self._named_scopes[scope, part]
        types = {name: self._type_written(operator, name) for name in operator.writes()}
        name = min(types, key=self._how_minor, default=operator.type)
        form = operator.for_inference() if operator in self._fates else operator
        shown = operator if form.is_core("copy") else form
        operands = [self._held(each, variables) for each in shown.inputs if each]
        stored = _stored(shown, operands)
        only_in_inference = [each for each in form.inputs if each not in operator.inputs]
        reads = self._reads([*operator.inputs, *only_in_inference], variables)
        passed_on = self._reads(form.inputs, variables)
        if operator.blocks:
            scope = self._add_scope(operator.type, scope)
            passed_on = self._add_blocks(operator, scope, path, variables)
            reads += passed_on
        node = self._add(
            type=operator.full_type,
            becomes=shown.full_type if shown.type != operator.type else None,
            family=family_of(shown),
            name=name,
            scope=scope,
            role=operator.role,
            location=operator.meta.get("location"),
            isStored=stored is not None,
            stored=_stored_operands(shown, name, operands),
            reads=reads,
            passesOn=passed_on if operator in self._bypassed else [],
            writes=[(each, str(types[each])) for each in operator.outputs if each],
            attributes=[(key, _shown(value)) for key, value in sorted(operator.attributes.items())],
            **self._fates.get(operator, self._usual_fate),
        )
        return {name: _Held(node, value_type, stored) for name, value_type in types.items()}

    def _add_blocks(
        self, owner: Operator, scope: int, prefix: Sequence[str], variables: Variables
    ) -> list[Any]:
        """Return what the blocks give to their owner, which is drawn after them."""
        names = _BLOCK_NAMES.get(owner.full_type) or [f"block {i}" for i in range(len(owner.blocks))]
        results = []
        for name, block in zip(names, owner.blocks, strict=True):
            # From the end, since a loop's first input is its condition.
            arguments = zip(reversed(block.parameters), reversed(owner.inputs), strict=False)
            inner = variables.new_child({new: self._held(old, variables) for new, old in arguments if old})
            if not (owner.is_core("call") or owner.is_core("if")):
                # What a loop changes may have another value and shape in each step.
                for state in filter(inner.__contains__, [*block.parameters, *block.outer_writes()]):
                    inner[state] = _Held(inner[state].writer, self._declared(state))
            self._add_block(block, self._add_scope(name, scope, is_block=True), prefix, inner)
            results += self._reads([*block.results, *block.outer_writes()], inner)
        return results

    def _add_scope(self, name: str, parent: int, *, is_block: bool = False) -> int:
        self.scopes.append({"name": name, "parent": parent, "isBlock": is_block})
        return len(self.scopes) - 1

    def _how_minor(self, name: str) -> tuple[bool, bool]:
        """An operator goes by the name of a result that is no weight, and that inference reads."""
        return self._program[name].persistable, name not in self._read_forward

    def _declared(self, name: str) -> Type:
        declared = self._program[name].type
        return with_names(declared, declared, self._findings.size_names)

    def _type_written(self, operator: Operator, name: str) -> Type:
        """Lowering knows more than most files do, and follows --shape. The file may still name a size."""
        declared, found = self._declared(name), self._lowered.get((operator, name), Type())
        if found.shape is None:
            return found if declared.dtype is None and found.dtype is not None else declared
        return with_names(found, declared, self._findings.size_names)

    def _held(self, name: str, variables: Variables) -> _Held:
        if name in variables:
            return variables[name]
        if self._program[name].persistable:
            return _Held(None, self._findings.weights.get(name, self._declared(name)), _Stored(name))
        return _Held(None, self._declared(name))

    def _reads(self, names: Sequence[str], variables: Variables) -> list[Any]:
        reads: list[Any] = []
        for name in filter(None, names):
            writer, value_type, stored = self._held(name, variables)
            if stored and writer is None:
                reads.append((stored.name, f"weight {value_type}", None))
            else:
                reads.append((name, str(value_type), writer))
        return reads


def _path(operator: Operator) -> list[str]:
    """Return its scopes. A branch or loop that has none lies in those that its operators share."""
    own = [part for part in operator.meta.get("scope", "").split("/", _DEEPEST_NAME) if part]
    if own or not operator.blocks:
        return own
    inner = (_path(op) for block in operator.blocks for op in block.operators if not op.is_core("copy"))
    return [parts[0] for parts in takewhile(lambda parts: len(set(parts)) == 1, zip(*inner, strict=False))]


def _fates(findings: Findings) -> dict[Operator, dict[str, Any]]:
    """Return what becomes of each source operator of which pruning leaves anything."""
    if findings.pruned is None or findings.fates is None:
        return {}
    origin = findings.fates.origin
    fates: dict[Operator | None, dict[str, Any]] = dict.fromkeys(findings.fates.bypassed, _BYPASSED)
    fates |= {operator: {"state": "kept"} for operator in findings.fates.kept}
    for operator in findings.pruned.operators():
        if note := operator.meta.get("note"):
            fates[origin(operator)] = fates.get(origin(operator), {}) | {"remark": f"It {note}."}
    for use in findings.custom_ops:
        body = "has a" if use.has_standard_body else "has no"
        remark = f"It becomes the custom op {use.name}, which {body} form in standard ONNX."
        fates[origin(use.operator)] = {"state": "custom", "remark": remark}
    for problem in findings.unsupported:
        fate = {"state": "unsupported", "remark": problem.cause, "wayOut": findings.ways_out(problem)}
        fates |= {origin(operator): fate for operator in problem.operators}
    return {operator: fate for operator, fate in fates.items() if operator}


def _stored(operator: Operator, operands: Sequence[_Held]) -> _Stored | None:
    """Return what the operator gives, if that is a constant, or a weight in another form."""
    if operator.is_core("constant"):
        value = operator.attributes["value"]
        is_short = isinstance(value, np.ndarray) and value.size <= 4 and value.dtype.kind in "biuf"
        return _Stored(operator.outputs[0], _numbers(value) if is_short else None)
    converts = family_of(operator) == "quantization" or operator.type.lower() in ("cast", "transpose")
    if converts and operands and (first := operands[0].stored) and all(each.stored for each in operands):
        return _Stored(first.name)
    return None


def _numbers(array: Array) -> str:
    text = ", ".join(f"{x:.4g}" if isinstance(x, float) else str(x) for x in array.ravel().tolist())
    return f"= [{text}]" if array.ndim else f"= {text}"


def _stored_operands(operator: Operator, name: str, operands: Sequence[_Held]) -> list[Any]:
    """Return a label, a type and perhaps a value for each weight and constant that the box lists."""
    slots = operator.meta.get("input_slots") or [""] * len(operator.inputs)
    labels = (slot for slot, variable in zip(slots, operator.inputs, strict=False) if variable)
    rows = []
    for label, held in zip(labels, operands, strict=False):
        if held.stored:
            own = held.stored.name.removesuffix(":0")
            short = own.removeprefix(f"{name}/") if own.startswith(f"{name}/") else own.rpartition("/")[2]
            rows.append((label or short, str(held.type), held.stored.value))
    return rows


def _shown(value: Any) -> str:
    """Weights stay unread."""
    if isinstance(value, np.ndarray) and value.size <= 16:
        value = value.tolist()
    elif hasattr(value, "dtype") and len(getattr(value, "shape", ())) > 0:
        return str(Type(value.dtype, value.shape))
    text = str(value) if isinstance(value, np.dtype | np.generic) else repr(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
