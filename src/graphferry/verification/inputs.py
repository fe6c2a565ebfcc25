"""The inputs that a model is verified on: the user's, or generated ones."""

from __future__ import annotations

import math
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.ir.feeds import checked_feeds
from graphferry.ir.types import STRING, Array, Type, is_float

Feeds = dict[str, Array]

# For an unknown first axis, and for the other unknown ones. A model seldom says which sizes it can take,
# so its framework tries these in turn.
_SIZES = ((2, 64), (1, 96), (1, 48), (1, 224), (2, 320), (3, 3), (1, 1))
_MOST_ELEMENTS = 1 << 26
_PHRASES = ("", "a", "Two words", "import this", "déjà vu, 42", "the quick brown fox jumps over the lazy dog")


def generate(types: Mapping[str, Type], seed: int) -> list[Feeds]:
    for name, value_type in types.items():
        if value_type.shape is None:
            raise GraphferryError(f"the rank of {name!r} is not known: give its --shape, or your own --data")
    random, candidates = np.random.default_rng(seed), []
    for first, other in _SIZES:
        shapes = {
            name: [
                size if isinstance(size, int) else other if axis else first
                for axis, size in enumerate(t.shape or ())
            ]
            for name, t in types.items()
        }
        if sum(math.prod(shape) for shape in shapes.values()) <= _MOST_ELEMENTS:
            feeds = {name: _drawn(random, types[name], shape) for name, shape in shapes.items()}
            candidates.append(feeds | _one_sequence_each(feeds))
    if not candidates:
        raise GraphferryError(f"its inputs would have over {_MOST_ELEMENTS:,} elements: give your own --data")
    return candidates


def _drawn(random: np.random.Generator, value_type: Type, shape: Sequence[int]) -> Array:
    """Floats lie in (0, 1] and integers are 0 or 1, which suits most images, scales, ids and masks."""
    assert value_type.dtype is not None
    if value_type.dtype == STRING:
        return np.array(random.choice(_PHRASES, shape), STRING)
    if is_float(value_type.dtype):
        return np.asarray(1 - random.random(shape)).astype(value_type.dtype)
    return random.integers(0, 256 if value_type.dtype == "uint8" else 2, shape).astype(value_type.dtype)


def _one_sequence_each(feeds: Feeds) -> Feeds:
    """Paddle's `NAME.lod` holds the offsets of the sequences in `NAME`."""
    return {
        f"{name}.lod": np.array([0, len(x)], "int64") for name, x in feeds.items() if f"{name}.lod" in feeds
    }


def read(files: Sequence[Path], types: Mapping[str, Type]) -> list[Feeds]:
    """Each file is one run: an array for each input, by its name."""
    runs = []
    for file in files:
        try:
            with file.open("rb") as stream, np.lib.npyio.NpzFile(stream) as archive:
                arrays = {
                    name: x.astype(STRING) if x.dtype.kind in "SU" else x for name, x in archive.items()
                }
            feeds = checked_feeds(arrays, types, required=types)
        except GraphferryError as error:
            raise GraphferryError(f"{file}: {error}") from None
        except (AttributeError, OSError, ValueError, zipfile.BadZipFile) as error:
            raise GraphferryError(
                f"{file} is no .npz of plain arrays ({error}). Write it with numpy.savez"
            ) from None
        runs.append({name: feeds[name] for name in types})
    return runs
