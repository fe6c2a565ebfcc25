"""What the work-arounds are written with: the notation of a rule, over a graph or over arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.ir.arithmetic import Arithmetic
from graphferry.ir.types import Array, DType, Shape, Type, as_dtype

Several = Callable[..., list[Any]]  # (op_type, output count, *inputs, **attributes) -> outputs


def type_of(value: Any) -> Type:
    return Type.of(value) if isinstance(value, np.ndarray) else value.type


@dataclass(frozen=True, eq=False)
class Term(Arithmetic):
    op: Op
    value: Any  # an array, or a value of the graph

    @property
    def dtype(self) -> DType:
        return as_dtype(self.value.dtype)

    @property
    def constant(self) -> Array | None:
        return type_of(self.value).constant

    @property
    def shape(self) -> Shape:
        if (shape := type_of(self.value).shape) is None:
            raise GraphferryError(f"needs to know the rank of its {self.dtype} input")
        return shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    def to(self, dtype: DType | str) -> Term:
        return self if self.dtype == dtype else self.op.Cast(self, to=dtype)

    def _apply(self, op_type: str, *operands: Any) -> Term:
        return self.op.one(op_type, *operands)


@dataclass(frozen=True)
class Op:
    run: Several

    def __getattr__(self, op_type: str) -> Callable[..., Term]:
        return functools.partial(self.one, op_type)

    def one(self, op_type: str, /, *operands: Any, **attributes: Any) -> Term:
        return self.several(op_type, 1, *operands, **attributes)[0]

    def several(self, op_type: str, count: int, /, *operands: Any, **attributes: Any) -> list[Term]:
        values = (x.value if isinstance(x, Term) else x for x in operands)
        return [Term(self, y) for y in self.run(op_type, count, *values, **attributes)]

    def size(self, x: Term, axis: int) -> Term:
        return self.Gather(self.Shape(x), axis)

    def reshape(self, x: Term, *parts: Term | Sequence[int]) -> Term:
        """Reshape to the sizes in these vectors, where 0 is an empty axis."""
        return self.Reshape(x, self.Concat(*parts, axis=0), allowzero=1)


Rewrite = Callable[
    ..., Term | list[Term] | None
]  # of (op, *inputs, **attributes); None if the kernel will do
Rewrites = dict[tuple[str, str], Rewrite]  # by operator and dtype


def for_each(op_types: str, dtypes: str, rewrite: Rewrite) -> Rewrites:
    return {(op_type, dtype): rewrite for op_type in op_types.split() for dtype in dtypes.split()}
