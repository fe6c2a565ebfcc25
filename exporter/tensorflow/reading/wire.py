"""Parse a protobuf file, in binary or text, and leave its large constants where they are."""

from __future__ import annotations

import codecs
import functools
import mmap
import re
from pathlib import Path
from typing import TypeVar

from google.protobuf import text_format
from google.protobuf.message import DecodeError, Message

from graphferry.errors import GraphferryError
from graphferry.protos import POOL
from graphferry.protos import tensorflow as messages
from graphferry.protos.wire import Damaged, without_large_fields

Parsed = TypeVar("Parsed", bound=Message)

_CONTENT = messages.TensorProto.DESCRIPTOR.fields_by_name["tensor_content"]
# A `#` inside a string starts no comment, so strings must be matched too.
_STRING_OR_COMMENT = re.compile(rb"""(?P<string>"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?)|#.*""")
# Our schema leaves out what we do not read. Of a node it has nearly all, so any other field there is a
# slip, which would leave a value at zero.
_MISSPELT_FIELD = re.compile(
    r'[.](NodeDef|AttrEntry|AttrValue|ListValue|TensorProto|TensorShapeProto|Dim)" has no field named '
    r'"(?!(experimental_\w+|name|version_number|(resource_handle|variant|float8)_val)")'
)


def parse_binary(path: Path, kind: type[Parsed]) -> Parsed:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            return kind.FromString(without_large_fields(data, kind.DESCRIPTOR, [_CONTENT], _pointer))
        except DecodeError:
            raise Damaged from None


def parse_text(path: Path, kind: type[Parsed]) -> Parsed:
    try:
        merge = functools.partial(
            text_format.Merge, _decoded(path.read_bytes()), allow_unknown_extension=True, descriptor_pool=POOL
        )
        try:
            return merge(kind())
        except text_format.ParseError as error:
            if _MISSPELT_FIELD.search(str(error)):
                raise
        return merge(kind(), allow_unknown_field=True)
    except RecursionError:
        raise GraphferryError("its messages nest too deeply") from None
    except (text_format.ParseError, ValueError) as error:
        raise GraphferryError(f"its text is cut off or damaged: {error!s:.200}") from None


def _decoded(data: bytes) -> str:
    """Editors on Windows add a mark, and some save as UTF-16. Only a comment may be in another encoding."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    if b"\n" not in data:  # Lines end as on an old Mac, and a comment would otherwise never end.
        data = data.replace(b"\r", b"\n")
    if data.isascii():
        return data.decode()
    code = _STRING_OR_COMMENT.sub(rb"\g<string>", data.removeprefix(codecs.BOM_UTF8))
    try:
        return code.decode()
    except UnicodeDecodeError as error:
        line = code.count(b"\n", 0, error.start) + 1
        byte = code[error.start]
        raise GraphferryError(
            f"line {line} has the byte 0x{byte:02x}, which is not UTF-8. Save the file as UTF-8, "
            f"or write \\{byte:o} if a string is meant to hold that byte"
        ) from None


def _pointer(offset: int, length: int) -> bytes:
    return bytes(messages.TensorProto(content_offset=offset, content_size=length).SerializeToString())
