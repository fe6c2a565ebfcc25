"""What the bodies of all calls have in common."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from graphferry.server.core.status import invalid
from graphferry.server.transport.json_bodies.documents import expect, parsing_cost
from graphferry.server.transport.json_bodies.reader import LongArray, LongObject, parse

MAX_BODY_BYTES = 128 << 20  # These routes have no binary form, and 32 pictures of 224 x 224 take 100 MB.

Array = list[Any] | LongArray
Object = dict[str, Any] | LongObject
ARRAYS, OBJECTS = (list, LongArray), (dict, LongObject)  # the same, for `isinstance`


def read_document(body: bytes) -> dict[str, Any]:
    if not body:
        raise invalid("JSON Parse error: The document is empty")
    if len(body) > MAX_BODY_BYTES:
        raise invalid(f"the JSON is over its limit of {MAX_BODY_BYTES} bytes; send large tensors over gRPC")
    try:
        return expect(parse(body), dict, "the body")
    except ValueError as error:
        cause = str(error).replace("Expecting value", "Invalid value")
        raise invalid(f"JSON Parse error: {cause}") from None


def reading_cost(size: int) -> int:
    return size + parsing_cost(size, MAX_BODY_BYTES)


def signature_name(document: dict[str, Any]) -> str:
    name = document.get("signature_name", "")
    if not isinstance(name, str):
        raise invalid("'signature_name' key must be a string value.")
    return name.encode(errors="replace").decode()


def filled_array(document: dict[str, Any], key: str) -> Array:
    array = document.get(key)
    if not isinstance(array, ARRAYS):
        raise invalid(f"Expecting {key!r} to be a list/array")
    if not (array.nesting[0] if isinstance(array, LongArray) else array):
        raise invalid(f"No values in {key!r} array")
    return array


def pieces_of(array: Array) -> Iterable[list[Any]]:
    """A long array or object is alone in its piece."""
    return array.pieces() if isinstance(array, LongArray) else [array]


def is_binary(value: Any) -> bool:
    """Whether the value is {"b64": STRING}, which stands for a string and not for named values."""
    match list(islice(value.items(), 2)) if isinstance(value, OBJECTS) else None:
        case [("b64", str())]:
            return True
    return False
