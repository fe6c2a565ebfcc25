"""Guess a program's outputs: what is computed from the inputs and then left unread."""

from __future__ import annotations

from graphferry.ir.operator import Block, Role
from graphferry.ir.program import Program
from graphferry.ir.types import Kind


def from_inputs(program: Program) -> set[str]:
    """Return the inputs, and the variables of the main block that depend on them."""
    reached = {variable.name for variable in program.variables() if variable.is_data}
    for operator in program.main.operators:
        if not reached.isdisjoint(operator.reads()):
            reached.update(name for name in operator.writes() if not program[name].persistable)
    return reached


def loose_ends(program: Program) -> list[str]:
    """Return the values that the forward pass makes from its inputs and does not read, the last first."""
    forward = Block(tuple(operator for operator in program.main.operators if operator.role is Role.FORWARD))
    read = set(forward.outer_reads())
    for operator in forward.walk():
        read.update(operator.meta.get("after", ()))
    ends = [op.outputs[0] for op in forward.operators if op.outputs and read.isdisjoint(op.outputs)]
    reached = from_inputs(program)
    return [name for name in reversed(ends) if name in reached and program[name].kind is not Kind.OPAQUE]
