"""A graph's signature, as callers see it."""

import logging
import re

from graphferry.errors import GraphferryError
from graphferry.runtime.interface import Interface, ValueInfo
from graphferry.server.core.datatypes import BY_ONNX_TYPE
from graphferry.server.core.signature import ANY_SIZE, Signature, TensorSpec, Traits

log = logging.getLogger(__name__)


def signature_of(interface: Interface, traits: Traits) -> Signature:
    shared_sizes: dict[str, list[tuple[int, str]]] = {}
    for name, axis, size in sorted(traits.shared_sizes):
        shared_sizes.setdefault(name, []).append((axis, size))

    def describe(value: ValueInfo, onnx_type: str, optional: bool = False) -> TensorSpec:
        shape = tuple(size if isinstance(size, int) and size >= 0 else ANY_SIZE for size in value.shape)
        has_rank = bool(shape) or value.name_in_file in traits.ranked
        return TensorSpec(
            value.name,
            BY_ONNX_TYPE[onnx_type],
            shape if has_rank else None,
            optional,
            is_picture=value.name in traits.pictures,
            is_setting=value.name in traits.settings,
            is_shared_by_rows=value.name in traits.shared_by_rows,
            shared_sizes=tuple(shared_sizes.get(value.name, ())),
        )

    signature = Signature(inputs={}, outputs={}, defaults={})
    for value in interface.inputs:
        onnx_type = re.sub(r"^optional\((.*)\)$", r"\1", value.type)
        if onnx_type not in BY_ONNX_TYPE:
            raise GraphferryError(f"input {value.name!r} is a {onnx_type}, which the protocol cannot carry")
        signature.inputs[value.name] = describe(value, onnx_type, optional=onnx_type != value.type)
    for value in interface.inputs_with_defaults:
        if value.type in BY_ONNX_TYPE:
            signature.defaults[value.name] = describe(value, value.type, optional=True)
    for value in interface.outputs:
        if value.type in BY_ONNX_TYPE:
            signature.outputs[value.name] = describe(value, value.type)
        else:
            log.warning("output %r is left out: the protocol cannot carry a %s", value.name, value.type)
    if not signature.outputs:
        raise GraphferryError("it has no output that the protocol can carry")
    return signature
