"""A tensor whose elements are in the repeated fields of InferTensorContents, and not in raw bytes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphferry.protos.inference import InferTensorContents
from graphferry.server.core.contents import BadContents, reshaped
from graphferry.server.core.datatypes import Array, Datatype


def from_typed(contents: InferTensorContents, datatype: Datatype, shape: Sequence[int]) -> Array:
    given = values(contents, datatype)
    check_count(len(given), datatype, shape)
    return reshaped(elements(given, datatype), shape)


def values(contents: InferTensorContents, datatype: Datatype) -> Sequence[Any]:
    for field, _ in contents.ListFields():
        check_field(field.name, datatype)
    return getattr(contents, _field(datatype), ())


def check_field(name: str, datatype: Datatype) -> None:
    if name != _field(datatype):
        raise BadContents(f"has {name}; expected {_field(datatype)} for {datatype.name}")


def check_count(found: int, datatype: Datatype, shape: Sequence[int]) -> None:
    count = math.prod(shape)
    if found != count:
        raise BadContents(f"has {found} elements in {_field(datatype)}; expected {count} for {list(shape)}")


def elements(given: Sequence[Any], datatype: Datatype) -> Array:
    try:
        return np.fromiter(given, datatype.dtype, len(given))
    except OverflowError:
        limits = np.iinfo(datatype.dtype)
        raise BadContents(
            f"has a value out of range; expected {limits.min} to {limits.max} for {datatype.name}"
        ) from None


def _field(datatype: Datatype) -> str:
    return datatype.typed_field or "raw_input_contents"
