"""The ways in which a file stores a constant. Its elements are read only when they are needed."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.exporter.tensorflow.tensors import strings
from graphferry.exporter.tflite.reading.flatbuffer import Damaged, Span
from graphferry.ir.types import Array, DType, as_dtype
from graphferry.ir.weights import LazyArray, StoredArray, Weight, WeightFile, read

PACKED = {"int2": 2, "int4": 4, "uint4": 4}  # the bits of each element; the first has a byte's lowest
_BYTE = np.dtype("uint8")

# One axis of a sparse tensor: its size if it is stored whole. Or else where the entries of each row begin,
# and their positions on the axis.
Level = int | tuple[Array, Array]


def dtype_of(element: str) -> DType:
    """A packed element is unpacked into a byte."""
    return as_dtype(f"{element[:-1]}8" if element in PACKED else element)


@dataclass(frozen=True)
class Stored:
    file: WeightFile
    span: Span
    name: str
    element: str

    def bytes(self) -> Array:
        return self.file.read(self.span.offset, _BYTE, (self.span.size,))


def dense(stored: Stored, shape: tuple[int, ...]) -> Weight:
    dtype, count = dtype_of(stored.element), math.prod(shape)
    bits = 32 if stored.element == "string" else PACKED.get(stored.element, 8 * dtype.itemsize)
    if min(shape, default=0) < 0 or stored.span.size * 8 < count * bits:
        raise Damaged(f"{stored.name!r} has {stored.span.size} bytes for {stored.element}{list(shape)}")
    if count == 0:
        return np.empty(shape, dtype)
    if stored.element == "string":
        return LazyArray(dtype, shape, lambda: _strings(stored, count).reshape(shape))
    if stored.element in PACKED:
        return LazyArray(dtype, shape, lambda: _unpacked(stored)[:count].reshape(shape))
    if stored.element == "bool":
        return LazyArray(dtype, shape, lambda: stored.bytes()[:count].astype(dtype).reshape(shape))
    return StoredArray(stored.file, stored.span.offset, dtype, shape)


def _unpacked(stored: Stored) -> Array:
    bits = PACKED[stored.element]
    at_the_top = stored.bytes()[:, None] << np.arange(8 - bits, -1, -bits, dtype=_BYTE)
    levels: Array = at_the_top.view(dtype_of(stored.element)) >> (8 - bits)  # which extends a sign
    return levels.ravel()


def _strings(stored: Stored, count: int) -> Array:
    """The count comes first, then the offset of each string and of their end."""
    data = stored.bytes().tobytes()
    header = np.frombuffer(data, "int32", min(count + 2, len(data) // 4)).tolist()
    offsets = header[1:]
    bounded = [0, *offsets, len(data)]
    if header[0] != count or len(offsets) <= count or bounded != sorted(bounded):
        raise GraphferryError(f"{stored.file.path} is damaged: {stored.name!r} does not hold {count} strings")
    return strings([data[start:end] for start, end in itertools.pairwise(offsets)])


def sparse(
    stored: Stored,
    shape: tuple[int, ...],
    order: Sequence[int],
    blocked: Sequence[int],
    levels: Sequence[Level],
) -> Weight:
    """Each axis in `blocked` is cut into blocks, and has a further axis for the place in a block.

    `order` lists all of those axes as they are stored, outermost first, and `levels` describes each.
    """
    damage = Damaged(f"the index of the sparse {stored.name!r} does not fit it")
    rank = len(shape)
    is_whole = sorted(order) == list(range(rank + len(blocked))) and len(levels) == len(order)
    if not is_whole or len(set(blocked) & set(range(rank))) != len(blocked):
        raise damage
    sizes, strides = list(shape), [math.prod(shape[axis + 1 :]) for axis in range(rank)]
    for inner, axis in enumerate(blocked, rank):
        block = levels[order.index(inner)]
        if not isinstance(block, int) or block < 1 or sizes[axis] % block:
            raise damage
        sizes.append(block)
        strides.append(strides[axis])
        sizes[axis] //= block
        strides[axis] *= block

    count = 1
    for axis, level in zip(order, levels, strict=True):
        if not _fits(level, count, sizes[axis]):
            raise damage
        count = count * level if isinstance(level, int) else len(level[1])
    values = dense(stored, (count,))

    def load() -> Array:
        places = np.zeros(1, "int64")
        for axis, level in zip(order, levels, strict=True):
            if isinstance(level, int):
                places = np.add.outer(places, np.arange(level) * strides[axis]).ravel()
            else:
                places = np.repeat(places, np.diff(level[0])) + level[1] * strides[axis]
        array = np.zeros(math.prod(shape), values.dtype)
        array[places] = read(values)
        return array.reshape(shape)

    return LazyArray(values.dtype, shape, load) if count else np.zeros(shape, values.dtype)


def _fits(level: Level, rows: int, size: int) -> bool:
    if isinstance(level, int):
        return level == size
    starts, positions = level
    if len(starts) != rows + 1 or starts[0] != 0 or starts[-1] != len(positions):
        return False
    lengths = np.diff(starts)
    return bool(np.all((lengths >= 0) & (lengths <= size)) and np.all((positions >= 0) & (positions < size)))
