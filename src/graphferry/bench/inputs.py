"""Inputs that fit what a server says of its model."""

import math
from collections.abc import Mapping, Sequence

import grpc
import numpy as np

from graphferry.errors import GraphferryError, suggest
from graphferry.protos.inference import ModelMetadataRequest, ModelMetadataResponse
from graphferry.samples.generate import concrete_shape, generate_input
from graphferry.server.core.datatypes import BY_NAME, Array
from graphferry.server.core.signature import ANY_SIZE
from graphferry.server.protocols.open_inference.client import Metadata, describe_failure

_MAX_ELEMENTS = 1 << 28
_TIMEOUT_S = 30


def make_up_inputs(
    channel: grpc.Channel, metadata: Metadata, model: str, version: str, shapes: Mapping[str, Sequence[int]]
) -> dict[str, Array]:
    """Return one row of what the server says that the model takes: random floats, and ones of other types."""
    describe: grpc.UnaryUnaryMultiCallable[bytes, bytes]
    describe = channel.unary_unary("/inference.GRPCInferenceService/ModelMetadata")
    request = ModelMetadataRequest(name=model, version=version).SerializeToString()
    try:
        tensors = ModelMetadataResponse.FromString(describe(request, _TIMEOUT_S, metadata)).inputs
    except grpc.RpcError as error:
        raise GraphferryError(describe_failure(error)) from None
    names = [tensor.name for tensor in tensors]
    for name in shapes.keys() - names:
        raise GraphferryError(f"model {model!r} has no input {name!r}.{suggest(name, names)}")
    return {tensor.name: _make_up(tensor, shapes.get(tensor.name)) for tensor in tensors}


def with_file(feeds: Mapping[str, Array], contents: bytes) -> dict[str, Array]:
    """Return made-up inputs with a file's contents as each element of those that are BYTES."""
    if not any(x.dtype == object for x in feeds.values()):
        raise GraphferryError("the model has no BYTES input that could take a file")
    return {
        name: np.full(x.shape, np.array(contents, object)) if x.dtype == object else x
        for name, x in feeds.items()
    }


def _make_up(tensor: ModelMetadataResponse.TensorMetadata, given: Sequence[int] | None) -> Array:
    shape = concrete_shape(given or tensor.shape, rows=1, size=ANY_SIZE)
    if min(shape, default=0) < 0:
        raise GraphferryError(
            f"input {tensor.name!r} has shape {shape}; give its sizes with --shape NAME=1,2,3"
        )
    if math.prod(shape) > _MAX_ELEMENTS:
        raise GraphferryError(f"input {tensor.name!r} would have more than {_MAX_ELEMENTS} elements")
    if (datatype := BY_NAME.get(tensor.datatype)) is None:
        raise GraphferryError(f"input {tensor.name!r} has the unknown datatype {tensor.datatype!r}")
    random = np.random.default_rng(0) if "float" in datatype.numpy_name else None
    return generate_input(datatype.dtype, shape, random)
