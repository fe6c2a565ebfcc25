"""Guess a program's outputs."""

from __future__ import annotations

from graphferry.ir.operator import Block, Role
from graphferry.ir.program import Program
from graphferry.ir.types import Kind


def loose_ends(program: Program) -> list[str]:
    """Return the values that the forward pass makes from its inputs and does not read, the last first."""
    forward = [operator for operator in program.main.operators if operator.role is Role.FORWARD]
    from_inputs = {variable.name for variable in program.variables() if variable.is_data}
    read: set[str] = set()
    for operator in forward:
        reads = operator.reads()
        if not from_inputs.isdisjoint(reads):
            from_inputs.update(name for name in operator.writes() if not program[name].persistable)
        read.update(reads, *(inner.meta.get("after", ()) for inner in Block((operator,)).walk()))
    ends = [op.outputs[0] for op in forward if op.outputs and read.isdisjoint(op.outputs)]
    return [name for name in reversed(ends) if name in from_inputs and program[name].kind is not Kind.OPAQUE]
