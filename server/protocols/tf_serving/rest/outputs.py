"""Tensors as nested JSON arrays, written a piece at a time."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import orjson

from graphferry.server.core.contents import Raw, Tensor, elements_in_pieces
from graphferry.server.core.datatypes import BYTES, Datatype
from graphferry.server.core.signature import TensorSpec
from graphferry.server.transport.json_bodies import writer
from graphferry.server.transport.json_bodies.writer import Parts

_BINARY_SUFFIX = "_bytes"


class JsonAnswer(NamedTuple):
    """Writing is slow, so the model's thread leaves it for later."""

    size: int  # of the raw contents that `parts` keeps
    parts: Parts


class Numbers:
    """A tensor's elements. Each call of `write` takes the next ones."""

    def __init__(self, raw: Raw, datatype: Datatype) -> None:
        self._numbers = np.frombuffer(raw, datatype.dtype)
        self._is_float = datatype.dtype.kind not in "biu"
        # A float is written with the fewest digits that tell it from the others of this type.
        self._written_as = np.float32 if datatype.name in ("FP16", "BF16") else datatype.dtype
        self._taken = 0

    def write(self, shape: Sequence[int]) -> Parts:
        if _extent(shape) <= writer.NUMBERS_IN_A_PIECE:
            yield self._text(shape)
            return
        rows, *row_shape = shape
        step = writer.NUMBERS_IN_A_PIECE // _extent(row_shape)
        yield b"["
        for start in range(0, rows, step or 1):
            yield b"," if start else b""
            if step:
                yield self._text([min(step, rows - start), *row_shape])[1:-1]
            else:
                yield from self.write(row_shape)
        yield b"]"

    def texts(self) -> Iterator[bytes]:
        """Yield each of the elements that are left."""
        while count := min(writer.NUMBERS_IN_A_PIECE, len(self._numbers) - self._taken):
            yield from self._text([count])[1:-1].split(b",")

    def _text(self, shape: Sequence[int]) -> bytes:
        start = self._taken
        self._taken += math.prod(shape)
        numbers = self._numbers[start : self._taken].astype(self._written_as)  # a copy is aligned
        if 0 in shape:  # The sizes after that one do not show, and may be too large for an array.
            shape = shape[: shape.index(0) + 1]
        text = orjson.dumps(
            numbers.reshape(shape) if shape else numbers[0], option=orjson.OPT_SERIALIZE_NUMPY
        )
        return writer.with_names(text, numbers) if self._is_float else text


class Strings:
    """The same for BYTES. An element that is not UTF-8 is {"b64": STRING}, as all are if `is_binary`."""

    def __init__(self, raw: Raw, *, is_binary: bool) -> None:
        self._elements = chain.from_iterable(elements_in_pieces(raw))
        self._is_binary = is_binary

    def write(self, shape: Sequence[int]) -> Parts:
        if shape:
            return array_of(self.write(shape[1:]) for _ in range(shape[0]))
        return self._element(next(self._elements))

    def _element(self, element: Raw) -> Parts:
        if len(element) <= writer.STRING_BYTES_IN_A_PIECE:
            short = writer.short_binary if self._is_binary else writer.short_string
            yield orjson.dumps(short(element))
        elif self._is_binary:
            yield from writer.long_binary(element)
        else:
            yield from writer.long_string(element, writer.IN_UTF_8)


def by_columns(specs: Sequence[TensorSpec], tensors: Sequence[Tensor]) -> Parts:
    yield b'{"outputs":'
    yield from _Outputs(specs, tensors).write(first_axis=0)
    yield b"}"


def by_rows(specs: Sequence[TensorSpec], tensors: Sequence[Tensor]) -> Parts:
    """The tensors agree on the size of their first axis."""
    outputs = _Outputs(specs, tensors)
    yield b'{"predictions":'
    if len(tensors) == 1:
        yield from outputs.write(first_axis=0)
    else:
        yield from array_of(outputs.write(first_axis=1) for _ in range(tensors[0].shape[0]))
    yield b"}"


def array_of(items: Iterator[Parts]) -> Parts:
    yield b"["
    for position, item in enumerate(items):
        yield b"," if position else b""
        yield from item
    yield b"]"


class _Outputs:
    def __init__(self, specs: Sequence[TensorSpec], tensors: Sequence[Tensor]) -> None:
        self._outputs = [
            (orjson.dumps(spec.name) + b":", _elements(spec, raw), shape)
            for spec, (shape, raw) in zip(specs, tensors, strict=True)
        ]

    def write(self, first_axis: int) -> Parts:
        """Write all of each output, or its next row. A single output goes without its name."""
        if len(self._outputs) == 1:
            [(_, elements, shape)] = self._outputs
            yield from elements.write(shape[first_axis:])
            return
        yield b"{"
        for position, (key, elements, shape) in enumerate(self._outputs):
            yield b"," + key if position else key
            yield from elements.write(shape[first_axis:])
        yield b"}"


def _elements(spec: TensorSpec, raw: Raw) -> Numbers | Strings:
    if spec.datatype is BYTES:
        return Strings(raw, is_binary=spec.name.endswith(_BINARY_SUFFIX))
    return Numbers(raw, spec.datatype)


def _extent(shape: Sequence[int]) -> int:
    """Count the innermost values that JSON shows: elements, or else empty arrays."""
    return math.prod(shape[: shape.index(0)] if 0 in shape else shape)
