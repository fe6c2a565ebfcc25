"""What a custom op's standard body is written with: `op.Sqrt(x * x + 1)` emits three ONNX nodes.

These are only interfaces, so that declaring an op imports no ONNX. The emitter implements them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
import numpy.typing as npt

# A literal takes the dtype of the tensor beside it. By itself, an int is an int64 and a float a float32.
Operand: TypeAlias = "Value | float | list[int] | list[float] | np.ndarray[Any, Any] | np.generic"


@runtime_checkable
class Value(Protocol):
    """A tensor of a body. `/` truncates integers, and `x[i]` gathers along the first axis."""

    def __add__(self, other: Operand, /) -> Value: ...
    def __radd__(self, other: Operand, /) -> Value: ...
    def __sub__(self, other: Operand, /) -> Value: ...
    def __rsub__(self, other: Operand, /) -> Value: ...
    def __mul__(self, other: Operand, /) -> Value: ...
    def __rmul__(self, other: Operand, /) -> Value: ...
    def __truediv__(self, other: Operand, /) -> Value: ...
    def __rtruediv__(self, other: Operand, /) -> Value: ...
    def __floordiv__(self, other: Operand, /) -> Value: ...
    def __rfloordiv__(self, other: Operand, /) -> Value: ...
    def __mod__(self, other: Operand, /) -> Value: ...
    def __rmod__(self, other: Operand, /) -> Value: ...
    def __pow__(self, other: Operand, /) -> Value: ...
    def __rpow__(self, other: Operand, /) -> Value: ...
    def __matmul__(self, other: Operand, /) -> Value: ...
    def __rmatmul__(self, other: Operand, /) -> Value: ...
    def __lt__(self, other: Operand, /) -> Value: ...
    def __le__(self, other: Operand, /) -> Value: ...
    def __gt__(self, other: Operand, /) -> Value: ...
    def __ge__(self, other: Operand, /) -> Value: ...
    def __and__(self, other: Operand, /) -> Value: ...
    def __or__(self, other: Operand, /) -> Value: ...
    def __xor__(self, other: Operand, /) -> Value: ...
    def __getitem__(self, indices: Operand, /) -> Value: ...
    def __neg__(self) -> Value: ...
    def __abs__(self) -> Value: ...
    def __invert__(self) -> Value: ...


BodyValue = Value  # its public name, because a plugin also meets the Value of rules


class Body(Protocol):
    """The `op` of a body. Any ONNX operator with one output is a method."""

    def __getattr__(self, op_type: str) -> Callable[..., Value]: ...

    def node(self, op_type: str, *inputs: Operand, outputs: int = 1, **attributes: Any) -> list[Value]:
        """Emit an ONNX operator with any number of outputs."""

    def constant(self, value: Any, dtype: npt.DTypeLike | None = None) -> Value:
        """Return a literal as a value, to compute with."""

    def fixed_size(self, name: str) -> int | None:
        """Return a size that the declaration names, if it is known at export."""

    def size(self, name: str) -> Value:
        """Return a size that the declaration names, as a scalar."""

    def shape(self, *sizes: str | int | Value) -> Value:
        """Join declared sizes, numbers and scalars into a vector."""

    def reshape(self, x: Value, *sizes: str | int | Value) -> Value:
        """Give `x` the shape that `shape` makes of these sizes."""

    def cast(self, x: Value, dtype: str) -> Value:
        """Convert to a dtype that NumPy knows by this name."""

    def unstack(self, x: Value, count: int, axis: int) -> list[Value]:
        """Return the `count` slices along an axis, each without that axis."""

    def filled(self, shape: Value, element: float) -> Value:
        """Return a tensor of one repeated element: int64 for an int, float32 for a float."""

    def all(self, mask: Value) -> Value:
        """Return whether every element is true, as a scalar."""

    def require(self, condition: Value, value: Value, otherwise: str) -> Value:
        """Return `value`, or fail the run with `otherwise` in its message."""

    def branch(self, condition: Value, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
        """Return `then()` where `condition` holds, else `otherwise()`. Only that side runs."""

    def loop(
        self, limit: Operand, start: Value, step: Callable[..., Sequence[Value]], *state: Operand
    ) -> list[Value]:
        """Run `go_on, *state = step(*state)` at most `limit` times, if `start`; return the last state."""

    def repeat(self, count: Operand, step: Callable[..., Sequence[Value]], *state: Operand) -> list[Value]:
        """Run `state = step(turn, *state)` `count` times. Any further results of the turns are stacked."""
