"""How many numbers a program stores, and how much room they take. None of them is read."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

from graphferry.inspection.families import family_of
from graphferry.ir.program import Program
from graphferry.ir.types import STRING, Type, is_float
from graphferry.ir.weights import Weight


class Total(NamedTuple):
    tensors: int
    elements: int
    bytes: int

    @classmethod
    def of(cls, types: Collection[Type]) -> Total:
        return cls(len(types), sum(t.element_count or 0 for t in types), sum(map(byte_count, types)))


def byte_count(stored: Type) -> int:
    """Strings count for nothing, since only reading them would tell."""
    if stored.dtype is None or stored.dtype == STRING:
        return 0
    return (stored.element_count or 0) * stored.dtype.itemsize


def weights_of(program: Program) -> Mapping[str, Type]:
    """Return them by name, the largest first."""
    stored = {v.name: v.weight for v in program.variables() if v.persistable and v.weight is not None}
    stored |= _among_constants(program)
    types = [(name, Type(weight.dtype, weight.shape)) for name, weight in stored.items()]
    return dict(sorted(types, key=lambda pair: -byte_count(pair[1])))


def _among_constants(program: Program) -> dict[str, Weight]:
    """Frozen graphs store weights as they do axes and sizes. Take the arrays of floats or of levels."""
    operators = program.operators()
    quantized = {op.inputs[0] for op in operators if op.inputs and family_of(op) == "quantization"}
    initial = {
        name
        for op in operators
        if any(program[written].persistable for written in op.outputs if written)
        for name in op.inputs
    }
    forward = (op for op in operators if not op.role.is_training)
    constants = {op.outputs[0]: op.attributes["value"] for op in forward if op.is_core("constant")}
    return {
        name: value
        for name, value in constants.items()
        if value.shape and (is_float(value.dtype) or name in quantized) and name not in initial
    }


def readable(size: float) -> str:
    """Return a number of bytes as 1.25 MB."""
    size = float(f"{size:.3g}")
    power = min(int(math.log10(max(size, 1))) // 3, 4)
    return f"{size / 1000**power:g} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"
