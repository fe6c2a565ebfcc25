"""A small client: arrays in, arrays out."""

from collections.abc import Mapping
from typing import Self

import grpc
import numpy as np
import numpy.typing as npt

from graphferry.errors import GraphferryError
from graphferry.protos.inference import ModelInferRequest, ModelInferResponse
from graphferry.server.contents import BadContents, from_raw, from_typed, to_raw
from graphferry.server.datatypes import BY_NAME, BY_NUMPY_NAME, BYTES, Array, Datatype

_OPTIONS = [
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
    ("grpc.enable_http_proxy", 0),  # a proxy meant for downloads cannot reach a local server
]


class Client:
    """Calls the Open Inference Protocol server at "host:port". Threads may share one."""

    def __init__(self, address: str) -> None:
        self._channel = grpc.insecure_channel(address, _OPTIONS)
        self._infer = self._channel.unary_unary(
            "/inference.GRPCInferenceService/ModelInfer",
            request_serializer=ModelInferRequest.SerializeToString,
            response_deserializer=ModelInferResponse.FromString,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._channel.close()

    def infer(
        self, model: str, inputs: Mapping[str, npt.ArrayLike], *, timeout: float | None = None
    ) -> dict[str, Array]:
        """Return every output of `model`, by name. Strings come back as `bytes`; `timeout` is in seconds."""
        request = ModelInferRequest(model_name=model)
        for name, value in inputs.items():
            datatype, array = _for_the_wire(name, np.asarray(value))
            request.inputs.add(name=name, datatype=datatype.name, shape=array.shape)
            request.raw_input_contents.append(to_raw(array, datatype))
        try:
            response = self._infer(request, timeout=timeout)
        except grpc.RpcError as error:
            raise GraphferryError(f"{error.code().name}: {error.details()}") from error
        return {tensor.name: _read_output(response, index) for index, tensor in enumerate(response.outputs)}


def _for_the_wire(name: str, array: Array) -> tuple[Datatype, Array]:
    if array.dtype.kind in "OSTU":
        elements = [element.encode() if isinstance(element, str) else element for element in array.flat]
        if not all(isinstance(element, bytes) for element in elements):
            raise GraphferryError(f"input {name!r} holds objects that are neither str nor bytes")
        return BYTES, np.array(elements, object).reshape(array.shape)
    if datatype := BY_NUMPY_NAME.get(array.dtype.name):
        return datatype, array.astype(datatype.dtype, copy=False)  # in case of the other byte order
    raise GraphferryError(f"input {name!r} is {array.dtype}, which the protocol cannot carry")


def _read_output(response: ModelInferResponse, index: int) -> Array:
    tensor, raw = response.outputs[index], response.raw_output_contents
    try:
        if (datatype := BY_NAME.get(tensor.datatype)) is None:
            raise BadContents(f"has the unknown datatype {tensor.datatype!r}")
        if index < len(raw):
            return from_raw(raw[index], datatype, tensor.shape[:]).copy()  # so that it can be written to
        return from_typed(tensor.contents, datatype, tensor.shape[:])
    except BadContents as problem:
        raise GraphferryError(f"the server's output {tensor.name!r} {problem}") from None
