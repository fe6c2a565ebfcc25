"""Inference on a file that is sent as it is: as the whole body, or in a form."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from email.message import Message
from email.parser import HeaderParser
from itertools import chain, pairwise
from typing import NamedTuple

from graphferry.server.core.contents import Raw, elements_in_pieces, joined_elements
from graphferry.server.core.datatypes import BYTES
from graphferry.server.core.plan import GivenInput, Plan
from graphferry.server.core.signature import Signature, TensorSpec
from graphferry.server.core.status import invalid, listing, quote
from graphferry.server.protocols.open_inference.http_call import HttpCall
from graphferry.server.transport.json_bodies.elements import read_numbers

MAX_FIELDS = 1024
_MAX_HEADER_BYTES = 8192  # of a form's part
_MAX_SEMICOLONS = 64
_MAX_NUMBER_BYTES = 8192
_STEP_BYTES = 1 << 20  # A search lets no other thread run.

_OPENS_AN_OBJECT = re.compile(rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*\{")
_NEVER_IN_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_SEARCHED_BYTES = 1024
# curl sends the second unless it is told otherwise, and some libraries the third.
_TYPES_OF_JSON = ("application/json", "application/x-www-form-urlencoded", "")


def is_upload(body: bytes, content_type: str, json_length: str | None) -> bool:
    """Whether the body is something other than the protocol's JSON. Mistyped JSON must not pass for text."""
    if json_length is not None:
        return json_length == "0"  # Triton's raw binary request
    if not body or _OPENS_AN_OBJECT.match(body, endpos=_STEP_BYTES):
        return False
    is_binary = _NEVER_IN_TEXT.search(body, endpos=_SEARCHED_BYTES) is not None
    return is_binary or content_type.partition(";")[0].strip().lower() not in _TYPES_OF_JSON


class _Field(NamedTuple):
    name: str
    value: Raw
    is_file: bool  # which goes to the model's only input, if its name is no input's


class Upload(HttpCall):
    """Each file is one row of a BYTES input. Other fields, and the URL's query, give other inputs."""

    def __init__(
        self, model_name: str, model_version: str, body: bytes, content_type: str, query: Mapping[str, str]
    ) -> None:
        super().__init__(model_name, model_version)
        self.response.is_readable = True
        self.unchecked_bytes = self.memory = len(body)
        self._fields = [_Field(name, text.encode(errors="replace"), False) for name, text in query.items()]
        header = Message()
        header["Content-Type"] = content_type
        if header.get_content_type() == "multipart/form-data":
            with _reading_parameters(content_type):
                boundary = header.get_boundary("")
            self._fields += _form_fields(body, boundary)
        else:
            self._fields.append(_Field("", memoryview(body), is_file=True))

    def _checked(self, signature: Signature) -> tuple[Plan, Sequence[Raw]]:
        places: dict[str, list[int]] = {}  # of each input's fields
        for place, (name, _, is_file) in enumerate(self._fields):
            is_known = name in signature.inputs or name in signature.defaults
            spec = _input_for_files(signature) if is_file and not is_known else signature.input(name)
            places.setdefault(spec.name, []).append(place)
        inputs, contents = [], []
        for name, rows in places.items():
            spec = signature.input(name)
            inputs.append(GivenInput(name, spec.datatype.name, _shape(spec, len(rows))))
            contents.append(_contents(spec, [self._fields[place].value for place in rows]))
            self._move_fields(rows, spec, contents[-1])
        return Plan(signature, inputs, ()), contents

    def _move_fields(self, places: list[int], spec: TensorSpec, contents: bytes) -> None:
        """Let go of the body. The fields are needed again only if the model's version changes."""
        if spec.datatype is BYTES:
            values = list(chain.from_iterable(elements_in_pieces(memoryview(contents))))
        else:
            values = [bytes(self._fields[place].value) for place in places]
        for place, value in zip(places, values, strict=True):
            self._fields[place] = self._fields[place]._replace(value=value)


def _input_for_files(signature: Signature) -> TensorSpec:
    candidates = [spec for spec in signature.inputs.values() if spec.datatype is BYTES]
    if not candidates:
        raise invalid("the body is not JSON, and the model has no BYTES input that could take it as a file")
    if len(candidates) > 1:
        names = listing(spec.name for spec in candidates)
        raise invalid(f"the body is not JSON, and a file could be for any of {names}: name it in a form")
    return candidates[0]


def _shape(spec: TensorSpec, rows: int) -> list[int]:
    """Each value is a row with one element."""
    if spec.shape == () and rows == 1:
        return []
    return [rows, *(1 for _ in (spec.shape or ())[1:])]


def _contents(spec: TensorSpec, rows: Sequence[Raw]) -> bytes:
    if spec.datatype is BYTES:
        return joined_elements(rows)
    what = f"input {spec.name!r}"
    return read_numbers(
        what, [_number(what, bytes(row[: _MAX_NUMBER_BYTES + 1])) for row in rows], spec.datatype, [len(rows)]
    )


def _number(what: str, text: bytes) -> bool | int | float:
    """Read a field as people type it: JSON would refuse `.5`."""
    if len(text) <= _MAX_NUMBER_BYTES:
        if text.strip().lower() in (b"true", b"false"):
            return text.strip().lower() == b"true"
        for kind in (int, float):
            with contextlib.suppress(ValueError):
                return kind(text)
    raise invalid(f"{what} is {quote(text[:200].decode(errors='replace'))}; expected a number, true or false")


def _form_fields(body: bytes, boundary: str) -> Iterator[_Field]:
    """aiohttp reads forms only from a stream, and `email` goes through a file line by line."""
    for start, end in _parts(body, boundary):
        headers_end = body.find(b"\r\n\r\n", start, min(end, start + _MAX_HEADER_BYTES))
        text = body[start : max(start, headers_end)].lstrip().decode(errors="replace")
        headers = HeaderParser().parsestr(text)
        with _reading_parameters(text):
            name, file_name = headers.get_param("name", header="Content-Disposition"), headers.get_filename()
        if not isinstance(name, str):
            raise invalid("a field of the form has no name")
        value = memoryview(body)[headers_end + 4 : end]
        yield _Field(name, value, is_file=file_name is not None)


@contextlib.contextmanager
def _reading_parameters(headers: str) -> Iterator[None]:
    """`email` passes on the errors of a parameter's encoding, and is slow with many semicolons."""
    if headers.count(";") > _MAX_SEMICOLONS:
        raise invalid(f"the headers of a form or of its field have over {_MAX_SEMICOLONS} semicolons")
    try:
        yield
    except (TypeError, ValueError):
        raise invalid(f"the form's header {quote(headers)} has a parameter that cannot be decoded") from None


def _parts(body: bytes, boundary: str) -> list[tuple[int, int]]:
    """Return where each of a form's parts starts and ends."""
    delimiter = b"\r\n--" + boundary.encode(errors="replace")
    starts = [len(delimiter) - 2] if body.startswith(delimiter[2:]) else []  # The first needs no line break.
    position = starts[0] if starts else 0
    while position < len(body) and len(starts) <= MAX_FIELDS:
        found = body.find(delimiter, position, position + _STEP_BYTES + len(delimiter))
        if found < 0:
            position += _STEP_BYTES
        else:
            position = found + len(delimiter)
            starts.append(position)
    if not boundary or not starts or not body.startswith(b"--", starts[-1]):
        raise invalid(f"the form is cut short, lacks its boundary, or has over {MAX_FIELDS} fields")
    return [(start, following - len(delimiter)) for start, following in pairwise(starts)]
