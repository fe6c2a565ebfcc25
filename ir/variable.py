"""Variables: the named values of a program."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypedDict

from graphferry.errors import GraphferryError
from graphferry.ir import weights
from graphferry.ir.arithmetic import Arithmetic
from graphferry.ir.traces import OpenBlock
from graphferry.ir.types import Array, DType, Kind, Shape, Type

if TYPE_CHECKING:
    from graphferry.ir.program import Program


class VariableMeta(TypedDict, total=False):
    """Optional facts."""

    optimizer: str  # the one that owns this state
    clip: float  # the largest magnitude that an optimizer lets each element of its gradient have
    sparse: bool  # of a table: whether a step trains only the rows that it read, or computes all
    components: tuple[str, ...]  # the dense inputs that stand for a sparse or ragged one
    default: Array  # of an input that callers may leave out
    free_axes: tuple[int, ...]  # of a weight: those whose size an assignment may change
    included_as: str  # of a weight that came with `ir.include`: its name in the program that first had it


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
        from graphferry.ir.building.builder import single

        return single(op_type, *operands, **attributes)

    def __eq__(self, other: object) -> Variable:  # type: ignore[override]
        return NotImplemented if other is None else self._apply("Equal", self, other)

    def __ne__(self, other: object) -> Variable:  # type: ignore[override]
        return NotImplemented if other is None else ~(self == other)

    __hash__ = object.__hash__

    def __getitem__(self, key: Any) -> Variable:
        from graphferry.ir.building.indexing import index

        return index(self, key)

    __iter__ = None  # or Python would call __getitem__ without end on an axis of unknown size

    def __repr__(self) -> str:
        return f"<Variable {self.name}: {self.type}>"
