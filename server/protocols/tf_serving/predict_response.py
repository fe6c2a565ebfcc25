"""From a call's outputs to a serialized PredictResponse."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from graphferry.protos.tensor_piece import TensorPiece
from graphferry.protos.tensorflow import TensorProto
from graphferry.protos.tf_serving import ModelSpec, PredictResponse
from graphferry.protos.wire import content_span, encode_varint, field_prefix
from graphferry.server.core.contents import Raw, Tensor, elements_in_pieces
from graphferry.server.core.datatypes import BYTES, Array, Datatype
from graphferry.server.core.plan import Plan
from graphferry.server.core.traffic import SMALL_BYTES, Hold, Traffic, no_room
from graphferry.server.protocols.response_size import check_response_size
from graphferry.server.protocols.tf_serving.dtypes import BY_DATATYPE

_NUMBERS_IN_A_PIECE = 1 << 15
_FEW_NUMBERS = 256  # NumPy packs more than these faster than protobuf
_RAW_FIELDS = ("tensor_content", "float_val", "double_val", "bool_val")  # packed, these are raw contents


class Answering(NamedTuple):
    """How a server answers."""

    traffic: Traffic
    in_tensor_content: bool  # and not in the typed fields, which are all that old clients read


class ResponseWriter:
    """Serializes the responses to calls that share a plan."""

    def __init__(self, name: str, version: str, signature_name: str, plan: Plan) -> None:
        self.plan = plan
        self.version = version
        spec = ModelSpec(name=name, version={"value": int(version)}, signature_name=signature_name)
        self._model_spec = PredictResponse(model_spec=spec).SerializeToString()
        self._outputs = [(x.name, x.datatype, BY_DATATYPE[x.datatype].typed_field) for x in plan.outputs]

    def write(self, answering: Answering, outputs: Sequence[Tensor]) -> bytes:
        pieces: list[Raw] = []
        total = 0
        hold = None
        try:
            for (name, datatype, typed_field), (shape, raw) in zip(self._outputs, outputs, strict=True):
                field = "tensor_content" if answering.in_tensor_content else typed_field
                if field in _RAW_FIELDS and datatype is not BYTES:
                    values, size = [raw], len(raw)
                else:
                    hold = hold or Hold(answering.traffic)
                    values = _gathered(_converted(raw, datatype, field), hold, len(raw) > SMALL_BYTES)
                    size = sum(map(len, values))
                pieces += _before_values(name, datatype, shape, field, size), *values
                total += size
            check_response_size(total)
            pieces.append(self._model_spec)
            return b"".join(pieces)
        finally:
            if hold and hold.memory:  # The transport counts the answer from here on.
                hold.release()


@lru_cache(maxsize=4096)
def _before_values(name: str, datatype: Datatype, shape: tuple[int, ...], field: str, size: int) -> bytes:
    """Return the start of an entry of `outputs`, which `size` bytes of values complete."""
    dims = [{"size": each} for each in shape]
    tensor = TensorProto(dtype=BY_DATATYPE[datatype].number, tensor_shape={"dim": dims}).SerializeToString()
    if size and field != "string_val":  # Each string has a prefix of its own.
        tensor += field_prefix(TensorProto.DESCRIPTOR.fields_by_name[field].number, size)
    entry = PredictResponse.OutputsEntry(key=name).SerializeToString()
    entry += field_prefix(PredictResponse.OutputsEntry.VALUE_FIELD_NUMBER, len(tensor) + size) + tensor
    return field_prefix(PredictResponse.OUTPUTS_FIELD_NUMBER, len(entry) + size) + entry


def _gathered(pieces: Iterator[Raw], hold: Hold, is_large: bool) -> list[Raw]:
    """A negative byte takes ten as a varint, so large values are counted as they grow."""
    if not is_large:
        return list(pieces)
    gathered = []
    for piece in pieces:
        memory = hold.memory + 2 * len(piece)  # It is copied into the response.
        check_response_size(memory // 2)
        if not hold.keep(memory, memory):
            raise no_room("answer")
        gathered.append(piece)
    return gathered


def _converted(raw: Raw, datatype: Datatype, field: str) -> Iterator[Raw]:
    if datatype is BYTES:
        return _string_fields(raw) if field == "string_val" else _string_list(raw)
    numbers = np.frombuffer(raw, np.uint16 if field == "half_val" else datatype.dtype)
    starts = range(0, len(numbers), _NUMBERS_IN_A_PIECE)
    return (_varints(numbers[start : start + _NUMBERS_IN_A_PIECE]) for start in starts)


def _varints(numbers: Array) -> bytes:
    """Pack integers. A negative one counts as its 64 bits."""
    rest = numbers.astype(np.uint64)
    if len(numbers) <= _FEW_NUMBERS:
        field = TensorPiece(int_val=rest.tolist()).SerializeToString()
        return field[content_span(field, 0)[0] :]
    width = len(encode_varint(int(rest.max())))
    digits = np.empty((len(rest), width), np.uint8)
    is_used = np.ones((len(rest), width), np.bool_)
    for place in range(width - 1):
        goes_on = rest > 0x7F
        digits[:, place] = rest.astype(np.uint8) | goes_on.view(np.uint8) * np.uint8(0x80)
        is_used[:, place + 1] = goes_on
        rest >>= np.uint64(7)
    digits[:, -1] = rest
    return digits[is_used].tobytes()


def _string_fields(raw: Raw) -> Iterator[Raw]:
    for elements in elements_in_pieces(raw):
        if len(elements) == 1:  # It may be long.
            yield field_prefix(TensorProto.STRING_VAL_FIELD_NUMBER, len(elements[0]))
            yield elements[0]
        else:
            yield TensorProto(string_val=map(bytes, elements)).SerializeToString()


def _string_list(raw: Raw) -> Iterator[Raw]:
    """In `tensor_content`, all the lengths come first."""
    for elements in elements_in_pieces(raw):
        yield b"".join([encode_varint(len(element)) for element in elements])
    for elements in elements_in_pieces(raw):
        yield elements[0] if len(elements) == 1 else b"".join(elements)
