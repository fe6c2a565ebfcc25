"""A request's JSON, and its fields."""

from typing import Any, TypeVar, cast

from graphferry.server.core.status import invalid
from graphferry.server.transport.json_bodies.reader import LongArray, LongObject, parse

MAX_JSON_BYTES = 16 << 20

_JSON_NAMES = {
    dict: "an object",
    list: "an array",
    str: "a string",
    bool: "true or false",
    int: "a whole number",
}

T = TypeVar("T")


def read_json(body: bytes, advice: str = "", end: int | None = None) -> dict[str, Any]:
    """Parse the body, or its start up to `end`. `advice` ends the error for what is not JSON."""
    if (len(body) if end is None else end) > MAX_JSON_BYTES:
        raise invalid(
            f"the JSON is over its limit of {MAX_JSON_BYTES} bytes; send large tensors as binary data"
        )
    try:
        return expect(parse(body[:end]), dict, "the body")
    except ValueError as error:
        raise invalid(f"the body is not JSON: {error}{advice}") from None


def parsing_cost(size: int, limit: int = MAX_JSON_BYTES) -> int:
    """Return the most memory that reading so much JSON takes, besides the text. None over `limit` is read.

    The pieces that are open at one time take many times their size. Of the rest, `0,` becomes eight bytes,
    and a long string with one emoji takes four bytes a character, in more than one copy.
    """
    return min(48 * size, 24 << 20) + 11 * min(size, limit)


def field(owner: dict[str, Any], key: str, kind: type[T], default: T | None = None) -> T:
    return expect(default if owner.get(key) is None else owner[key], kind, f"`{key}`")


def expect(value: Any, kind: type[T], what: str) -> T:
    """Return the value if it is of that kind. An array may be a long one, which can only be iterated."""
    if type(value) is kind:
        return value
    if kind is list and isinstance(value, LongArray):
        return cast(T, value)
    if kind is dict and isinstance(value, LongObject):
        return cast(T, value.members())
    raise invalid(f"{what} must be {_JSON_NAMES[kind]}")
