"""A large gRPC request, read a piece at a time and off the thread that accepts calls.

Protobuf would hold the interpreter for all of it, and might take many times its size in memory.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeVar

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError, Message
from grpc import StatusCode

from graphferry.protos.wire import LENGTH_DELIMITED, Damaged, field_prefix, fields
from graphferry.server.core.aside import Aside, Pause
from graphferry.server.core.job import Cancel, Metadata, Reply
from graphferry.server.core.status import StatusError
from graphferry.server.core.traffic import Hold, no_room
from graphferry.server.protocols.dispatch import Dispatcher, Request

MAX_HEADER_BYTES = 1 << 20  # everything in a request but its tensors' elements

_FIELDS_BETWEEN_PAUSES = 256
_GUESSES = 4  # at where a field starts; a wrong one costs far less than a walk in Python
_FIXED_WIDTHS = {
    FieldDescriptor.TYPE_FLOAT: 4,
    FieldDescriptor.TYPE_FIXED32: 4,
    FieldDescriptor.TYPE_DOUBLE: 8,
    FieldDescriptor.TYPE_FIXED64: 8,
}
_DELIMITED_TYPES = (FieldDescriptor.TYPE_BYTES, FieldDescriptor.TYPE_MESSAGE)

Span = tuple[int, int]  # of the request's bytes
Piece = TypeVar("Piece", bound=Message)


def start_aside(
    aside: Aside,
    dispatcher: Dispatcher,
    parse: Callable[[Hold, Pause, bytes], Request[bytes]],
    payload: bytes,
    reply: Reply[bytes],
    metadata: Metadata,
) -> Cancel:
    """`parse` gets a hold that has the request in transit, and that is released with the reply."""
    hold = Hold(dispatcher.traffic)
    if not hold.reserve(len(payload), 0):  # the transport counts the payload's memory
        return dispatcher.refuse(no_room("request"), reply)

    def release_and_reply(answer: bytes | StatusError) -> None:
        hold.release()
        reply(answer)

    def start(pause: Pause) -> Cancel:
        return dispatcher.start(partial(parse, hold, pause), payload, release_and_reply, metadata)

    return aside.start(start)


def header_too_large() -> StatusError:
    message = f"the request has over {MAX_HEADER_BYTES} bytes beside its tensors' elements"
    return StatusError(StatusCode.RESOURCE_EXHAUSTED, message)


class Walk:
    """Goes through a request's messages, and tells their bulky fields from the rest, which is its header."""

    def __init__(self, payload: bytes, pause: Pause) -> None:
        self._payload = payload
        self._pause = pause
        self._header_bytes = 0
        self._count = 0

    def apart(self, span: Span, numbers: tuple[int, ...], kept: list[bytes]) -> Iterator[tuple[int, Span]]:
        """Yield the number and the content of each field among `numbers`, and add the others to `kept`.

        Raises `Damaged`, or `StatusError` if the header is too large.
        """
        payload = self._payload
        for number, first, content, last in fields(payload, *span):
            is_apart = number in numbers and payload[first] & 7 == LENGTH_DELIMITED
            self._header_bytes += (content if is_apart else last) - first
            if self._header_bytes > MAX_HEADER_BYTES:
                raise header_too_large()
            if self._count % _FIELDS_BETWEEN_PAUSES == 0:
                self._pause()
            self._count += 1
            if is_apart:
                yield number, (content, last)
            else:
                kept.append(payload[first:last])


class LargeField(NamedTuple):
    """A string, a message or packed floats."""

    name: str
    content: memoryview


def pieces(payload: bytes, span: Span, kind: type[Piece], piece_bytes: int) -> Iterator[Piece | LargeField]:
    """Yield a message, a few fields or numbers at a time. Raises `Damaged` or `DecodeError`."""
    start, end = span
    while end - start > piece_bytes:
        number, _, content, last = next(fields(payload, start, end))
        if last - start <= piece_bytes:
            piece, start = _small_fields(payload, start, kind, piece_bytes, end)
            yield piece
            continue
        start = last
        field = kind.DESCRIPTOR.fields_by_number.get(number)
        if field is None:
            continue
        width = _FIXED_WIDTHS.get(field.type)
        if width and (last - content) % width:
            raise Damaged
        if width or field.type in _DELIMITED_TYPES:
            yield LargeField(field.name, memoryview(payload)[content:last])
        else:
            for numbers in _packed_varints(payload, content, last, piece_bytes):
                yield kind.FromString(field_prefix(number, len(numbers)) + numbers)
    if start < end:
        yield kind.FromString(payload[start:end])


def _small_fields(
    payload: bytes, start: int, kind: type[Piece], piece_bytes: int, end: int
) -> tuple[Piece, int]:
    """Parse some whole fields, of which the first is small, and return where they end."""
    # Guess that a field starts at a byte like the first one's tag. Only a right guess parses.
    guess = start + piece_bytes
    for _ in range(_GUESSES):
        guess = payload.rfind(payload[start], start + piece_bytes // 2, guess)
        if guess < 0:
            break
        with suppress(DecodeError):
            return kind.FromString(payload[start:guess]), guess
    stop = start
    for _, _, _, last in fields(payload, start, end):
        if last - start > piece_bytes:
            break
        stop = last
    return kind.FromString(payload[start:stop]), stop


def _packed_varints(payload: bytes, start: int, end: int, piece_bytes: int) -> Iterator[bytes]:
    while start < end:
        stop = min(start + piece_bytes, end)
        latest = min(stop + 10, end)
        while stop < latest and payload[stop - 1] > 0x7F:  # only a number's last byte lacks the top bit
            stop += 1
        yield payload[start:stop]
        start = stop
