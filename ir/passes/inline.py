"""Inline functions, so that every call has intermediate values of its own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from graphferry.ir.operator import Block, Operator
from graphferry.ir.program import Program


def inline_calls(program: Program) -> None:
    """Replace each call in the main block by its body, in place. What the program computes stays the same.

    y = call(x)             a_1 = copy(x)
      block(a) -> (b):  ->  b_1 = Relu(a_1)
        b = Relu(a)         y = copy(b_1)
    """
    operators = program.main.operators
    if any(operator.is_core("call") for operator in operators):
        program.rewrite(list(_inlined(program, operators)))


def _inlined(program: Program, operators: Sequence[Operator]) -> Iterator[Operator]:
    for operator in operators:
        if not operator.is_core("call"):
            yield operator
            continue
        body = _with_new_locals(program, operator.blocks[0])
        yield from _copies(operator, operator.inputs, body.parameters)
        yield from _inlined(program, [_as_part_of(operator, inner) for inner in body.operators])
        yield from _copies(operator, body.results, operator.outputs)


def _with_new_locals(program: Program, body: Block) -> Block:
    """Other calls share the body, so this one gets copies of its variables, in the main block."""
    new_names = {name: program.unique_name(name) for name in sorted(body.local)}
    for name, new_name in new_names.items():
        variable = program[name].copy_to(program, new_name)
        variable.block = None
    return body.renamed(new_names)


def _as_part_of(call: Operator, operator: Operator) -> Operator:
    """A call of another program says which release saved it. Its operators must remember that."""
    if "saved_by" in call.meta and "saved_by" not in operator.meta:
        return replace(operator, meta={**operator.meta, "saved_by": call.meta["saved_by"]})
    return operator


def _copies(call: Operator, sources: Sequence[str], targets: Sequence[str]) -> Iterator[Operator]:
    for source, target in zip(sources, targets, strict=True):
        yield replace(call, type="copy", inputs=(source,), outputs=(target,), attributes={}, blocks=())
