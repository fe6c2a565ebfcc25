"""The source program as the page draws it: nodes in nested scopes, each with its fate."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from graphferry.inspection.findings import Findings
from graphferry.ir.operator import Block, Operator
from graphferry.ir.passes.prune import output_variable
from graphferry.ir.passes.single_assignment import SingleAssignment
from graphferry.ir.types import Type

_ROOT = 0
_DEEPEST_NAME = 32  # scopes in one name; the rest of it is one scope
_LONGEST_VALUE = 200
_BLOCK_NAMES = {"core.if": ("then", "else"), "core.while": ("body",), "core.call": ("function",)}

Writers = ChainMap[str, int | None]  # variable -> the node whose result it holds


class Drawing:
    """`nodes` and `scopes` are JSON, and refer to each other by position."""

    def __init__(self, findings: Findings) -> None:
        self.nodes: list[dict[str, Any]] = []
        self.scopes: list[dict[str, Any]] = [{"name": "", "parent": None}]
        self._program = program = findings.source
        self._fates = _fates(findings)
        self._usual_fate = {"state": "pruned" if findings.pruned else "kept"}
        self._named_scopes: dict[tuple[int, str], int] = {}
        self._inputs = {program.canonical_name(name): t for name, t in findings.inputs.items()}

        writers = Writers()
        for variable in program.variables():
            if variable.is_data:
                writers[variable.name] = self._add_input(variable.name, writers)
        self._add_block(program.main, _ROOT, (), writers)
        for name, value_type in findings.outputs.items():
            reads = self._reads([output_variable(program, name)], writers)
            self._add_end("output", name, value_type, reads, "kept")

    def _add_input(self, name: str, writers: Writers) -> int:
        reads = self._reads([name], writers) if name in writers else []
        state = "kept" if name in self._inputs else "pruned"
        return self._add_end("input", name, self._inputs.get(name, self._program[name].type), reads, state)

    def _add_end(self, kind: str, name: str, value_type: Type, reads: list[Any], state: str) -> int:
        writes = [(name, str(value_type))]
        return self._add(end=kind, type=kind, name=name, scope=_ROOT, state=state, reads=reads, writes=writes)

    def _add(self, **node: Any) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1

    def _add_block(self, block: Block, scope: int, prefix: Sequence[str], writers: Writers) -> None:
        """`prefix` is the part of its operators' scopes that `scope` already stands for."""
        for operator in block.operators:
            if operator.is_core("copy"):  # an edge says as much
                writer = writers.get(operator.inputs[0])
            else:
                writer = self._add_operator(operator, scope, prefix, writers)
            for name in filter(None, operator.writes()):
                if not self._program[name].persistable:  # Edges through weights would join all to all.
                    writers[name] = writer
                    if name in self._inputs and not self._program[name].is_data and scope == _ROOT:
                        writers[name] = self._add_input(name, writers)

    def _add_operator(self, operator: Operator, scope: int, prefix: Sequence[str], writers: Writers) -> int:
        path = _path(operator)
        for part in path[len(prefix) :] if path[: len(prefix)] == list(prefix) else path:
            if (scope, part) not in self._named_scopes:
                self._named_scopes[scope, part] = self._add_scope(part, scope)
            scope = self._named_scopes[scope, part]
        results = sorted(operator.writes(), key=lambda name: self._program[name].persistable)
        reads = self._reads(operator.inputs, writers)
        if operator.blocks:
            scope = self._add_scope(operator.type, scope)
            reads += self._add_blocks(operator, scope, path, writers)
        return self._add(
            type=operator.full_type,
            name=results[0] if results else operator.type,
            scope=scope,
            role=operator.role,
            location=operator.meta.get("location"),
            reads=reads,
            writes=[(name, str(self._program[name].type)) for name in operator.outputs if name],
            attributes=[(key, _shown(value)) for key, value in sorted(operator.attributes.items())],
            **self._fates.get(operator, self._usual_fate),
        )

    def _add_blocks(self, owner: Operator, scope: int, prefix: Sequence[str], writers: Writers) -> list[Any]:
        """Return what the blocks give to their owner, which is drawn after them."""
        names = _BLOCK_NAMES.get(owner.full_type) or [f"block {i}" for i in range(len(owner.blocks))]
        results = []
        for name, block in zip(names, owner.blocks, strict=True):
            # From the end, since a loop's first input is its condition.
            arguments = zip(reversed(block.parameters), reversed(owner.inputs), strict=False)
            inner = writers.new_child({parameter: writers.get(given) for parameter, given in arguments})
            self._add_block(block, self._add_scope(name, scope, is_block=True), prefix, inner)
            results += self._reads([*block.results, *block.outer_writes()], inner)
        return results

    def _add_scope(self, name: str, parent: int, *, is_block: bool = False) -> int:
        self.scopes.append({"name": name, "parent": parent, "isBlock": is_block})
        return len(self.scopes) - 1

    def _reads(self, names: Sequence[str], writers: Writers) -> list[Any]:
        variables = (self._program[name] for name in names if name)
        return [
            (v.name, f"weight {v.type}" if v.persistable else str(v.type), writers.get(v.name))
            for v in variables
        ]


def _path(operator: Operator) -> list[str]:
    """Return its scopes. A branch or loop that has none lies in those that its operators share."""
    own = [part for part in operator.meta.get("scope", "").split("/", _DEEPEST_NAME) if part]
    if own or not operator.blocks:
        return own
    inner = (_path(op) for block in operator.blocks for op in block.operators if not op.is_core("copy"))
    return [parts[0] for parts in takewhile(lambda parts: len(set(parts)) == 1, zip(*inner, strict=False))]


def _fates(findings: Findings) -> dict[Operator, dict[str, str]]:
    """Return what becomes of each source operator that pruning keeps."""
    if findings.pruned is None:
        return {}
    fates = {op.meta.get("source"): {"state": "kept"} for op in findings.pruned.operators()}
    for operator in findings.pruned.operators():
        if note := operator.meta.get("note"):
            fates[operator.meta.get("source")]["remark"] = f"It {note}."
    for use in findings.custom_ops:
        body = "has a" if use.has_standard_body else "has no"
        remark = f"It becomes the custom op {use.name}, which {body} form in standard ONNX."
        fates[use.operator.meta.get("source")] = {"state": "custom", "remark": remark}
    for problem in findings.unsupported:
        fate = {"state": "unsupported", "remark": problem.cause, "wayOut": findings.ways_out(problem)}
        fates |= {operator.meta.get("source"): fate for operator in problem.operators}
    positions = SingleAssignment(findings.source, inference=True, bound={}).position
    return {operator: fates[position] for operator, position in positions.items() if position in fates}


def _shown(value: Any) -> str:
    """Weights stay unread."""
    if isinstance(value, np.ndarray) and value.size <= 16:
        value = value.tolist()
    elif hasattr(value, "dtype") and len(getattr(value, "shape", ())) > 0:
        return str(Type(value.dtype, value.shape))
    text = str(value) if isinstance(value, np.dtype | np.generic) else repr(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
