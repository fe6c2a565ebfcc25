"""The values that rules compute with."""

from __future__ import annotations

import abc
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import onnx_ir

from graphferry.ir.arithmetic import Arithmetic
from graphferry.ir.onnx.emit.errors import Unsupported
from graphferry.ir.types import Array, DType, Shape, Type

if TYPE_CHECKING:
    from graphferry.ir.onnx.emit.emitter import Emitter


class Origin(NamedTuple):
    """The standard operator that made a value, for passes that look for patterns."""

    op_type: str
    inputs: Sequence[Any]
    attributes: Mapping[str, Any]
    output: int
    output_count: int


@dataclass(frozen=True, slots=True, eq=False)
class Value(Arithmetic):
    """A value of the ONNX graph, with all that is known of it."""

    emitter: Emitter
    handle: onnx_ir.Value
    type: Type
    origin: Origin | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.handle.meta["type"] = self.type  # for the passes over the finished model

    @property
    def dtype(self) -> DType:
        if self.type.dtype is None:
            raise Unsupported("needs to know its input's dtype")
        return self.type.dtype

    @property
    def shape(self) -> Shape:
        if self.type.shape is None:
            raise Unsupported(
                "needs to know its input's rank", "Fix the inputs' shapes:  --shape NAME=1,3,-1,-1"
            )
        return self.type.shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def constant(self) -> Array | None:
        return self.type.constant

    def axis(self, axis: int) -> int:
        """Return the axis counted from the front."""
        if not -self.rank <= axis < self.rank:
            raise Unsupported(f"names axis {axis} of a tensor of rank {self.rank}")
        return axis % self.rank

    def _apply(self, op_type: str, *operands: Any) -> Value:
        return self.emitter.several(op_type, 1, *operands)[0]


class Composite(abc.ABC):
    """What rules pass around as one thing, but ONNX holds as several values."""

    @abc.abstractmethod
    def parts(self) -> Sequence[Value | None]:
        """Return the constructor's arguments. A branch or a loop carries each one by itself."""
