"""From the tf.Examples of a request to a vector of strings. Only the model parses them."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from graphferry.protos.tf_serving import ClassificationRequest, Input, UnparsedExamples
from graphferry.server.core.aside import Pause
from graphferry.server.core.calls import Value
from graphferry.server.core.contents import Raw
from graphferry.server.core.datatypes import BYTES
from graphferry.server.protocols.large_requests import LargeField, Span, Walk, pieces

_INPUT = ClassificationRequest.INPUT_FIELD_NUMBER  # the same in all three requests
_PLAIN_LIST = Input.EXAMPLE_LIST_FIELD_NUMBER
_LIST_WITH_CONTEXT = Input.EXAMPLE_LIST_WITH_CONTEXT_FIELD_NUMBER
_LENGTH_BYTES = 4  # before each string
_COPIED_BYTES = 1 << 20  # at once, so that other threads can run
_PIECE_BYTES = 32 << 10  # that protobuf splits at once


def tensor_bytes(examples: Iterable[Raw], context: Raw) -> int:
    """Return the size of `example_tensor`, which a context can make far larger than the request."""
    return sum(_LENGTH_BYTES + len(context) + len(example) for example in examples)


def example_tensor(examples: Iterable[Raw], context: Raw = b"") -> Value:
    """The context goes before each example. That merges them, and the example's own features win."""
    contents = io.BytesIO()
    count = 0
    for example in examples:
        count += 1
        contents.write((len(context) + len(example)).to_bytes(_LENGTH_BYTES, "little"))
        _copy(context, contents)
        _copy(example, contents)
    return Value(BYTES, (count,), contents.getvalue())


def merged(messages: Iterable[Raw]) -> bytes:
    whole = io.BytesIO()
    for message in messages:
        _copy(message, whole)
    return whole.getvalue()


def _copy(source: Raw, target: io.BytesIO) -> None:
    if len(source) <= _COPIED_BYTES:
        target.write(source)
        return
    for start in range(0, len(source), _COPIED_BYTES):
        target.write(source[start : start + _COPIED_BYTES])


@dataclass
class _Members:
    """One field of a message that may come in several parts. Each iteration walks them again."""

    payload: bytes
    pause: Pause
    name: str
    parts: list[Span] = field(default_factory=list)

    def __iter__(self) -> Iterator[Raw]:
        for span in self.parts:
            for piece in pieces(self.payload, span, UnparsedExamples, _PIECE_BYTES):
                self.pause()
                if not isinstance(piece, LargeField):
                    yield from getattr(piece, self.name)
                elif piece.name == self.name:
                    yield piece.content


def split_request(payload: bytes, pause: Pause) -> tuple[bytes, Iterable[Raw], Iterable[Raw]]:
    """Return a request without its input, its examples, and the parts of their context.

    This, or iterating over those, raises `Damaged` or `DecodeError` for a broken message.
    """
    walk = Walk(payload, pause)
    header: list[bytes] = []
    examples = _Members(payload, pause, "examples")
    kind = _PLAIN_LIST
    for _, input_span in walk.apart((0, len(payload)), (_INPUT,), header):
        for number, span in walk.apart(input_span, (_PLAIN_LIST, _LIST_WITH_CONTEXT), []):
            if number != kind:  # as in any oneof, the later kind replaces the earlier
                kind = number
                examples.parts.clear()
            examples.parts.append(span)
    return (
        b"".join(header),
        examples,
        replace(examples, name="context") if kind == _LIST_WITH_CONTEXT else (),
    )
