"""What a file declares of its values, and how much of that can be believed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import onnx

from graphferry.exporter.onnx.reading.tensors import MAX_RANK
from graphferry.ir.onnx.schemas import type_from_proto
from graphferry.ir.types import Dim, Kind, Type


def of_inputs(inputs: Sequence[onnx.ValueInfoProto], *, is_ours: bool) -> dict[str, Type]:
    """A runtime checks an input's fixed sizes, but not that sizes of one name are equal.

    Some tools call every unknown size "?" or "N", so a name that comes twice is dropped.
    """
    types = {value.name: declared_by(value.type) for value in inputs}
    for name, value_type in types.items():
        if value_type.kind in (
            Kind.TENSOR_ARRAY,
            Kind.OPTIONAL_TENSOR_ARRAY,
        ):  # whose elements nothing checks
            types[name] = replace(value_type, shape=None)
    uses = Counter(dim for value_type in types.values() for dim in value_type.shape or ())

    def believed(dim: Dim) -> Dim:
        if isinstance(dim, int):
            return dim if dim >= 0 else None
        return dim if isinstance(dim, str) and (is_ours or uses[dim] == 1) else None

    return {
        name: replace(value_type, shape=value_type.shape and tuple(map(believed, value_type.shape)))
        for name, value_type in types.items()
    }


def of_results(values: Iterable[onnx.ValueInfoProto], *, is_ours: bool) -> dict[str, Type]:
    """A runtime checks these values' dtypes, but not their shapes. The ranks in our own exports are true."""
    types = {}
    for value in values:
        declared = declared_by(value.type)
        has_rank = is_ours and declared.shape is not None
        types[value.name] = replace(declared, shape=(None,) * len(declared.shape or ()) if has_rank else None)
    return types


def declared_by(proto: onnx.TypeProto) -> Type:
    try:
        declared = type_from_proto(proto)
    except KeyError:  # an element type that ONNX does not have
        return Type()
    return declared if len(declared.shape or ()) <= MAX_RANK else replace(declared, shape=None)
