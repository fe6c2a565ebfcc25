"""The program under construction."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from graphferry.errors import GraphferryError
from graphferry.exporter.open_block import OpenBlock
from graphferry.ir import weights
from graphferry.ir.onnx.inference import SMALL
from graphferry.ir.operator import CORE, Block, Operator, OperatorMeta
from graphferry.ir.program import Program
from graphferry.ir.types import Array, Type, is_float
from graphferry.ir.variable import Variable

_RECODING = ("DEQUANTIZE", "QUANTIZE", "ROUND_TO_LEVELS")
MAX_OPERATORS = 200_000  # A subgraph is written out wherever it is called.
_FROM_ZERO = "starts the recurrent state from zero in each call; to keep it between calls, use --stateful"


class _State(NamedTuple):
    name: str
    zeros: str
    kept: str


class Writer:
    def __init__(self) -> None:
        self.program = Program(seed=0)
        self.constants: dict[str, weights.Weight] = {}  # by variable
        self._main = self._block = OpenBlock()
        self._first: list[Operator] = []
        self._states: list[_State] = []
        self._work = 0

    def finish(self) -> Program:
        self.program.append(*self._first, *self._start_of_state(), *self._main.operators)
        self.program.append(*(Operator(CORE, "copy", (state.name,), (state.kept,)) for state in self._states))
        return self.program

    def count(self, operators: int) -> None:
        self._work += operators
        if self._work > MAX_OPERATORS:
            raise GraphferryError(
                f"with its subgraphs written out, it has over {MAX_OPERATORS:,} operators, the limit"
            )

    # Variables

    def _declare(self, wanted: str, value_type: Type, **facts: Any) -> str:
        variable = Variable(self.program, self.program.unique_name(wanted), value_type, **facts)
        return self.program.add(variable).name

    def temporary(self, wanted: str, value_type: Type) -> str:
        self._block.declared.append(self._declare(wanted, value_type))
        return self._block.declared[-1]

    def input(self, wanted: str, value_type: Type) -> str:
        return self._declare(wanted, value_type, is_data=True, need_check_feed=True)

    def weight(self, wanted: str, value_type: Type, value: weights.Weight | None) -> str:
        return self._declare(wanted, value_type, persistable=True, stop_gradient=True, weight=value)

    def constant(self, wanted: str, value: weights.Weight) -> str:
        """Shapes, axes and scalars are part of the graph. Any other constant is a weight."""
        value_type = Type(value.dtype, value.shape)
        is_setting = (
            value.dtype.itemsize > 2 and not is_float(value.dtype) and math.prod(value.shape) <= SMALL
        )
        if is_setting or not value.shape:
            name = self._declare(wanted, value_type)
            self._first.append(Operator(CORE, "constant", (), (name,), {"value": weights.read(value)}))
        else:
            name = self.weight(wanted, value_type, value)
        self.constants[name] = value
        return name

    def state(self, wanted: str, value_type: Type, zeros: Array) -> str:
        """Return a variable that a weight keeps between calls, but that inference starts from zero."""
        name = self._declare(wanted, value_type)
        first, kept = (
            self.weight(f"{wanted}/{part}", Type(zeros.dtype, zeros.shape), zeros)
            for part in ("zeros", "kept")
        )
        self._states.append(_State(name, first, kept))
        return name

    def _start_of_state(self) -> Iterator[Operator]:
        """One operator zeroes all of it, so that there is one note."""
        if self._states:
            names, zeros, _ = zip(*self._states, strict=True)
            yield Operator(CORE, "copy", zeros, names, meta={"note": _FROM_ZERO})
        for name, _, kept in self._states:
            unchanged = Operator(CORE, "copy", (name,), (name,))
            yield Operator(CORE, "copy", (kept,), (name,), meta={"inference": unchanged, "reads_state": True})

    # Operators

    @contextlib.contextmanager
    def block(self) -> Iterator[OpenBlock]:
        outer, self._block = self._block, OpenBlock()
        try:
            yield self._block
        finally:
            self._block = outer

    def add(
        self,
        dialect: str,
        op_type: str,
        inputs: Sequence[str],
        outputs: Sequence[str],
        attributes: Mapping[str, Any] | None = None,
        *,
        blocks: Sequence[Block] = (),
        meta: OperatorMeta | None = None,
    ) -> None:
        operator = Operator(
            dialect, op_type, tuple(inputs), tuple(outputs), attributes or {}, tuple(blocks), meta=meta or {}
        )
        if op_type in _RECODING:
            operator.meta["recodes"] = True
        self._block.operators.append(operator)
