"""Check that a program is well formed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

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
    """Check the structure, then that our own operators read what is written and give the declared types."""
    check_structure(program)
    written_at_first = {v.name for v in program.variables() if v.is_data or v.persistable}
    _check_block(program, program.main, written_at_first)


def check_structure(program: Program) -> None:
    """Check what every pass relies on: that names are declared, and that our own operators are whole."""
    _check_declared(program, [*program.inputs, *(output.variable for output in program.outputs)])
    for source in program.operators():
        for operator in (source, source.for_inference()):
            _check_declared(program, filter(None, [*operator.inputs, *operator.outputs]))
            for block in operator.blocks:
                _check_declared(program, [*block.parameters, *block.results])
            if operator.dialect == CUSTOM and operator.type not in OPS:
                raise GraphferryError(
                    f"the custom op {operator.type} ({operator.label}) is not registered: name the file "
                    "that declares it with --plugin, or import that. If it is one of graphferry's, upgrade"
                )
            if not is_whole(operator):
                raise GraphferryError(f"{operator.full_type} ({operator.label}) is malformed")


def _check_declared(program: Program, names: Iterable[str]) -> None:
    for name in names:
        if name not in program:
            raise GraphferryError(f"{name!r} is used, but never declared")


def is_whole(operator: Operator) -> bool:
    """Whether its inputs, outputs, slots and blocks agree in number."""
    input_slots = operator.meta.get("input_slots")
    if input_slots is not None and len(input_slots) != len(operator.inputs):
        return False
    output_slots = operator.meta.get("output_slots")
    if output_slots is not None and len(output_slots) != len(operator.outputs):
        return False
    if operator.dialect == CORE:
        return all(operator.inputs) and _has_its_core_form(operator)
    return True


def _has_its_core_form(operator: Operator) -> bool:
    """The forms are listed beside `CORE`."""
    inputs = len(operator.inputs)
    outputs = len(operator.outputs)
    blocks = [(len(block.parameters), len(block.results)) for block in operator.blocks]
    match operator.type:
        case "copy":
            return inputs == outputs and not blocks
        case "constant":
            has_value = isinstance(operator.attributes.get("value"), np.ndarray)
            return has_value and inputs == 0 and outputs == 1 and not blocks
        case "undefined":
            return inputs == 0 and outputs == 1 and not blocks
        case "if":
            return inputs == 1 and blocks == [(0, outputs), (0, outputs)]
        case "while":
            return inputs == outputs + 1 and blocks == [(outputs, outputs + 1)]
        case "for":
            return 2 <= inputs <= outputs + 2 and blocks == [(inputs - 1, outputs + 1)]
        case "map":
            return inputs == 1 and blocks == [(1, outputs)] and "joined" in operator.attributes
        case "call":
            return blocks == [(inputs, outputs)]
    return False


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
    for name, result in zip(operator.outputs, _inferred_types(program, operator), strict=False):
        if not name:
            continue
        declared = program[name].type
        shape_fits = result.shape is None or declared.admits(result.shape)
        dtype_fits = declared.dtype is None or str(declared.dtype) == str(result.dtype)
        if not (dtype_fits and shape_fits):
            raise GraphferryError(f"it gives {result}, but {name!r} is {declared}")


def _inferred_types(program: Program, operator: Operator) -> Sequence[Type]:
    inputs = [program[name].type if name else None for name in operator.inputs]
    if any(given is not None and given.dtype is None for given in inputs):
        return []  # A file need not say, and nothing infers the types in a branch that never runs.
    if operator.dialect == ONNX:
        attributes = schema_of(operator.type).typed_attributes(operator.attributes)
        return infer(operator.type, inputs, attributes, len(operator.outputs))
    if operator.dialect == CUSTOM:
        declaration = OPS[operator.type]
        attributes = custom.typed_attributes(declaration, operator.attributes)
        return custom.infer(declaration, [given or Type() for given in inputs], attributes)
    return []
