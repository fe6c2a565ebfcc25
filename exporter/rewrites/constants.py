"""Weights that are computed from others only when the model is written, one at a time."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from graphferry.ir.onnx.inference import SMALL
from graphferry.ir.types import STRING, Array, DType
from graphferry.ir.weights import LazyArray, StoredArray, Weight, read

_LARGEST_TO_CHANGE = 1 << 27  # bytes; computing from a weight needs the whole of it in memory, twice
_MOST_STEPS = 32
_PIECE = 1 << 24  # bytes


@dataclass(frozen=True, slots=True)
class _Derived(LazyArray):
    steps: int


@dataclass(frozen=True, slots=True)
class Joined(LazyArray):
    """Tables that lie one after another, so each part's bytes are also a run of this one's."""

    parts: tuple[Weight, ...]


def byte_count(weight: Weight) -> int:
    return math.prod(weight.shape) * weight.dtype.itemsize


def is_small(weight: Weight) -> bool:
    return math.prod(weight.shape) <= SMALL


def can_derive_from(weight: Weight) -> bool:
    return byte_count(weight) <= _LARGEST_TO_CHANGE and _steps(weight) < _MOST_STEPS


def derive(
    function: Callable[..., Array],
    *sources: Weight,
    shape: Sequence[int] | None = None,
    dtype: DType | None = None,
) -> Weight:
    """Return `function` of the sources' arrays. It has the first one's shape and dtype unless told."""

    def load() -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(function(*map(read, sources)), derived.dtype).reshape(derived.shape)

    derived = _Derived(
        sources[0].dtype if dtype is None else dtype,
        sources[0].shape if shape is None else tuple(shape),
        load,
        1 + sum(map(_steps, sources)),
    )
    return load() if all(map(is_small, (derived, *sources))) else derived


def joined(parts: Sequence[Weight]) -> Joined:
    """Return the parts as one weight, joined along the first axis. It is written a piece at a time."""
    return Joined(
        parts[0].dtype,
        (sum(part.shape[0] for part in parts), *parts[0].shape[1:]),
        lambda: np.concatenate([read(part) for part in parts]),
        tuple(parts),
        load_in_pieces=lambda _: (piece for part in parts for piece in pieces(part)),
    )


def pieces(weight: Weight, most_bytes: int | None = None) -> Iterator[Array]:
    """Yield the elements in order, as vectors. A weight that lies in a file as it is is never read whole."""
    count = math.prod(weight.shape)
    step = (most_bytes or _PIECE) // weight.dtype.itemsize
    if isinstance(weight, StoredArray):
        for start in range(0, count, step):
            offset = weight.offset + start * weight.dtype.itemsize
            yield weight.file.read(offset, weight.dtype, (min(step, count - start),))
    elif isinstance(weight, LazyArray) and weight.load_in_pieces:
        yield from weight.load_in_pieces(step)
    else:
        yield read(weight).ravel()


def digest_of(vectors: Iterable[Array]) -> bytes:
    digest = hashlib.sha256()
    for vector in vectors:
        digest.update(repr(vector.tolist()).encode() if vector.dtype == STRING else vector.tobytes())
    return digest.digest()


def _steps(weight: Weight) -> int:
    return weight.steps if isinstance(weight, _Derived) else 0
