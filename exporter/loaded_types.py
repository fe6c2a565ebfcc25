"""Give a loaded program the types that building on it needs. A file records few, and some false ones."""

from __future__ import annotations

import contextlib
from collections import Counter
from dataclasses import replace

from graphferry.errors import GraphferryError
from graphferry.exporter.formats.table import find_dialect
from graphferry.exporter.lowering.result_types import result_types
from graphferry.ir.operator import CORE, CUSTOM, ONNX
from graphferry.ir.program import Output, Program
from graphferry.ir.types import Type


def complete_types(program: Program) -> None:
    """Only variables with one value get a type. If the model cannot be exported, they keep the file's."""
    operators = program.operators()
    writes = Counter(name for operator in operators for name in operator.outputs)
    settled = {
        v.name for v in program.variables() if writes[v.name] == 1 and not (v.is_data or v.persistable)
    }
    if any(operator.dialect not in (CORE, CUSTOM, ONNX) for operator in operators):
        with contextlib.suppress(GraphferryError):
            for name, inferred in _by_lowering(program, settled).items():
                program[name].type = _combined(inferred.without_symbols(), program[name].type)
    for operator in operators:  # Gradient rules look at axes and the like.
        if operator.is_core("constant") and operator.outputs[0] in settled:
            program[operator.outputs[0]].type = Type.of(operator.attributes["value"])


def _by_lowering(program: Program, names: set[str]) -> dict[str, Type]:
    part = program.prune()
    computed = (name for operator in part.main.operators for name in operator.outputs)
    part.outputs = tuple(Output(name, name) for name in computed if name in names)
    return result_types(part, {name: part[name].type for name in part.inputs}, find_dialect=find_dialect)


def _combined(inferred: Type, recorded: Type) -> Type:
    shape = recorded.shape if inferred.shape is None else inferred.shape
    if shape and recorded.shape and len(shape) == len(recorded.shape):
        shape = tuple(old if new is None else new for new, old in zip(shape, recorded.shape, strict=True))
    return replace(recorded, dtype=inferred.dtype, shape=shape)
