"""Inline functions, so that every call has intermediate values of its own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from graphferry.ir.operator import Operator
from graphferry.ir.program import Program


def inline_calls(program: Program) -> None:
    """Change the program's main block in place. What it computes stays the same."""
    operators = program.main.operators
    if any(operator.is_core("call") for operator in operators):
        program.rewrite(list(_inlined(program, operators)))


def _inlined(program: Program, operators: Sequence[Operator]) -> Iterator[Operator]:
    for call in operators:
        if not call.is_core("call"):
            yield call
            continue
        (body,) = call.blocks
        fresh = {name: program.unique_name(name) for name in sorted(body.local)}
        for name, fresh_name in fresh.items():
            program[name].copy_to(program, fresh_name).block = None
        body = body.renamed(fresh)
        copy = replace(call, type="copy", attributes={}, blocks=())
        yield from (
            replace(copy, inputs=(a,), outputs=(b,))
            for a, b in zip(call.inputs, body.parameters, strict=True)
        )
        yield from _inlined(program, body.operators)
        yield from (
            replace(copy, inputs=(a,), outputs=(b,)) for a, b in zip(body.results, call.outputs, strict=True)
        )
