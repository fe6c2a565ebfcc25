"""The tf.Examples of a :classify or :regress call. Each feature's kind is that of its JSON values."""

from typing import Any, NamedTuple

from graphferry.protos.tensorflow import Example, Feature
from graphferry.server.core.status import invalid, quote
from graphferry.server.protocols.tf_serving.rest.documents import (
    ARRAYS,
    OBJECTS,
    filled_array,
    is_binary,
    pieces_of,
)
from graphferry.server.transport.json_bodies.elements import quoted, read_bytes

_KINDS = {bool: "int64", int: "int64", float: "float", str: "bytes"}


class Examples(NamedTuple):
    """Each is serialized."""

    examples: list[bytes]
    context: bytes


def read_examples(document: dict[str, Any]) -> Examples:
    try:
        context = _example(document.get("context", {}))
        return Examples([_example(each) for each in filled_array(document, "examples")], context)
    except UnicodeEncodeError:
        raise invalid("an example has a string with half of a surrogate pair") from None
    except OverflowError:
        raise invalid("an example has a number that is too large for a double") from None


def _example(features: Any) -> bytes:
    if not isinstance(features, OBJECTS):
        raise invalid(f"Example must be JSON object but got {quoted(features)}")
    example = Example()
    for name, values in features.items():
        name.encode()  # fails on half of a surrogate pair
        feature = example.features.feature[name]
        feature.Clear()  # of two with one name, the last counts
        for piece in pieces_of(values) if isinstance(values, ARRAYS) else [[values]]:
            _extend(feature, name, piece)
    return example.SerializeToString()


def _extend(feature: Feature, name: str, values: list[Any]) -> None:
    if not values:
        return
    kinds = [_kind(name, value) for value in values]
    kind = (feature.WhichOneof("kind") or kinds[0]).removesuffix("_list")
    if set(kinds) != {kind}:
        advice = ". A float needs its point, as in 1.0" if {kind, *kinds} == {"int64", "float"} else ""
        raise invalid(f"Unexpected element type in feature: {name[:200]} expecting type: {kind}{advice}")
    if kind == "int64":
        feature.int64_list.value.extend(map(int, values))
    elif kind == "float":
        feature.float_list.value.extend(list(map(float, values)))
    else:
        what = f"feature {quote(name)}"
        feature.bytes_list.value.extend([read_bytes(what, value, is_base64=False) for value in values])


def _kind(name: str, value: Any) -> str:
    if type(value) is int and not -(2**63) <= value < 2**63:
        if not 0 < value < 2**64:
            return "float"  # as TensorFlow Serving's parser reads it
        raise invalid(f"Feature: {name[:200]} has uint64_t element. Only int64_t is supported.")
    if kind := _KINDS.get(type(value)):
        return kind
    if is_binary(value):
        return "bytes"
    json_type = "Null" if value is None else "Array" if isinstance(value, ARRAYS) else "Object"
    raise invalid(f"Feature: {name[:200]} has element with unexpected JSON type: {json_type}")
