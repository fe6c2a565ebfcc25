"""The words in which a dialect says what shapes an operator tolerates, and the checks that they emit."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeGuard

import onnx_ir

from graphferry.ir.onnx.emit.control_flow import fail_unless_zero
from graphferry.ir.onnx.emit.emitter import Emitter
from graphferry.ir.onnx.emit.value import Value
from graphferry.ir.operator import Operator
from graphferry.ir.types import Kind, Shape, Type


def is_tensor(x: Any) -> TypeGuard[Value]:
    return isinstance(x, Value) and x.type.kind in (Kind.DENSE, Kind.STRING)


def fits(x: Value, shape: Shape | None) -> bool:
    """Whether `x` is known to have this shape, in which all but a number is any size."""
    if shape is None or x.type.shape is None:
        return shape is None
    pairs = zip(x.type.shape, shape, strict=False)
    return x.rank == len(shape) and all(
        size == wanted or not isinstance(wanted, int) for size, wanted in pairs
    )


class Checks:
    """The checks of one graph. Each output waits for them all, or folding could remove one as unused."""

    def __init__(self, op: Emitter) -> None:
        self.op = op
        self._passed = op.constant(0)  # which each check passes on
        self._held: dict[onnx_ir.Value, Value] = {}

    def require(self, holds: Value, otherwise: str) -> None:
        """Fail the run unless the scalar `holds` is true."""
        self._passed = fail_unless_zero(self.op, self.op.cast(~holds, "int64"), self._passed, otherwise)

    def hold(self, x: Value, shape: Shape | None, otherwise: str) -> None:
        """Fail the run unless `x` has this shape. From here on, `latest` gives a value known to have it."""
        op, x = self.op, self.latest(x)
        if shape is None or fits(x, shape):
            return
        rank, actual = len(shape), op.Shape(x)
        sizes = op.Gather(op.ints(actual, [0] * rank), op.ints(list(range(rank))))
        holds = op.Equal(op.Size(actual), rank)
        for axis, size in enumerate(shape):
            if size is not None:
                holds &= op.Equal(op.Gather(sizes, axis), size)
        self.require(holds, otherwise)
        known = x.shape if x.type.shape is not None and x.rank == rank else (None,) * rank
        merged = tuple(own if size is None else size for own, size in zip(known, shape, strict=True))
        held = op.Reshape(x, sizes + self._passed, allowzero=1)
        self._held[x.handle] = replace(held, type=Type(x.dtype, merged))

    def latest(self, x: Any) -> Any:
        while isinstance(x, Value) and x.handle in self._held:
            x = self._held[x.handle]
        return x

    def after_all(self, y: Any) -> Any:
        if not is_tensor(y) or self._passed.constant is not None:
            return y
        return self.op.Reshape(y, self.op.Shape(y) + self._passed, allowzero=1)


class Operands:
    """One operator's operands, by position. Those of which nothing is said keep their strict shapes."""

    def __init__(
        self, checks: Checks, operator: Operator, values: Sequence[Any], strict: Sequence[Shape | None]
    ) -> None:
        self.op, self.operator = checks.op, operator
        self._checks, self._values, self._strict = checks, values, strict
        self._unspoken = set(range(len(values)))
        self.gives_sizes_of: int | None = None  # the operand whose sizes, and no others, the result has

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, position: int) -> Value:
        latest: Value = self._checks.latest(self._values[position])
        return latest

    def any_shape(self, *positions: int) -> None:
        self._unspoken -= set(positions)

    def least_rank(self, position: int, rank: int) -> None:
        self.any_shape(position)
        op, x = self.op, self[position]
        self.require(op.Size(op.Shape(x)) >= rank, f"at least {rank} axes")

    def rank(self, position: int, rank: int, sizes: Mapping[int, object] | None = None) -> None:
        """`sizes` are by axis. One that is no number asks for nothing."""
        wanted = {axis % rank: size for axis, size in (sizes or {}).items() if isinstance(size, int)}
        self._hold(position, tuple(map(wanted.get, range(rank))))

    def keep_rank(self, position: int, *, and_sizes: slice | None = None) -> None:
        """Hold an operand to its rank in the strict graph, and to its sizes there on some axes."""
        strict = self._strict[position]
        kept = range(len(strict or ()))[and_sizes or slice(0)]
        self._hold(position, strict and tuple(size if i in kept else None for i, size in enumerate(strict)))

    def require(self, holds: Value, what: str) -> None:
        self._checks.require(holds, self._message(what))

    def hold_the_rest(self) -> None:
        """Sizes that have one symbol in the strict graph must be equal, since a rule may rely on that."""
        first: dict[str, Value] = {}
        for position in sorted(self._unspoken):
            self._hold(position, self._strict[position])
            for axis, symbol in enumerate(self._strict[position] or ()):
                if isinstance(symbol, str) and is_tensor(self[position]):
                    self.same_size(first, symbol, self.op.size(self[position], axis))

    def same_size(self, first: dict[str, Value], label: str, size: Value) -> None:
        """Require the size that `first` has for this label, or else put it there."""
        if first.setdefault(label, size).handle is not size.handle:
            self.require(self.op.Equal(first[label], size), f"one size for {label!r}")

    def _hold(self, position: int, shape: Shape | None) -> None:
        self.any_shape(position)
        if is_tensor(x := self._values[position]) and not fits(self[position], shape):
            shape = Type(shape=shape).without_symbols().shape
            sizes = ", ".join(str(-1 if size is None else size) for size in shape or ())
            self._checks.hold(x, shape, self._message(f"the shape [{sizes}]"))

    def _message(self, what: str) -> str:
        return f"the shapes of the inputs do not suit {self.operator.type}, which takes {what}"


Tolerance = Callable[[Operands], None]


def same_shape(operands: Operands) -> None:
    """For an operator that works on each element, of one tensor or of several that broadcast."""
    operands.any_shape(*range(len(operands)))
    shaped = [i for i in range(len(operands)) if is_tensor(operands[i]) and operands[i].type.shape != ()]
    if len(shaped) == 1:
        operands.gives_sizes_of = shaped[0]
