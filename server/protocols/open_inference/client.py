"""A small client: arrays in, arrays out."""

from collections.abc import Mapping
from pathlib import Path
from typing import Self

import grpc
import numpy as np
import numpy.typing as npt

from graphferry.errors import GraphferryError
from graphferry.protos.inference import ModelInferRequest, ModelInferResponse
from graphferry.server.core.contents import BadContents, from_raw, to_raw
from graphferry.server.core.datatypes import BY_NAME, BY_NUMPY_NAME, BYTES, Array, Datatype
from graphferry.server.protocols.open_inference.typed_contents import from_typed

_OPTIONS = [
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
    ("grpc.enable_http_proxy", 0),  # a proxy meant for downloads cannot reach a local server
]

INFER_METHOD = "/inference.GRPCInferenceService/ModelInfer"

Metadata = tuple[tuple[str, str], ...]


class Client:
    """Calls the Open Inference Protocol server at "host:port". Threads may share one.

    `token` is sent as a bearer token. `tls` turns TLS on, as does any of the PEM files: `tls_ca` to trust in
    place of the public authorities, and `tls_cert` with `tls_key` for a server that asks who is calling.
    """

    def __init__(
        self,
        address: str,
        *,
        token: str | None = None,
        tls: bool = False,
        tls_ca: str | Path | None = None,
        tls_cert: str | Path | None = None,
        tls_key: str | Path | None = None,
    ) -> None:
        self._channel = open_channel(address, tls, tls_ca, tls_cert, tls_key)
        self._metadata = bearer(token)
        self._infer = self._channel.unary_unary(
            INFER_METHOD,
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
        self,
        model: str,
        inputs: Mapping[str, npt.ArrayLike],
        *,
        version: str = "",
        timeout: float | None = None,
        sequence_id: int | str | None = None,
        sequence_start: bool = False,
        sequence_end: bool = False,
    ) -> dict[str, Array]:
        """Return every output of `model`, by name. Strings come back as `bytes`; `timeout` is in seconds.

        For a model that keeps state, `sequence_id` names the call's sequence, and the two flags mark its
        first and last calls.
        """
        request = make_request(model, version, inputs)
        _add_step(request, sequence_id, sequence_start, sequence_end)
        try:
            response = self._infer(request, timeout=timeout, metadata=self._metadata)
        except grpc.RpcError as error:
            raise GraphferryError(describe_failure(error)) from error
        return {tensor.name: _read_output(response, index) for index, tensor in enumerate(response.outputs)}


def open_channel(
    address: str,
    tls: bool,
    tls_ca: str | Path | None,
    tls_cert: str | Path | None,
    tls_key: str | Path | None,
) -> grpc.Channel:
    if not (tls or tls_ca or tls_cert or tls_key):
        return grpc.insecure_channel(address, _OPTIONS)
    if bool(tls_cert) != bool(tls_key):
        raise GraphferryError("a client's certificate and its key must be given together")
    try:
        pems = [Path(file).read_bytes() if file else None for file in (tls_ca, tls_key, tls_cert)]
    except OSError as error:
        raise GraphferryError(f"cannot read {error.filename}: {error.strerror}") from None
    return grpc.secure_channel(address, grpc.ssl_channel_credentials(*pems), _OPTIONS)


def describe_failure(error: grpc.RpcError) -> str:
    details = "".join(c if c.isprintable() else " " for c in error.details() or "")  # it may go to a terminal
    return f"{error.code().name}: {details}"


def bearer(token: str | None) -> Metadata:
    return (("authorization", f"Bearer {token.strip()}"),) if token else ()


def make_request(model: str, version: str, inputs: Mapping[str, npt.ArrayLike]) -> ModelInferRequest:
    request = ModelInferRequest(model_name=model, model_version=version)
    for name, value in inputs.items():
        datatype, array = _for_the_wire(name, value)
        request.inputs.add(name=name, datatype=datatype.name, shape=array.shape)
        request.raw_input_contents.append(to_raw(array, datatype))
    return request


def _add_step(request: ModelInferRequest, sequence_id: int | str | None, start: bool, end: bool) -> None:
    if isinstance(sequence_id, str):
        request.parameters["sequence_id"].string_param = sequence_id
    elif sequence_id is not None:
        if not 0 < sequence_id < 2**63:
            raise GraphferryError(f"a sequence_id is a string or from 1 to 2**63 - 1, not {sequence_id}")
        request.parameters["sequence_id"].int64_param = sequence_id
    for name, flag in (("sequence_start", start), ("sequence_end", end)):
        if flag:
            request.parameters[name].bool_param = True


def _for_the_wire(name: str, value: npt.ArrayLike) -> tuple[Datatype, Array]:
    array = np.asarray(value)
    if array.dtype.kind in "OSTU":
        # NumPy's own strings lose their final zeros, which many files have.
        array = np.asarray(value, object)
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
