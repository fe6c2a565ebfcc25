"""A tensor whose elements are in the repeated fields of InferTensorContents, and not in raw bytes."""

import math
from collections.abc import Sequence

import numpy as np

from graphferry.protos.inference import InferTensorContents
from graphferry.server.core.contents import BadContents, reshaped
from graphferry.server.core.datatypes import Array, Datatype


def from_typed(contents: InferTensorContents, datatype: Datatype, shape: Sequence[int]) -> Array:
    expected = datatype.typed_field or "raw_input_contents"
    for field, _ in contents.ListFields():
        if field.name != expected:
            raise BadContents(f"has {field.name}; expected {expected} for {datatype.name}")
    values = getattr(contents, expected, ())
    count = math.prod(shape)
    if len(values) != count:
        raise BadContents(f"has {len(values)} elements in {expected}; expected {count} for {list(shape)}")
    try:
        return reshaped(np.fromiter(values, datatype.dtype, count), shape)
    except OverflowError:
        limits = np.iinfo(datatype.dtype)
        raise BadContents(
            f"has a value out of range; expected {limits.min} to {limits.max} for {datatype.name}"
        ) from None
