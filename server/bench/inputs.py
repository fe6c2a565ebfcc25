"""The inputs to send."""

import math
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import grpc
import numpy as np

from graphferry.errors import GraphferryError, suggest
from graphferry.protos.inference import ModelMetadataRequest, ModelMetadataResponse
from graphferry.server.client import Metadata, describe_failure
from graphferry.server.protocol.datatypes import BY_NAME, BYTES, Array

_MAX_ELEMENTS = 1 << 28
_TIMEOUT_S = 30


def read_inputs(file: Path) -> dict[str, Array]:
    try:
        with np.lib.npyio.NpzFile(file) as arrays:  # type: ignore[arg-type]
            return dict(arrays)
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise GraphferryError(f"cannot read {file} as an .npz file of plain arrays: {error}") from None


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


def _make_up(tensor: ModelMetadataResponse.TensorMetadata, given: Sequence[int] | None) -> Array:
    shape = [1 if size < 0 and not axis else size for axis, size in enumerate(given or tensor.shape)]
    if min(shape, default=0) < 0:
        raise GraphferryError(
            f"input {tensor.name!r} has shape {shape}; give its sizes with --shape NAME=1,2,3"
        )
    if math.prod(shape) > _MAX_ELEMENTS:
        raise GraphferryError(f"input {tensor.name!r} would have more than {_MAX_ELEMENTS} elements")
    if (datatype := BY_NAME.get(tensor.datatype)) is None:
        raise GraphferryError(f"input {tensor.name!r} has the unknown datatype {tensor.datatype!r}")
    if "float" in datatype.numpy_name:
        return np.random.default_rng(0).random(shape, np.float32).astype(datatype.dtype)
    return np.full(shape, b"1" if datatype is BYTES else 1, datatype.dtype)
