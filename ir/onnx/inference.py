"""The types of an ONNX operator's results, and their values where those are small and fixed."""

from __future__ import annotations

import functools
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from graphferry.custom_ops.declaration import OPSET
from graphferry.errors import GraphferryError
from graphferry.ir.onnx import sizes
from graphferry.ir.onnx.emit import eager
from graphferry.ir.onnx.schemas import IR_VERSION, schema_of, type_from_proto, type_to_proto
from graphferry.ir.onnx.traits import RANDOM, RESHAPES
from graphferry.ir.types import Array, Kind, Type, dtype_name, static
from graphferry.runtime.errors import RuntimeFailure

SMALL = 4096  # elements; larger constants are left for onnxruntime to fold when it loads the model
_SELECTIONS = frozenset({"Compress", "NonZero", "Unique"})  # of unknown size, but no larger than their input
_SIZED_BY_FLOATS = frozenset({"OneHot", "Range", "Resize"})  # a float input decides the result's shape
_OPSETS = [helper.make_opsetid("", OPSET)]


def infer(
    op_type: str, inputs: Sequence[Type | None], attributes: Mapping[str, Any], output_count: int
) -> tuple[Type, ...]:
    """Return the result types, or refuse inputs that the operator cannot take. Attributes are typed."""
    if op_type not in _SIZED_BY_FLOATS and any(t is not None and t.constant is None for t in inputs):
        # Nothing can be folded, so layers that differ only in their weights share an entry of the cache.
        inputs = [_without_float_value(t) for t in inputs]
    key = (
        op_type,
        tuple(
            t and (dtype_name(t.dtype), t.shape, t.kind, t.sizes, hashable(_small_constant(t)))
            for t in inputs
        ),
        tuple((name, hashable(value)) for name, value in attributes.items()),
        output_count,
    )
    return _infer(_Call(key, op_type, inputs, attributes, output_count))


def fold(
    op_type: str, inputs: Sequence[Array | None], attributes: Mapping[str, Any], output_count: int
) -> list[Array | None]:
    """Return the results for constant inputs: None for any that is large, random or an error."""
    try:
        typed = schema_of(op_type).typed_attributes(attributes)
        types = infer(op_type, [None if a is None else Type.of(a) for a in inputs], typed, output_count)
    except GraphferryError:
        return [None] * output_count
    return [result.constant for result in types]


def hashable(value: Any) -> Hashable:
    if isinstance(value, np.ndarray):
        elements = tuple(value.flat) if value.dtype == object else value.tobytes()
        return dtype_name(value.dtype), value.shape, elements
    return repr(value)  # tells 0.0 from -0.0


@dataclass(frozen=True)
class _Call:
    key: Hashable
    op_type: str = field(compare=False)
    inputs: Sequence[Type | None] = field(compare=False)
    attributes: Mapping[str, Any] = field(compare=False)
    output_count: int = field(compare=False)


@functools.lru_cache(maxsize=2048)  # models repeat their layers
def _infer(call: _Call) -> tuple[Type, ...]:
    schema = schema_of(call.op_type)
    node = schema.node([t is not None for t in call.inputs], call.attributes, call.output_count)
    given = {name: t for name, t in zip(node.input, call.inputs, strict=True) if t is not None}
    constants = {name: array for name, t in given.items() if (array := _small_constant(t)) is not None}
    try:
        protos = onnx.shape_inference.infer_node_outputs(
            schema.native,
            node,
            {name: type_to_proto(t) for name, t in given.items()},
            {name: numpy_helper.from_array(array) for name, array in constants.items()},
            opset_imports=_OPSETS,
            ir_version=IR_VERSION,
        )
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError) as error:
        cause = re.sub(r"\[\w+Error\] ", "", str(error)).strip()
        raise GraphferryError(
            f"{call.op_type} cannot take {', '.join(map(str, given.values()))}: {cause}"
        ) from None
    _check_channels(call)
    _check_permutation(call)
    results = [type_from_proto(protos.get(name, onnx.TypeProto())) for name in node.output]
    results[0] = sizes.refine(call.op_type, call.inputs, call.attributes, results[0])
    is_fixed = len(constants) == len(given) and call.op_type not in RANDOM
    is_done = all(result.constant is not None for result in results)
    if is_fixed and not is_done and (call.op_type in _SELECTIONS or all(map(_is_small_tensor, results))):
        return _folded(call, [constants.get(name) for name in node.input], results)
    return tuple(results)


def _check_permutation(call: _Call) -> None:
    """ONNX's inference accepts one that leaves out axes."""
    order, x = call.attributes.get("perm"), call.inputs[0] if call.op_type == "Transpose" else None
    if order and x and x.shape is not None and len(order) != len(x.shape):
        raise GraphferryError(f"Transpose cannot take {x}: `perm` has {len(order)} axes")


def _check_channels(call: _Call) -> None:
    """ONNX's inference does not compare an image's channels with its filter's."""
    if call.op_type not in ("Conv", "ConvTranspose"):
        return
    image, weight = (t or Type() for t in call.inputs[:2])
    if not image.shape or not weight.shape:
        return
    if call.op_type == "Conv":
        per_group = weight.shape[1]
        groups = call.attributes.get("group", 1)
    else:
        per_group = weight.shape[0]
        groups = 1
    channels = image.shape[1]
    if isinstance(channels, int) and isinstance(per_group, int) and channels != per_group * groups:
        raise GraphferryError(f"{call.op_type} cannot take {image}, {weight}: their channels differ")


def _folded(call: _Call, inputs: Sequence[Array | None], results: Sequence[Type]) -> tuple[Type, ...]:
    shape = static(results[0].shape)
    if call.op_type in RESHAPES and inputs[0] is not None and shape is not None:
        return (Type.of(inputs[0].reshape(shape)),)
    try:
        return tuple(
            Type.of(array)
            for array in eager.fold(call.op_type, call.output_count, *inputs, **call.attributes)
        )
    except RuntimeFailure:  # It may lie in a branch that never runs; if not, the export's load check says so.
        return tuple(results)


def _without_float_value(value_type: Type | None) -> Type | None:
    if value_type is None or value_type.constant is None or value_type.constant.dtype.kind != "f":
        return value_type
    return value_type.without_value()


def _small_constant(value_type: Type) -> Array | None:
    constant = value_type.constant
    return constant if constant is not None and constant.size <= SMALL else None


def _is_small_tensor(value_type: Type) -> bool:
    count = value_type.element_count
    is_numpy_native = value_type.dtype is not None and value_type.dtype.kind in "biufO"
    return (
        value_type.kind in (Kind.DENSE, Kind.STRING)
        and is_numpy_native
        and count is not None
        and count <= SMALL
    )
