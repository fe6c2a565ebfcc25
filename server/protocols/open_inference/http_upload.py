"""Inference on a file that is sent as it is: as the whole body, or in a form."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from email.message import Message
from email.parser import HeaderParser
from typing import NamedTuple

import numpy as np

from graphferry.server.core.contents import Raw, to_raw
from graphferry.server.core.datatypes import BYTES
from graphferry.server.core.plan import GivenInput, Plan
from graphferry.server.core.signature import Signature, TensorSpec
from graphferry.server.core.status import invalid, listing, quote
from graphferry.server.protocols.open_inference.http_call import HttpCall
from graphferry.server.protocols.open_inference.http_json import read_data

MAX_FIELDS = 1024
_MAX_HEADER_BYTES = 8192  # of a form's part

_OPENS_AN_OBJECT = re.compile(rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*\{")
_NEVER_IN_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_SEARCHED_BYTES = 1024
# curl sends the second unless it is told otherwise, and some libraries the third.
_TYPES_OF_JSON = ("application/json", "application/x-www-form-urlencoded", "")


def is_upload(body: bytes, content_type: str, json_length: str | None) -> bool:
    """Whether the body is something other than the protocol's JSON. Mistyped JSON must not pass for text."""
    if json_length is not None:
        return json_length == "0"  # Triton's raw binary request
    if not body or _OPENS_AN_OBJECT.match(body):
        return False
    is_binary = _NEVER_IN_TEXT.search(body, endpos=_SEARCHED_BYTES) is not None
    return is_binary or content_type.partition(";")[0].strip().lower() not in _TYPES_OF_JSON


class _Field(NamedTuple):
    name: str
    value: bytes
    is_file: bool  # which goes to the model's only input, if its name is no input's


class Upload(HttpCall):
    """Each file is one row of a BYTES input. Other fields, and the URL's query, give other inputs."""

    def __init__(
        self, model_name: str, model_version: str, body: bytes, content_type: str, query: Mapping[str, str]
    ) -> None:
        super().__init__(model_name, model_version)
        self.sends_files = True
        self._fields = [_Field(name, text.encode(errors="replace"), False) for name, text in query.items()]
        header = Message()
        header["Content-Type"] = content_type
        if header.get_content_type() == "multipart/form-data":
            self._fields += _form_fields(body, header.get_boundary(""))
        else:
            self._fields.append(_Field("", body, is_file=True))

    def _checked(self, signature: Signature) -> tuple[Plan, Sequence[Raw]]:
        values: dict[str, list[bytes]] = {}
        for name, value, is_file in self._fields:
            is_known = name in signature.inputs or name in signature.defaults
            spec = _input_for_files(signature) if is_file and not is_known else signature.input(name)
            values.setdefault(spec.name, []).append(value)
        inputs, contents = [], []
        for name, rows in values.items():
            spec = signature.input(name)
            shape = _shape(spec, len(rows))
            inputs.append(GivenInput(name, spec.datatype.name, shape))
            contents.append(_contents(spec, rows))
        return Plan(signature, inputs, ()), contents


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


def _contents(spec: TensorSpec, rows: Sequence[bytes]) -> bytes:
    if spec.datatype is BYTES:
        return to_raw(np.array(rows, object), BYTES)
    what = f"input {spec.name!r}"
    return read_data(what, [_number(what, row) for row in rows], spec.datatype, [len(rows)])


def _number(what: str, text: bytes) -> bool | int | float:
    """Read a field as people type it: JSON would refuse `.5`."""
    if text.strip().lower() in (b"true", b"false"):
        return text.strip().lower() == b"true"
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    raise invalid(f"{what} is {quote(text[:200].decode(errors='replace'))}; expected a number, true or false")


def _form_fields(body: bytes, boundary: str) -> Iterator[_Field]:
    """aiohttp reads forms only from a stream, and `email` goes through a file line by line."""
    _, *parts = (b"\r\n" + body).split(b"\r\n--" + boundary.encode(errors="replace"), MAX_FIELDS + 1)
    if not boundary or not parts or not parts.pop().startswith(b"--"):
        raise invalid(f"the form is cut short, lacks its boundary, or has over {MAX_FIELDS} fields")
    for part in parts:
        end = part.find(b"\r\n\r\n", 0, _MAX_HEADER_BYTES)
        headers = HeaderParser().parsestr(part[: max(end, 0)].lstrip().decode(errors="replace"))
        name = headers.get_param("name", header="Content-Disposition")
        if not isinstance(name, str):
            raise invalid("a field of the form has no name")
        yield _Field(name, part[end + 4 :], is_file=headers.get_filename() is not None)
