"""Check that a program is well formed."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from graphferry.custom_ops.catalog import OPS
from graphferry.errors import GraphferryError
from graphferry.ir.onnx import custom
from graphferry.ir.onnx.inference import infer
from graphferry.ir.onnx.schemas import schema_of
from graphferry.ir.operator import CORE, CUSTOM, ONNX, Block, Operator
from graphferry.ir.program import Program
from graphferry.ir.types import Type


def verify(program: Program) -> None:
    check_structure(program)
    _check_block(program, program.main, {v.name for v in program.variables() if v.is_data or v.persistable})


def check_structure(program: Program) -> None:
    """Check what every pass relies on: that names are declared, and that our own operators are whole."""
    _check_declared(program, [*program.inputs, *(output.variable for output in program.outputs)])
    for source in program.operators():
        for operator in (source, source.for_inference()):
            _check_declared(program, filter(None, [*operator.inputs, *operator.outputs]))
            for block in operator.blocks:
                _check_declared(program, [*block.parameters, *block.results])
            if not is_whole(operator):
                raise GraphferryError(f"{operator.full_type} ({operator.label}) is malformed")


def _check_declared(program: Program, names: Iterable[str]) -> None:
    for name in names:
        if name not in program:
            raise GraphferryError(f"{name!r} is used, but never declared")


def is_whole(operator: Operator) -> bool:
    """Whether its inputs, outputs, slots and blocks agree in number."""
    inputs, outputs = len(operator.inputs), len(operator.outputs)
    for slots, count in (
        (operator.meta.get("input_slots"), inputs),
        (operator.meta.get("output_slots"), outputs),
    ):
        if slots is not None and len(slots) != count:
            return False
    if operator.dialect != CORE:
        return operator.dialect != CUSTOM or operator.type in OPS
    blocks = [(len(block.parameters), len(block.results)) for block in operator.blocks]
    has_value = isinstance(operator.attributes.get("value"), np.ndarray)
    return all(operator.inputs) and {
        "copy": (inputs, blocks) == (outputs, []),
        "constant": (inputs, outputs, blocks) == (0, 1, []) and has_value,
        "undefined": (inputs, outputs, blocks) == (0, 1, []),
        "if": (inputs, blocks) == (1, [(0, outputs)] * 2),
        "while": (inputs, blocks) == (outputs + 1, [(outputs, outputs + 1)]),
        "call": blocks == [(inputs, outputs)],
    }.get(operator.type, False)


def _check_block(program: Program, block: Block, written: set[str]) -> None:
    written.update(block.parameters)
    for operator in block.operators:
        try:
            # A framework's operators may read its own kinds of state, which no operator writes.
            if operator.dialect in (CORE, ONNX, CUSTOM):
                _check_written(operator.inputs, written)
                _check_types(program, operator)
        except GraphferryError as error:
            raise GraphferryError(f"{operator.full_type} ({operator.label}): {error}") from None
        for inner in operator.blocks:
            _check_block(program, inner, written)
        written.update(operator.outputs)
    _check_written(block.results, written)
    written.difference_update(block.local)


def _check_written(names: Iterable[str], written: set[str]) -> None:
    for name in names:
        if name and name not in written:
            raise GraphferryError(f"{name!r} is read before anything writes it")


def _check_types(program: Program, operator: Operator) -> None:
    inputs = [program[name].type if name else None for name in operator.inputs]
    if operator.dialect == ONNX:
        attributes = schema_of(operator.type).typed_attributes(operator.attributes)
        results = list(infer(operator.type, inputs, attributes, len(operator.outputs)))
    elif operator.dialect == CUSTOM:
        declaration = OPS[operator.type]
        results = custom.infer(
            declaration,
            [t or Type() for t in inputs],
            custom.typed_attributes(declaration, operator.attributes),
        )
    else:
        return
    for name, result in zip(operator.outputs, results, strict=False):
        declared = program[name].type if name else result
        if str(declared.dtype) != str(result.dtype) or not (
            result.shape is None or declared.admits(result.shape)
        ):
            raise GraphferryError(f"it gives {result}, but {name!r} is {declared}")
