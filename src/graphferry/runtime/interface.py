"""A model's inputs and outputs. They can be read from its file, without opening it in onnxruntime."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from graphferry.protos import onnx_outline as pb
from graphferry.runtime.output_names import names_for_callers

PRODUCER = "graphferry"  # as our exports name it

# By ONNX's numbers.
_ELEMENT_TYPES = dict(
    enumerate(
        "undefined float uint8 int8 uint16 int16 int32 int64 string bool float16 double uint32 uint64 "
        "complex64 complex128 bfloat16".split()
    )
)


class ValueInfo(NamedTuple):
    """An input or an output, as onnxruntime describes it."""

    name: str
    type: str  # such as "tensor(float)" or "seq(tensor(int64))"
    shape: tuple[int | str | None, ...]  # empty for a scalar, and also where the rank is unknown
    name_in_file: str  # which differs for an output that has an input's name


class Interface(NamedTuple):
    inputs: Sequence[ValueInfo]
    inputs_with_defaults: Sequence[ValueInfo]
    outputs: Sequence[ValueInfo]


def declared(model: pb.Model) -> Interface:
    """onnxruntime may infer more of the outputs' sizes. Only tensors get their own type."""
    graph = model.graph
    stored = {tensor.name for tensor in graph.initializer}
    metadata = {entry.key: str(entry.value) for entry in model.metadata_props}
    names = names_for_callers([str(value.name) for value in graph.output], metadata)
    return Interface(
        [_described(value, value.name) for value in graph.input if value.name not in stored],
        [_described(value, value.name) for value in graph.input if value.name in stored],
        list(map(_described, graph.output, names)),
    )


def shared_sizes(model: pb.Model) -> set[tuple[str, int, str]]:
    """Return the input, the axis and the name of each size that must equal another.

    Only in our exports does one name mean one size. Some tools call every unknown size "?" or "N".
    """
    if model.producer_name != PRODUCER:
        return set()
    named = {
        (str(value.name), axis, str(dim.dim_param))
        for value in model.graph.input
        for axis, dim in enumerate(value.type.tensor_type.shape.dim)
        if dim.dim_param
    }
    uses = Counter(size for _, _, size in named)
    return {(name, axis, size) for name, axis, size in named if uses[size] > 1}


def _described(value: pb.Value, name: str) -> ValueInfo:
    tensor = value.type.tensor_type
    shape = tuple(dim.dim_value if dim.HasField("dim_value") else None for dim in tensor.shape.dim)
    kind = f"tensor({_ELEMENT_TYPES.get(tensor.elem_type, 'undefined')})"
    return ValueInfo(str(name), kind, shape, str(value.name))  # a name that is not UTF-8 comes as bytes
