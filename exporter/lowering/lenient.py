"""Lower a program for inputs of any shape, where its framework never compares them with the declared ones.

Rules take their operands for valid, and ONNX accepts shapes that a framework refuses. So a dialect says what
each operator tolerates. Every other operand is held to the shape that it has in the strict graph, by a check
that fails the run. An operator of which nothing is said thus meets only shapes that it meets there.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import onnx_ir

from graphferry.errors import GraphferryError
from graphferry.exporter.lowering.complex import Complex
from graphferry.exporter.lowering.driver import TYPES_KEY, Driver, FindDialect
from graphferry.exporter.lowering.signature import Signature
from graphferry.exporter.lowering.tolerance import Checks, Operands, Tolerance, fits, is_tensor, same_shape
from graphferry.ir.onnx.emit.emitter import Emitter
from graphferry.ir.onnx.emit.errors import Unsupported
from graphferry.ir.operator import ONNX, Block, Operator
from graphferry.ir.program import Program
from graphferry.ir.types import Shape, Type


class NothingGained(GraphferryError):
    """The operators take each input in its declared shape only."""


def lenient(pruned: Program, strict: onnx_ir.Model) -> Signature:
    """Return the signature without any of the file's shapes. `strict` is what it was lowered to with them."""
    program = pruned.clone()
    for variable in program.variables():
        if variable.weight is None:
            variable.type = replace(variable.type, shape=None)
    return Signature(program, driver=functools.partial(_LenientDriver, strict=strict.meta[TYPES_KEY]))


class _LenientDriver(Driver):
    def __init__(
        self, program: Program, find_dialect: FindDialect, op: Emitter, *, strict: Mapping[str, Type]
    ) -> None:
        super().__init__(program, find_dialect, op)
        self._strict = strict
        self._checks = Checks(op)
        self._is_nested = False
        self._unpinned = {name for name in program.inputs if strict[name].shape is not None}
        self._shaped_like = {name: name for name in program.inputs}  # the variables with an input's sizes

    def run_main(self) -> None:
        for operator in self._program.main.operators:
            if self._unpinned:
                self.run(Block((operator,)))
        if not self._unpinned:
            raise NothingGained

    def read(self, name: str) -> Any:
        return self._checks.latest(super().read(name))

    def result(self, name: str) -> Any:
        return self._checks.after_all(self.read(name))

    def _lower(self, operator: Operator) -> None:
        if self._is_nested:
            return super()._lower(operator)
        self._is_nested = True
        try:
            return self._lower_checked(operator)
        finally:
            self._is_nested = False

    def _lower_checked(self, operator: Operator) -> None:
        names = operator.reads()
        if any(isinstance(self.read(name), Complex) for name in names):
            raise Unsupported("takes a complex tensor, whose shape is not checked")
        tolerance = self._tolerance_of(operator)
        strict = [self._strict_shape(name) for name in names]
        operands = Operands(self._checks, operator, [self.read(name) for name in names], strict)
        with self._op.graph.on_behalf_of(operator):
            if tolerance:
                tolerance(operands)
            operands.hold_the_rest()
        try:
            super()._lower(operator)
        except Unsupported:  # Its rule needs to know a rank.
            with self._op.graph.on_behalf_of(operator):
                for position in range(len(names)):
                    operands.keep_rank(position)
            super()._lower(operator)
        self._note_pinned_inputs(operator, names, operands.gives_sizes_of)

    def _tolerance_of(self, operator: Operator) -> Tolerance | None:
        if operator.is_core("copy") or (operator.dialect, operator.type) == (ONNX, "Gelu"):
            return same_shape
        dialect = self._find_dialect(operator.dialect)
        return dialect.tolerances.get(operator.type) if dialect else None

    def _strict_shape(self, name: str) -> Shape | None:
        return self._strict.get(name, Type()).shape

    def _note_pinned_inputs(
        self, operator: Operator, names: Sequence[str], gives_sizes_of: int | None
    ) -> None:
        """Find out early if the checks leave nothing but the declared shapes, as before most dense layers."""
        for name in filter(self._shaped_like.__contains__, names):
            if is_tensor(x := self.read(name)) and fits(x, self._strict_shape(name)):
                self._unpinned.discard(self._shaped_like[name])
        pairs = [] if gives_sizes_of is None else [(names[gives_sizes_of], operator.outputs[0])]
        if operator.is_core("copy"):
            pairs = list(zip(operator.inputs, operator.outputs, strict=False))
        self._shaped_like |= {new: self._shaped_like[old] for old, new in pairs if old in self._shaped_like}
