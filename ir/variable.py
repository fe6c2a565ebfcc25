"""Variables: the named values of a program."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, NoReturn, TypedDict

import numpy as np
import numpy.typing as npt

from graphferry.errors import GraphferryError, refusing_other_arguments
from graphferry.ir import weights
from graphferry.ir.arithmetic import Arithmetic
from graphferry.ir.traces import OpenBlock
from graphferry.ir.types import Array, DType, Kind, Shape, Type, as_dtype

if TYPE_CHECKING:
    from graphferry.ir.program import Program

Axes = int | Sequence[int] | None


class _NotLikeAnArray(GraphferryError, TypeError):
    """Python and NumPy try protocols such as `len`, and take a TypeError to mean that there is none."""


class VariableMeta(TypedDict, total=False):
    """Optional facts."""

    optimizer: str  # the one that owns this state
    clip: float | tuple[float, float]  # the largest magnitude of its gradient's elements, or their bounds
    sparse: bool  # of a table: whether a step trains only the rows that it read, or computes all
    components: tuple[str, ...]  # the dense inputs that stand for a sparse or ragged one
    sparse_shape: Shape  # of the input that holds a sparse one's sizes: those that were declared
    default: Array  # of an input that callers may leave out
    free_axes: tuple[int, ...]  # of a weight: those whose size an assignment may change
    included_as: str  # of a weight that came with `ir.include`: its name in the program that first had it
    shared_in: str  # of a weight: the innermost shared name scope that it was made in


@dataclass(slots=True, eq=False, repr=False)
class Variable(Arithmetic):
    """A name that operators read and write, any number of times."""

    program: Program
    name: str
    type: Type
    is_data: bool = False  # the caller feeds it
    need_check_feed: bool = False
    persistable: bool = False  # it keeps its value from one run to the next
    stop_gradient: bool = False
    weight: weights.Weight | None = None  # never changed in place: copies of a program share it
    block: OpenBlock | None = None  # the sub-block in which the builder made it
    meta: VariableMeta = field(default_factory=VariableMeta)

    @property
    def dtype(self) -> DType:
        if self.type.dtype is None:
            raise GraphferryError(f"the dtype of {self.name!r} is not known")
        return self.type.dtype

    @property
    def shape(self) -> Shape | None:
        return self.type.shape

    @property
    def kind(self) -> Kind:
        return self.type.kind

    @property
    def rank(self) -> int:
        if self.shape is None:
            raise GraphferryError(f"the rank of {self.name!r} is not known")
        return len(self.shape)

    def numpy(self) -> Array:
        """Return the stored value of a weight."""
        if self.weight is None:
            raise GraphferryError(f"{self.name!r} has no stored value: fetch it with Session.run")
        return weights.read(self.weight)

    def copy_to(self, program: Program, name: str | None = None) -> Variable:
        return program.add(replace(self, program=program, name=name or self.name, meta=self.meta.copy()))

    def _apply(self, op_type: str, *operands: Any, **attributes: Any) -> Variable:
        from graphferry.ir.building.everyday import apply

        return apply(op_type, *operands, **attributes)

    def __eq__(self, other: object) -> Variable:  # type: ignore[override]
        return NotImplemented if other is None else self._apply("Equal", self, other)

    def __ne__(self, other: object) -> Variable:  # type: ignore[override]
        return NotImplemented if other is None else ~(self == other)

    __hash__ = object.__hash__

    def __getitem__(self, key: Any) -> Variable:
        from graphferry.ir.building.indexing import index

        return index(self, key)

    def __iter__(self) -> Iterator[Variable]:
        """Go along the first axis, as in `rows, columns = ops.shape(x)`."""
        size = self.shape[0] if self.shape and self.kind in (Kind.DENSE, Kind.STRING) else None
        if not isinstance(size, int):
            raise _NotLikeAnArray(f"{self.name!r} is {self.type}, so Python cannot loop over it: use ir.scan")
        return (self[i] for i in range(size))

    def __len__(self) -> NoReturn:
        """With a length, NumPy would take a variable for a list, and add an operator for each element."""
        raise _NotLikeAnArray(
            "a variable has no len(): use x.shape[0], or ir.ops.shape(x)[0] for an open size"
        )

    def __index__(self) -> NoReturn:
        raise _NotLikeAnArray(f"{self.name!r} is no Python number: it has a value only when the program runs")

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Array:
        """NumPy may wrap it as one object only if it is told to, or `np.transpose(x)` would give `x`."""
        if dtype is None or np.dtype(dtype) != object:
            raise GraphferryError(
                f"{self.name!r} is a variable, where an array belongs: use ir.ops, or fetch it"
            )
        wrapped = np.empty((), object)
        wrapped[()] = self
        return wrapped

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise _NotLikeAnArray("a part of a variable cannot be assigned to: use ir.ops.where or scatter_nd")

    def __round__(self, digits: int = 0) -> Variable:
        return self._apply("Round", self * 10**digits) / 10**digits if digits else self._apply("Round", self)

    # As NumPy's arrays have them

    @property
    def T(self) -> Variable:
        """The axes in reverse order."""
        return self._apply("Transpose" if self.shape != () else "Identity", self)

    @refusing_other_arguments
    def astype(self, dtype: npt.DTypeLike) -> Variable:
        return self._apply("Cast", self, to=as_dtype(dtype))

    @refusing_other_arguments
    def reshape(self, *shape: Any, order: Literal["C"] = "C") -> Variable:
        """Take sizes, or one sequence of them. Each is a number, a variable, or a name from a `shape`."""
        if order != "C":
            raise GraphferryError(
                f"reshape has only the order 'C', not {order!r}: transpose before and after"
            )
        if not shape:
            raise GraphferryError("reshape needs a shape: that of a scalar is ()")
        return self._apply("Reshape", self, shape[0] if len(shape) == 1 else shape, allowzero=1)

    @refusing_other_arguments
    def sum(
        self, axis: Axes = None, dtype: npt.DTypeLike | None = None, out: None = None, keepdims: bool = False
    ) -> Variable:
        """Bools and integers are added in 64 bits, unless `dtype` says otherwise."""
        return self._apply("Sum", self, axis=axis, dtype=dtype, out=out, keepdims=keepdims)

    @refusing_other_arguments
    def mean(
        self, axis: Axes = None, dtype: npt.DTypeLike | None = None, out: None = None, keepdims: bool = False
    ) -> Variable:
        """That of bools or integers is float64, unless `dtype` says otherwise."""
        return self._apply("Mean", self, axis=axis, dtype=dtype, out=out, keepdims=keepdims)

    def __repr__(self) -> str:
        return f"<Variable {self.name}: {self.type}>"
