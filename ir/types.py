"""What is known about a value before the program runs."""

from __future__ import annotations

import enum
import functools
import math
from dataclasses import dataclass, field
from typing import Any

import ml_dtypes  # also teaches NumPy the names bfloat16 and float8_*
import numpy as np
import numpy.typing as npt

from graphferry.errors import GraphferryError

Array = npt.NDArray[Any]
DType = np.dtype[Any]
Dim = int | str | None  # a size, a symbol or unknown
Shape = tuple[Dim, ...]

STRING: DType = np.dtype(object)


class Kind(enum.StrEnum):
    """How a value is laid out."""

    DENSE = "dense"
    STRING = "string"
    SPARSE = "sparse"  # coordinates and values
    RAGGED = "ragged"  # rows of differing lengths
    TENSOR_ARRAY = "tensor_array"  # dtype and shape describe each element
    OPTIONAL = "optional"  # a tensor or nothing
    OPTIONAL_TENSOR_ARRAY = "optional_tensor_array"
    MAPS = "maps"  # a list of maps from keys of this dtype to floats, as a classifier's ZipMap gives
    OPAQUE = "opaque"  # a framework's own object, such as a reader or a scope


@dataclass(frozen=True, slots=True)
class Type:
    """A dtype, shape and kind. None means unknown.

    A type may go as far as the value: all of it in `constant`, or, for a short integer vector
    that holds sizes, one `Dim` for each element in `sizes`.
    """

    dtype: DType | None = None
    shape: Shape | None = None
    kind: Kind = Kind.DENSE
    lod_level: int = 0
    constant: Array | None = field(default=None, compare=False)
    sizes: Shape | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if self.kind is Kind.DENSE and self.dtype is not None and self.dtype == STRING:
            object.__setattr__(self, "kind", Kind.STRING)

    @classmethod
    def of(cls, constant: Array) -> Type:
        return cls(constant.dtype, constant.shape, constant=constant)

    @property
    def element_count(self) -> int | None:
        known = static(self.shape)
        return None if known is None else math.prod(known)

    def without_value(self) -> Type:
        return Type(self.dtype, self.shape, self.kind, self.lod_level)

    def without_symbols(self) -> Type:
        """Return the type with only the sizes that are numbers."""
        shape = self.shape and tuple(dim if isinstance(dim, int) else None for dim in self.shape)
        return Type(self.dtype, shape, self.kind, self.lod_level)

    def merged(self, other: Type) -> Type:
        """Return the type of a value that may be either of the two."""
        if self.kind != other.kind or dtype_name(self.dtype) != dtype_name(other.dtype):
            raise GraphferryError(f"one value cannot be both {self} and {other}")
        if self.shape is None or other.shape is None or len(self.shape) != len(other.shape):
            return Type(self.dtype, None, self.kind, self.lod_level)
        shape = tuple(a if a == b else None for a, b in zip(self.shape, other.shape, strict=True))
        return Type(self.dtype, shape, self.kind, self.lod_level)

    def admits(self, shape: Shape) -> bool:
        """Whether a value of this type could have that shape."""
        if self.shape is None:
            return True
        return len(shape) == len(self.shape) and all(
            a == b
            for a, b in zip(self.shape, shape, strict=True)
            if isinstance(a, int) and isinstance(b, int)
        )

    def __str__(self) -> str:
        dtype = "?"
        if self.dtype is not None:
            dtype = "string" if self.dtype == STRING else self.dtype.name
        dims = "..." if self.shape is None else ", ".join("?" if d is None else str(d) for d in self.shape)
        prefix = "" if self.kind in (Kind.DENSE, Kind.STRING) else f"{self.kind} "
        return f"{prefix}{dtype}[{dims}]"


def static(shape: Shape | None) -> tuple[int, ...] | None:
    """Return the shape if every size in it is known."""
    sizes = tuple(dim for dim in shape or () if isinstance(dim, int))
    return sizes if shape is not None and len(sizes) == len(shape) else None


def as_dtype(name: npt.DTypeLike) -> DType:
    try:
        dtype = STRING if isinstance(name, str) and name == "string" else np.dtype(name)
    except (SyntaxError, TypeError, ValueError):  # NumPy parses a name with a comma as a list of fields.
        raise GraphferryError(f"{name!r:.80} is not a dtype") from None
    return STRING if dtype.kind in "US" else dtype


def as_shape(dims: Any) -> Shape:
    """Read a shape as users write it: -1 and None both mean unknown."""
    if not isinstance(dims, list | tuple) or not all(
        dim is None or isinstance(dim, str) or (isinstance(dim, int | np.integer) and dim >= -1)
        for dim in dims
    ):
        raise GraphferryError(f"{dims!r} is not a shape: give a size, a name or None for each axis")
    return tuple(map(_as_dim, dims))


def _as_dim(dim: Any) -> Dim:
    if dim is None or isinstance(dim, str):
        return dim
    return None if dim == -1 else int(dim)


@functools.cache  # NumPy spells out a name anew each time, slowly
def dtype_name(dtype: DType | None) -> str:
    return str(dtype)


@functools.cache
def is_float(dtype: DType) -> bool:
    return "float" in dtype.name


def lowest(dtype: DType) -> float:
    """Return the lowest finite value."""
    return float(ml_dtypes.finfo(dtype).min) if is_float(dtype) else int(np.iinfo(dtype).min)  # type: ignore[no-untyped-call]


def as_array(value: Any, dtype: DType | None = None) -> Array:
    """Return a read-only copy of `value`, refusing a conversion that would change more than rounding.

    With no dtype, Python floats become float32 and Python integers int64.
    """
    try:
        source = np.asarray(value)
    except ValueError as error:
        raise GraphferryError(f"not an array: {error}") from None
    if source.dtype.kind in "SU":  # NumPy's own strings lose their final zeros, which many files have.
        source = np.asarray(value, STRING)
    if source.dtype == STRING and not all(isinstance(item, str | bytes) for item in source.flat):
        raise GraphferryError(f"{value!r:.80} is not an array of numbers or of strings")
    if dtype is None:
        is_literal = not isinstance(value, np.ndarray | np.generic)
        dtype = np.dtype("float32") if is_literal and source.dtype.kind == "f" else as_dtype(source.dtype)
    if source.size and (as_dtype(source.dtype) == STRING) != (dtype == STRING):
        raise GraphferryError(f"{value!r:.80} is not {Type(dtype, source.shape)}")
    with np.errstate(invalid="ignore", over="ignore"):
        array = source.astype(dtype)
    if dtype.kind in "biu" and source.dtype != dtype and not np.array_equal(array, source):
        raise GraphferryError(f"{value!r:.80} does not fit {dtype}")
    array.flags.writeable = False
    return array
