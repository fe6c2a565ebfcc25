"""Any serialized PredictRequest, read a piece at a time."""

from collections.abc import Iterator

from graphferry.protos.tensor_piece import TensorPiece
from graphferry.protos.tf_serving import PredictRequest
from graphferry.server.core.aside import Pause
from graphferry.server.core.contents import BadContents, Raw
from graphferry.server.core.plan import GivenInput
from graphferry.server.core.signature import MAX_RANK
from graphferry.server.core.status import StatusError, invalid
from graphferry.server.protocols import large_requests
from graphferry.server.protocols.large_requests import LargeField, Span, Walk
from graphferry.server.protocols.tf_serving import dtypes
from graphferry.server.protocols.tf_serving.predict_header import Header
from graphferry.server.protocols.tf_serving.tensor_values import Unpacking, from_content, from_typed

_PIECE_BYTES = 8 << 10
_INPUTS = PredictRequest.INPUTS_FIELD_NUMBER
_VALUE = PredictRequest.InputsEntry.VALUE_FIELD_NUMBER


class GivenTensor:
    """A TensorProto, whose dtype and shape may come anywhere among its values. So it is read twice."""

    def __init__(self, name: str, payload: bytes, spans: list[Span], pause: Pause) -> None:
        self._name = name
        self._payload = payload
        self._spans = spans  # A message that comes several times is merged.
        self._pause = pause
        self._dtype = 0
        self._shape: list[int] = []
        self._content: Raw = b""
        for piece in self._pieces():
            if isinstance(piece, LargeField):
                self._note_large_field(piece)
            else:
                self._note(piece)

    def described(self) -> GivenInput:
        if min(self._shape, default=0) < 0:
            raise self._parsing_error(f"has shape {self._shape}; expected no negative size")
        dtype = dtypes.BY_NUMBER.get(self._dtype)
        datatype = dtype.datatype.name if dtype else dtypes.dtype_name(self._dtype)
        return GivenInput(self._name, datatype, self._shape)

    def unpack(self, work: Unpacking) -> Raw:
        """Return the raw contents, once a plan has accepted the dtype."""
        dtype = dtypes.BY_NUMBER[self._dtype]
        if not self._content:
            wire_bytes = sum(end - start for start, end in self._spans)
            return from_typed(self._pieces(), wire_bytes, dtype, self._shape, work)
        try:
            return from_content(self._content, dtype.datatype, self._shape, work)
        except BadContents as problem:
            raise self._parsing_error(f"{problem}, in its tensor_content") from None

    def _pieces(self) -> Iterator[TensorPiece | LargeField]:
        for span in self._spans:
            for piece in large_requests.pieces(self._payload, span, TensorPiece, _PIECE_BYTES):
                self._pause()
                yield piece

    def _note(self, piece: TensorPiece) -> None:
        if piece.HasField("dtype"):
            self._dtype = piece.dtype
        if piece.HasField("tensor_content"):
            self._content = piece.tensor_content
        self._add_dims(piece.tensor_shape)

    def _note_large_field(self, field: LargeField) -> None:
        if field.name == "tensor_content":
            self._content = field.content
        elif field.name == "tensor_shape":
            if len(field.content) > large_requests.MAX_HEADER_BYTES:
                raise large_requests.header_too_large()
            self._add_dims(TensorPiece.Shape.FromString(bytes(field.content)))

    def _add_dims(self, shape: TensorPiece.Shape) -> None:
        if len(self._shape) + len(shape.dim) > MAX_RANK:
            raise self._parsing_error(f"has over {MAX_RANK} dimensions")
        self._shape += [dim.size for dim in shape.dim]

    def _parsing_error(self, problem: str) -> StatusError:
        return invalid(f"tensor parsing error: {self._name[:200]} {problem}")


def split(payload: bytes, pause: Pause) -> tuple[Header, list[GivenTensor]]:
    """Return the header, and a tensor for each of its inputs.

    Raises `Damaged`, `DecodeError` or `StatusError`.
    """
    walk = Walk(payload, pause)
    others: list[bytes] = []
    tensors = {}
    for _, entry in walk.apart((0, len(payload)), (_INPUTS,), others):
        key: list[bytes] = []
        spans = [span for _, span in walk.apart(entry, (_VALUE,), key)]
        name = PredictRequest.InputsEntry.FromString(b"".join(key)).key
        tensors[name] = GivenTensor(name, payload, spans, pause)  # Of equal keys, the last counts.
    ordered = [tensors[name] for name in sorted(tensors)]
    return Header(b"".join(others), [tensor.described() for tensor in ordered]), ordered
