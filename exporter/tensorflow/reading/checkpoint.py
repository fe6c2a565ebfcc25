"""Checkpoints ("tensor bundles"). A tensor is read, and its checksum verified, only when it is needed."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import google_crc32c
import numpy as np
from google.protobuf.message import DecodeError

from graphferry.errors import GraphferryError
from graphferry.exporter.tensorflow.reading.sorted_table import read_table
from graphferry.exporter.tensorflow.tensors import dtype_name, layout_of, numpy_dtype, strings
from graphferry.ir.types import STRING, Array, DType
from graphferry.ir.weights import LazyArray, WeightFile
from graphferry.protos import tensorflow as messages
from graphferry.protos.records import masked
from graphferry.protos.wire import read_varint

Region = tuple[slice, ...]
_AGAIN = "Copy or download it again"
_OBJECTS = "_CHECKPOINTABLE_OBJECT_GRAPH"
_BYTE = np.dtype("uint8")


class Checkpoint:
    def __init__(self, index: Path) -> None:
        self._index = index
        try:
            self._entries = read_table(index.read_bytes())
            header = messages.BundleHeaderProto.FromString(self._entries.get(b"", b""))
        except (GraphferryError, DecodeError) as error:
            raise GraphferryError(f"{index} is damaged: {error}. {_AGAIN}") from None
        if header.endianness:
            raise GraphferryError(f"{index} is big-endian. Save it again on a little-endian machine")
        self._shard_count = header.num_shards
        self._shards: dict[int, WeightFile] = {}

    def tensor(self, key: str, part: str = "") -> LazyArray | None:
        """`part` is empty or like "6 150 0,6:75,75": the whole shape, then each axis's start and length."""
        entry = self._entry(key.encode())
        if entry is None or numpy_dtype(dtype_name(entry.dtype)) is None:
            return None
        dtype, shape = layout_of(entry.dtype, entry.shape)
        if not part and not entry.slices:
            return self._whole(key, entry)
        wanted = self._region(key, part, shape)
        pieces = self._pieces(key, entry, shape)
        return LazyArray(dtype, _sizes(wanted), functools.partial(_assembled, dtype, wanted, pieces))

    def objects(self) -> messages.TrackableObjectGraph:
        """Return the graph of the objects that were saved. It is empty in TensorFlow 1's checkpoints."""
        stored = self.tensor(_OBJECTS)
        if stored is None or stored.dtype != STRING or stored.shape != ():
            return messages.TrackableObjectGraph()
        data = stored.load().item()
        try:
            return messages.TrackableObjectGraph.FromString(data.encode() if isinstance(data, str) else data)
        except DecodeError as error:
            raise self._damaged(_OBJECTS, str(error)) from None

    def _entry(self, key: bytes) -> messages.BundleEntryProto | None:
        try:
            return messages.BundleEntryProto.FromString(self._entries[key]) if key in self._entries else None
        except DecodeError as error:
            raise self._damaged(key.decode(errors="backslashreplace"), str(error)) from None

    def _damaged(self, key: str, cause: str) -> GraphferryError:
        return GraphferryError(f"the tensor {key!r} of {self._index} is damaged: {cause}. {_AGAIN}")

    def _region(self, key: str, part: str, shape: tuple[int, ...]) -> Region:
        if not part:
            return tuple(slice(0, size) for size in shape)
        try:
            axes = [axis.split(",") if axis != "-" else (0, -1) for axis in part.split()[-1].split(":")]
            return _within(shape, [(int(start), int(length)) for start, length in axes])
        except (IndexError, ValueError):
            raise self._damaged(key, f"it has no part {part!r:.60}") from None

    def _pieces(
        self, key: str, entry: messages.BundleEntryProto, shape: tuple[int, ...]
    ) -> list[tuple[Region, LazyArray]]:
        if not entry.slices:
            return [(self._region(key, "", shape), self._whole(key, entry))]
        pieces = {}
        for stored in entry.slices:
            extents = tuple((e.start, e.length if e.HasField("length") else -1) for e in stored.extent)
            piece = self._entry(_slice_key(key, extents))
            try:
                region = _within(shape, extents)
            except ValueError:
                raise self._damaged(key, "a slice lies outside it") from None
            if piece is None or (piece.dtype, layout_of(piece.dtype, piece.shape)[1]) != (
                entry.dtype,
                _sizes(region),
            ):
                raise self._damaged(key, "a slice is missing")
            pieces[extents] = region, self._whole(key, piece)
        if sum(math.prod(piece.shape) for _, piece in pieces.values()) != math.prod(shape):
            raise self._damaged(key, "its slices do not cover it")
        return list(pieces.values())

    def _whole(self, key: str, entry: messages.BundleEntryProto) -> LazyArray:
        dtype, shape = layout_of(entry.dtype, entry.shape)
        count, offset, size, expected = math.prod(shape), entry.offset, entry.size, entry.crc32c
        if offset < 0 or (count > size if dtype == STRING else count * dtype.itemsize != size):
            raise self._damaged(key, "its size is not that of its shape")
        file = self._shard(entry.shard_id)
        if offset + size > file.size:
            raise GraphferryError(f"{file.path} is cut off: it ends before the tensor {key!r}. {_AGAIN}")

        def check(crc: int) -> None:
            if masked(crc) != expected:
                raise GraphferryError(f"the tensor {key!r} in {file.path} fails its checksum. {_AGAIN}")

        def load_in_pieces(step: int) -> Iterator[Array]:
            crc = 0
            for start in range(0, count, step):
                piece = file.read(offset + start * dtype.itemsize, dtype, (min(step, count - start),))
                crc = google_crc32c.extend(crc, piece.view(_BYTE))
                yield piece
            check(crc)

        def load() -> Array:
            data = file.read(offset, _BYTE, (size,))
            array, crc = (
                _strings(data.tobytes(), count)
                if dtype == STRING
                else (data.view(dtype), google_crc32c.value(data))
            )
            check(crc)
            return array.reshape(shape)

        return LazyArray(dtype, shape, load, load_in_pieces=None if dtype == STRING else load_in_pieces)

    def _shard(self, number: int) -> WeightFile:
        if number not in self._shards:
            prefix = self._index.name.removesuffix(".index")
            path = self._index.with_name(f"{prefix}.data-{number:05}-of-{self._shard_count:05}")
            if not path.is_file():
                raise GraphferryError(f"the weights are missing: {self._index} needs {path.name} beside it")
            self._shards[number] = WeightFile(path)
        return self._shards[number]


def _strings(data: bytes, count: int) -> tuple[Array, int]:
    """The lengths, their checksum, then the strings. In the whole checksum the lengths count as 32-bit."""
    lengths, position = [], 0
    for _ in range(count):
        length, position = read_varint(data, position)
        lengths.append(length & 0xFFFFFFFF)
    crc = google_crc32c.value(np.array(lengths, "<u4").tobytes() + data[position:])
    ends = (position + 4 + np.cumsum(lengths, dtype="int64")).tolist()
    return strings([data[end - length : end] for end, length in zip(ends, lengths, strict=True)]), crc


def _within(shape: tuple[int, ...], extents: Sequence[tuple[int, int]]) -> Region:
    region = tuple(
        slice(start, size if length == -1 else start + length)
        for size, (start, length) in zip(shape, extents, strict=True)
    )
    if not all(0 <= axis.start <= axis.stop <= size for axis, size in zip(region, shape, strict=True)):
        raise ValueError
    return region


def _sizes(region: Region) -> tuple[int, ...]:
    return tuple(axis.stop - axis.start for axis in region)


def _assembled(dtype: DType, wanted: Region, pieces: Sequence[tuple[Region, LazyArray]]) -> Array:
    result = np.full(_sizes(wanted), "" if dtype == STRING else 0, dtype)
    for region, piece in pieces:
        common = [(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(wanted, region, strict=True)]
        if all(start < stop for start, stop in common):
            target, source = (
                tuple(
                    slice(start - axis.start, stop - axis.start)
                    for (start, stop), axis in zip(common, frame, strict=True)
                )
                for frame in (wanted, region)
            )
            result[target] = piece.load()[source]
    result.flags.writeable = False
    return result


def _slice_key(key: str, extents: Sequence[tuple[int, int]]) -> bytes:
    numbers = (_ordered(number) for extent in extents for number in extent)
    return b"\0" + key.encode() + bytes([0, 1, 1, len(extents) & 0xFF]) + b"".join(numbers)


def _ordered(number: int) -> bytes:
    """Write a signed number so that the bytes sort as the numbers do."""
    size = next(k for k in range(1, 11) if -(1 << 7 * k - 1) <= number < 1 << 7 * k - 1)
    return ((number % (1 << 8 * size)) ^ (((1 << size) - 1) << 7 * size)).to_bytes(size, "big")
