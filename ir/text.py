"""A program as text, for people to read."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from graphferry.ir.operator import Block, Operator, Role
from graphferry.ir.program import Program
from graphferry.ir.types import Type

_LONGEST_VALUE = 60


def to_text(program: Program) -> str:
    variables = program.variables()
    lines = [f"input {v.name}: {v.type}" for v in variables if v.is_data]
    lines += [f"weight {v.name}: {v.type}" for v in variables if v.persistable]
    lines += _block_lines(program, program.main)
    lines += [f"output {output.name} = {output.variable}" for output in program.outputs]
    return "\n".join(lines)


def _block_lines(program: Program, block: Block) -> Iterator[str]:
    for operator in block.operators:
        yield _operator_line(program, operator)
        for inner in operator.blocks:
            yield from _sub_block_lines(program, "block", inner)


def _sub_block_lines(program: Program, title: str, block: Block) -> Iterator[str]:
    yield f"  {title}({', '.join(block.parameters)}) -> ({', '.join(block.results)}):"
    yield from (f"    {line}" for line in _block_lines(program, block))


def _operator_line(program: Program, operator: Operator) -> str:
    outputs = ", ".join(f"{name}: {program[name].type}" if name else "_" for name in operator.outputs)
    arguments = [name or "_" for name in operator.inputs]
    arguments += [f"{name}={_short(value)}" for name, value in sorted(operator.attributes.items())]
    role = "" if operator.role is Role.FORWARD else f"  # {operator.role}"
    return f"{outputs}{' = ' if outputs else ''}{operator.full_type}({', '.join(arguments)}){role}"


def _short(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return _short(value.tolist()) if value.size <= 8 else str(Type.of(value))
    text = repr(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
