"""Find the types of a program's outputs by lowering it, for `ir.include`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from graphferry.exporter.lowering.driver import Driver, FindDialect, after_passes
from graphferry.exporter.lowering.problems import UnsupportedOperators
from graphferry.ir.onnx.emit.emitter import Emitter
from graphferry.ir.onnx.emit.graph import GraphWriter
from graphferry.ir.onnx.emit.value import Value
from graphferry.ir.program import Program
from graphferry.ir.types import Type


def result_types(
    program: Program, inputs: Mapping[str, Type], *, find_dialect: FindDialect
) -> dict[str, Type]:
    """An output that cannot be lowered keeps its recorded dtype and rank, since it may yet be pruned away."""
    program = after_passes(program, find_dialect)
    op = Emitter(GraphWriter(inputs))
    driver = Driver(program, find_dialect, op)
    for name, given in inputs.items():
        if given.constant is None:
            driver.values[name] = op.placeholder(name, given)
        else:
            driver.values[name] = op.weight(name, given.constant)
    driver.run(program.main)

    types = {}
    for name, variable in program.outputs:
        value, recorded = driver.values.get(variable), program[variable]
        if isinstance(value, Value):
            types[name] = value.type
        elif recorded.weight is not None:
            types[name] = Type(recorded.weight.dtype, recorded.weight.shape)
        elif recorded.type.dtype is None and (problems := driver.problems.listed()):
            raise UnsupportedOperators(problems, program, lowered=driver.values.keys())
        else:
            types[name] = replace(recorded.type, shape=recorded.shape and (None,) * recorded.rank)
    return types
