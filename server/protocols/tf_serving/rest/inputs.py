"""The tensors of a :predict call, from its rows or its columns. The signature gives their datatypes."""

import io
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from graphferry.server.core.datatypes import BYTES
from graphferry.server.core.plan import GivenInput
from graphferry.server.core.signature import Signature, TensorSpec
from graphferry.server.core.status import StatusError, invalid, listing, quote
from graphferry.server.protocols.tf_serving.rest.documents import (
    ARRAYS,
    OBJECTS,
    Array,
    Object,
    filled_array,
    is_binary,
    pieces_of,
)
from graphferry.server.transport.json_bodies.elements import Stray, pack_numbers, pack_strings, quoted
from graphferry.server.transport.json_bodies.reader import LongObject, flatten


class Inputs(NamedTuple):
    given: list[GivenInput]
    contents: list[bytes]
    are_named: bool = True  # by the caller


class _Tensor(NamedTuple):
    shape: list[int]
    raw: bytes


def read_inputs(document: dict[str, Any], signature: Signature) -> Inputs:
    if "instances" in document and "inputs" in document:
        raise invalid("Not formatted correctly: expecting only one of the keys 'inputs' and 'instances'")
    if "instances" not in document and "inputs" not in document:
        raise invalid("Missing 'inputs' or 'instances' key")
    is_by_rows = "instances" in document
    values: Any = filled_array(document, "instances") if is_by_rows else document["inputs"]
    are_named = _has_names(next(iter(values)) if is_by_rows else values)
    if not are_named:
        spec = only_input(signature)
        tensors = {spec.name: _read_tensor(spec, values)}
    elif is_by_rows:
        tensors = _read_rows(values, signature)
    else:
        tensors = _read_columns(values, signature)
    names = sorted(tensors)  # so that calls which list them in other orders can share a batch
    given = [
        GivenInput(name, signature.input(name).datatype.name, tuple(tensors[name].shape)) for name in names
    ]
    return Inputs(given, [tensors[name].raw for name in names], are_named)


def only_input(signature: Signature) -> TensorSpec:
    """Return the input that a value without a name is for."""
    candidates = [spec for spec in signature.inputs.values() if not spec.optional] or signature.listed_inputs
    if len(candidates) != 1:
        names = listing(spec.name for spec in candidates)
        raise invalid(f"a plain value or list is given, but expecting objects that name the inputs: {names}")
    return candidates[0]


def _has_names(value: Any) -> bool:
    return isinstance(value, OBJECTS) and not is_binary(value)


def _read_columns(columns: Object, signature: Signature) -> dict[str, _Tensor]:
    """Other names are passed over, unless one could be a misspelling of an input that may be left out."""
    has_options = bool(signature.defaults) or any(spec.optional for spec in signature.inputs.values())
    tensors = {}
    for name, value in columns.items():
        if has_options or name in signature.inputs:
            tensors[name] = _read_tensor(signature.input(name), value)
    for name, spec in signature.inputs.items():
        if name not in tensors and not spec.optional:
            raise invalid(f"Missing named input: {name} in 'inputs' object.")
    return tensors


def _read_rows(instances: Array, signature: Signature) -> dict[str, _Tensor]:
    stacks: dict[str, _Stack] = {}
    count = 0
    for rows in pieces_of(instances):
        tensors = _read_some_rows(rows, count, signature)
        if not count:
            stacks = {name: _Stack(name, tensor.shape[1:]) for name, tensor in tensors.items()}
        if tensors.keys() != stacks.keys():
            raise _other_keys(count, tensors, stacks)
        for name, tensor in tensors.items():
            stacks[name].add(tensor)
        count += len(rows)
    return {name: _Tensor([count, *stack.row_shape], stack.raw.getvalue()) for name, stack in stacks.items()}


def _read_some_rows(rows: list[Any], start: int, signature: Signature) -> dict[str, _Tensor]:
    first = rows[0]
    if isinstance(first, LongObject):
        tensors = {name: _read_tensor(signature.input(name), value) for name, value in first.items()}
        return {name: _Tensor([1, *shape], raw) for name, (shape, raw) in tensors.items()}
    for position, row in enumerate(rows, start):
        if not isinstance(row, dict):
            raise invalid(f"Expecting object but got list or value at item {position} of 'instances'")
        if row.keys() != first.keys():
            raise _other_keys(position, row, first)
    return {name: _read_tensor(signature.input(name), [row[name] for row in rows]) for name in first}


def _other_keys(position: int, keys: Iterable[str], expected: Collection[str]) -> StatusError:
    return invalid(
        f"item {position} of 'instances' has {listing(keys)}; "
        f"its keys must be equal to those of the others: {listing(expected)}"
    )


class _Stack:
    """An input's rows so far."""

    def __init__(self, name: str, row_shape: list[int]) -> None:
        self._name = name
        self.row_shape = row_shape
        self.raw = io.BytesIO()

    def add(self, rows: _Tensor) -> None:
        if rows.shape[1:] != self.row_shape:
            raise invalid(f"Expecting shape {self.row_shape} but got {rows.shape[1:]} for {self._name!r}")
        self.raw.write(rows.raw)


def _read_tensor(spec: TensorSpec, value: Any) -> _Tensor:
    what = f"input {quote(spec.name)}"
    pieces, shape = flatten(value)
    try:
        if spec.datatype is BYTES:  # No picture is text, so a string for one must be base64.
            return _Tensor(shape, pack_strings(what, pieces, is_base64=spec.is_picture)[0])
        return _Tensor(shape, pack_numbers(what, pieces, spec.datatype, allows_infinity=True))
    except UnicodeEncodeError:
        raise invalid(f"{what} has a string with half of a surrogate pair") from None
    except Stray as stray:
        element = f"JSON Value: {quoted(stray.element)} of {what}"
        if isinstance(stray.element, ARRAYS):
            raise invalid(f"{element} differs from another at its depth. Expecting shapes to agree") from None
        raise invalid(f"{element} is not of expected type: {spec.datatype.onnx_name}") from None
