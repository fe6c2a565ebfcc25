"""A file's FlexBuffers: the options of custom operators, and the signatures in an early file's metadata."""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Iterator
from typing import Any

from flatbuffers import flexbuffers
from google.protobuf.message import DecodeError

from graphferry.exporter.tensorflow.definitions import attribute_value
from graphferry.exporter.tensorflow.tensors import text
from graphferry.exporter.tflite.reading.flatbuffer import Damaged
from graphferry.protos import tensorflow as messages

# What the library raises for bytes that are no FlexBuffer.
_MALFORMED = (AssertionError, LookupError, OverflowError, RecursionError, TypeError, ValueError, struct.error)
_MOST_BYTES_DECODED = 1 << 16  # Parts may be shared, so the work can grow with the square of the size.


def custom_attributes(options: bytes) -> dict[str, Any]:
    """Return the entries of a map, less the converter's own. Anything else is one attribute, of bytes."""
    if 0 < len(options) <= _MOST_BYTES_DECODED:
        with contextlib.suppress(*_MALFORMED):
            root = flexbuffers.GetRoot(options)
            if root.IsMap:
                entries = _plain(root, iter(range(len(options))))
                return {key: value for key, value in entries.items() if not key.startswith("_")}
    return {"custom_options": options} if options else {}


def _plain(item: flexbuffers.Ref, allowance: Iterator[int]) -> Any:
    if next(allowance, None) is None:
        raise ValueError("it has more values than bytes")
    if item.IsMap:
        pairs = zip(item.AsMap.Keys, item.AsMap.Values, strict=True)
        return {key.AsKey: _plain(value, allowance) for key, value in pairs}
    if item.IsVector or item.IsTypedVector:
        return [_plain(each, allowance) for each in (item.AsVector if item.IsVector else item.AsTypedVector)]
    return text(item.AsStringBytes) if item.IsString else item.Value


def flex_attributes(op_type: str, options: bytes) -> dict[str, Any]:
    """A Flex operator's options are its name and then TensorFlow's node."""
    try:
        node = messages.NodeDef.FromString(flexbuffers.GetRoot(options).AsVector[1].AsStringBytes)
    except (*_MALFORMED, DecodeError):
        raise Damaged(f"the options of {op_type} are not TensorFlow's") from None
    return {key: attribute_value(node.attr[key]) for key in sorted(node.attr) if not key.startswith("_")}


def signature_definitions(data: bytes) -> dict[str, messages.SignatureDef]:
    try:
        entries = _plain(flexbuffers.GetRoot(data[:_MOST_BYTES_DECODED]), iter(range(len(data))))
        serialized = {key: item.encode() if isinstance(item, str) else item for key, item in entries.items()}
        return {key: messages.SignatureDef.FromString(item) for key, item in serialized.items()}
    except (*_MALFORMED, AttributeError, DecodeError):
        raise Damaged("the signatures in its metadata are not TensorFlow's") from None
