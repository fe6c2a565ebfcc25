"""The values that the emitter takes and returns, and what a finished graph remembers of them."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import onnx_ir

from graphferry.ir.arithmetic import Arithmetic
from graphferry.ir.onnx.emit.errors import Unsupported
from graphferry.ir.types import Array, DType, Shape, Type
from graphferry.ir.weights import Weight

if TYPE_CHECKING:
    from graphferry.ir.onnx.emit.emitter import Emitter

# Keys of an onnx-ir value's `meta`, which is never serialized.
_TYPE = "graphferry.type"
_WEIGHT = "graphferry.weight"
_UNKNOWN = Type()


def type_of(handle: onnx_ir.Value | None) -> Type:
    """Return what was inferred about a value of the graph. The emitter types every value that it makes."""
    if handle is None:
        return _UNKNOWN
    known: Type = handle.meta.get(_TYPE, _UNKNOWN)
    return known


def set_type(handle: onnx_ir.Value, value_type: Type) -> None:
    handle.meta[_TYPE] = value_type


def weight_of(handle: onnx_ir.Value | None) -> Weight | None:
    """Return the elements of a constant of any size. A large one is still in its file."""
    if handle is None:
        return None
    weight: Weight | None = handle.meta.get(_WEIGHT)
    return weight


def set_weight(handle: onnx_ir.Value, weight: Weight) -> None:
    handle.meta[_WEIGHT] = weight


@dataclass(frozen=True, slots=True, eq=False)
class Value(Arithmetic):
    """A tensor or a tensor array of the graph, with all that is known of it.

    Python's operators emit nodes. `/` truncates integers, and `x[i]` gathers along the first axis.
    """

    emitter: Emitter
    handle: onnx_ir.Value
    type: Type
    is_empty_array: bool = False  # a tensor array without elements, so its type says nothing of their shape
    length_of: onnx_ir.Value | None = None  # the tensor array whose length this is

    def __post_init__(self) -> None:
        # A rule that knows more than inference calls `replace(x, type=...)`. Rewrites must see that too.
        set_type(self.handle, self.type)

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
        """The elements of a small constant. `op.known` also reads a large one."""
        return self.type.constant

    def axis(self, axis: int) -> int:
        """Return the axis counted from the front."""
        if not -self.rank <= axis < self.rank:
            raise Unsupported(f"names axis {axis} of a tensor of rank {self.rank}")
        return axis % self.rank

    def __getitem__(self, indices: Any) -> Value:
        return self._apply("Gather", self, indices)

    __iter__ = None  # or unpacking a value would gather for ever

    def __bool__(self) -> bool:
        raise TypeError("a value is not known until the model runs: use Body.branch, or `branch` in a rule")

    def _apply(self, op_type: str, *operands: Any, **attributes: Any) -> Value:
        return self.emitter.apply(op_type, *operands, **attributes)


class Composite(abc.ABC):
    """What rules pass around as one thing, but ONNX holds as several values."""

    @abc.abstractmethod
    def parts(self) -> Sequence[Value | None]:
        """Return the constructor's arguments. A branch or a loop carries each one by itself."""
