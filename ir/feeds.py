"""Check what a caller feeds against what a model declares."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from graphferry.errors import GraphferryError, suggest
from graphferry.ir.types import Array, Kind, Type, as_array, as_dtype, is_float


def checked_feeds(
    feeds: Mapping[str, Any], inputs: Mapping[str, Type], required: Iterable[str]
) -> dict[str, Array]:
    """Return the feeds as arrays of the declared dtypes."""
    for name in feeds:
        if name not in inputs:
            raise GraphferryError(
                f"{name!r} is not an input.{suggest(name, inputs)} The inputs are: {', '.join(inputs)}"
            )
    for name in required:
        if name not in feeds:
            raise GraphferryError(f"the input {name!r}, {inputs[name]}, is not fed")
    arrays = {name: checked_array(name, value, inputs[name]) for name, value in feeds.items()}
    first_seen: dict[str, tuple[str, int]] = {}
    for name, array in arrays.items():
        for dim, size in zip(inputs[name].shape or (), getattr(array, "shape", ()), strict=False):
            other, expected = (
                first_seen.setdefault(dim, (name, size)) if isinstance(dim, str) else (name, size)
            )
            if size != expected:
                raise GraphferryError(f"{dim!r} is {expected} in {other!r} but {size} in {name!r}")
    return arrays


def checked_array(name: str, value: Any, declared: Type) -> Any:
    if declared.dtype is None or declared.kind in (Kind.TENSOR_ARRAY, Kind.OPTIONAL_TENSOR_ARRAY):
        return value
    if value is None and declared.kind is Kind.OPTIONAL:
        return value
    given = as_dtype(value.dtype) if isinstance(value, np.ndarray | np.generic) else None
    # An array of another width converts, but floats where integers belong, or the reverse, are a mix-up.
    if given is not None and (
        is_float(given) != is_float(declared.dtype) or (given == "bool") != (declared.dtype == "bool")
    ):
        raise GraphferryError(f"the input {name!r} is {declared}, but was fed {Type(given, value.shape)}")
    try:
        is_ready = isinstance(value, np.ndarray) and value.dtype == declared.dtype
        array = value if is_ready else as_array(value, declared.dtype)
    except GraphferryError as error:
        raise GraphferryError(f"the input {name!r} is {declared}, but {error}") from None
    if not declared.admits(array.shape):
        raise GraphferryError(f"the input {name!r} is {declared}, but was fed {Type.of(array)}")
    return array
