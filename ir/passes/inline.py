"""Inline functions, so that every call has intermediate values of its own."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from graphferry.ir.onnx.traits import RANDOM
from graphferry.ir.operator import ONNX, Operator
from graphferry.ir.program import Program


def inline_calls(program: Program) -> None:
    """Replace each call in the main block by its body, in place. What the program computes stays the same.

    y = call(x)             a_1 = copy(x)
      block(a) -> (b):  ->  b_1 = Relu(a_1)
        b = Relu(a)         y = copy(b_1)
    """

    def in_main_block(name: str) -> str:
        variable = program[name].copy_to(program, program.unique_name(name))
        variable.block = None
        return variable.name

    operators = program.main.operators
    if any(operator.is_core("call") for operator in operators):
        program.rewrite(list(inlined(operators, in_main_block)))


def inlined(operators: Sequence[Operator], copy_variable: Callable[[str], str]) -> Iterator[Operator]:
    """Other calls share a body, so each gets copies of its variables, and seeds of its own."""
    for operator in operators:
        if not operator.is_core("call"):
            yield operator
            continue
        (shared,) = operator.blocks
        names = {name: copy_variable(name) for name in sorted(shared.local)}
        body, salt = shared.renamed(names), " ".join(names.values())
        own = [_as_part_of(operator, reseeded(inner, salt)) for inner in body.operators]
        yield from _copies(operator, operator.inputs, body.parameters)
        yield from inlined(own, copy_variable)
        yield from _copies(operator, body.results, operator.outputs)


def reseeded(operator: Operator, salt: str) -> Operator:
    """Give its random operators other seeds. In onnxruntime, two with one seed draw the same numbers."""
    if operator.dialect == ONNX and operator.type in RANDOM and "seed" in operator.attributes:
        seed = operator.attributes["seed"]
        other = zlib.crc32(f"{seed} {salt}".encode()) >> 8  # a float32 holds 24 bits
        return replace(operator, attributes={**operator.attributes, "seed": type(seed)(other)})
    meta = operator.meta.copy()
    if "inference" in meta:
        meta["inference"] = reseeded(meta["inference"], salt)
    blocks = tuple(
        replace(block, operators=tuple(reseeded(inner, salt) for inner in block.operators))
        for block in operator.blocks
    )
    return replace(operator, blocks=blocks, meta=meta)


def _as_part_of(call: Operator, operator: Operator) -> Operator:
    """A call of another program says which release saved it. Its operators must remember that."""
    if "saved_by" in call.meta and "saved_by" not in operator.meta:
        return replace(operator, meta={**operator.meta, "saved_by": call.meta["saved_by"]})
    return operator


def _copies(call: Operator, sources: Sequence[str], targets: Sequence[str]) -> Iterator[Operator]:
    for source, target in zip(sources, targets, strict=True):
        yield replace(call, type="copy", inputs=(source,), outputs=(target,), attributes={}, blocks=())
