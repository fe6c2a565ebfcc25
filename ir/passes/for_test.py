"""The operators of `clone(for_test=True)`."""

from __future__ import annotations

from dataclasses import replace

from graphferry.ir.operator import Block, Operator, Role
from graphferry.ir.program import Program


def operators_for_test(program: Program) -> tuple[Operator, ...]:
    """Return the forward and loss operators in inference mode, with any gradients that they read.

    h = Dropout(x)                        h = copy(x)
    loss = ReduceMean(h)             ->   loss = ReduceMean(h)
    w = Sub(w, step)    # optimize
    """
    return _for_test(program, program.main).operators


def _for_test(program: Program, block: Block) -> Block:
    kept = []
    needed = set(block.results)
    for original in reversed(block.operators):
        operator = original.for_inference()
        is_read = any(name in needed and not program[name].persistable for name in operator.writes())
        if operator.role.is_training and not is_read:
            continue
        blocks = tuple(_for_test(program, inner) for inner in operator.blocks)
        role = Role.LOSS if operator.role is Role.LOSS else Role.FORWARD
        operator = replace(operator, blocks=blocks, role=role)
        kept.append(operator)
        needed.update(operator.reads())
    return replace(block, operators=tuple(reversed(kept)))
