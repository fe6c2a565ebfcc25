"""A model in the runtime, with its signature and its failures as callers see them."""

import logging
import re
from collections.abc import Collection
from dataclasses import dataclass

from grpc import StatusCode

from graphferry.errors import GraphferryError
from graphferry.runtime import errors
from graphferry.runtime.conversion import require_library
from graphferry.runtime.runner import Instance, Runner, ValueInfo
from graphferry.server.core.datatypes import BF16, BY_ONNX_TYPE, BYTES
from graphferry.server.core.signature import ANY_SIZE, Signature, TensorSpec
from graphferry.server.core.status import StatusError, invalid

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Traits:
    """What the file says of inputs and outputs, and onnxruntime does not. Each field holds names."""

    ranked: Collection[str]  # of known rank: onnxruntime shows the others just as it does scalars
    pictures: Collection[str]  # this and the rest are explained in `TensorSpec`
    settings: Collection[str]
    shared_by_rows: Collection[str]


class Model:
    def __init__(self, runner: Runner, traits: Traits) -> None:
        self._runner = runner
        self.device = runner.device
        self.signature = _read_signature(runner, traits)

        inputs = self.signature.inputs | self.signature.defaults
        takes_strings = any(spec.datatype is BYTES for spec in inputs.values())
        returns_bfloat16 = any(spec.datatype is BF16 for spec in self.signature.outputs.values())
        if takes_strings and returns_bfloat16:
            require_library("it takes strings and returns bfloat16")

    def instance(self) -> Instance:
        """Return what one thread runs the model with. `failure_status` explains its errors to a caller."""
        return self._runner.instance(strings_as_bytes=True)


def failure_status(failure: errors.RuntimeFailure) -> StatusError:
    """Return the status of a call whose run failed."""
    match failure:
        case errors.Interrupted():
            return StatusError(StatusCode.CANCELLED, str(failure))
        case errors.OutOfMemory():
            return StatusError(StatusCode.RESOURCE_EXHAUSTED, f"the model ran out of memory: {failure}")
        case errors.InputsRejected():
            return invalid(f"the model rejected these inputs: {failure}")
        case errors.NeedsLibrary():
            return invalid(str(failure))
    log.error("a model failed: %r", str(failure))
    return StatusError(StatusCode.INTERNAL, f"the model failed: {failure}")


def _read_signature(runner: Runner, traits: Traits) -> Signature:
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
        )

    signature = Signature(inputs={}, outputs={}, defaults={})
    for value in runner.inputs:
        onnx_type = re.sub(r"^optional\((.*)\)$", r"\1", value.type)
        if onnx_type not in BY_ONNX_TYPE:
            raise GraphferryError(f"input {value.name!r} is a {onnx_type}, which the protocol cannot carry")
        signature.inputs[value.name] = describe(value, onnx_type, optional=onnx_type != value.type)
    for value in runner.inputs_with_defaults:
        if value.type in BY_ONNX_TYPE:
            signature.defaults[value.name] = describe(value, value.type, optional=True)
    for value in runner.outputs:
        if value.type in BY_ONNX_TYPE:
            signature.outputs[value.name] = describe(value, value.type)
        else:
            log.warning("output %r is left out: the protocol cannot carry a %s", value.name, value.type)
    if not signature.outputs:
        raise GraphferryError("it has no output that the protocol can carry")
    return signature
