"""The operators of `clone(for_test=True)`."""

from __future__ import annotations

from dataclasses import replace

from graphferry.ir.operator import Block, Operator, Role
from graphferry.ir.program import Program


def operators_for_test(program: Program) -> tuple[Operator, ...]:
    """Return the forward operators in inference mode, with any gradients that they read."""
    return _for_test(program, program.main).operators


def _for_test(program: Program, block: Block) -> Block:
    kept, needed = [], set(block.results)
    for source in reversed(block.operators):
        operator = source.for_inference()
        is_read = any(name in needed and not program[name].persistable for name in operator.writes())
        if is_read or not operator.role.is_training:
            blocks = tuple(_for_test(program, inner) for inner in operator.blocks)
            kept.append(
                replace(
                    operator, blocks=blocks, role=Role.LOSS if operator.role is Role.LOSS else Role.FORWARD
                )
            )
            needed.update(kept[-1].reads())
    return replace(block, operators=tuple(reversed(kept)))
