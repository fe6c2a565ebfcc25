"""The inputs that a model is verified or measured on: the user's, or generated ones."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.ir.feeds import checked_feeds
from graphferry.ir.types import Array, Type
from graphferry.samples.file import read_inputs
from graphferry.samples.generate import concrete_shape, generate_input
from graphferry.samples.media import made_up_files

Feeds = dict[str, Array]

# For an unknown first axis, and for the other unknown ones. A model seldom says which sizes it can take,
# so these are tried in turn.
_SIZES = ((2, 64), (1, 96), (1, 48), (1, 224), (2, 320), (3, 3), (1, 1))
_MOST_ELEMENTS = 1 << 26


def generate(
    types: Mapping[str, Type], seed: int, custom_ops: Collection[str] = (), *, flag: str = "--data"
) -> list[Feeds]:
    """Return inputs to try in turn. A refusal names `flag` as the way to give real ones."""
    for name, value_type in types.items():
        if value_type.shape is None:
            raise GraphferryError(f"the rank of {name!r} is not known: give its --shape, or your own {flag}")
    dtypes = {name: np.dtype(value_type.dtype) for name, value_type in types.items()}
    random = np.random.default_rng(seed)
    candidates = []
    for rows, size in _SIZES:
        shapes = {name: concrete_shape(t.shape or (), rows=rows, size=size) for name, t in types.items()}
        if sum(math.prod(shape) for shape in shapes.values()) <= _MOST_ELEMENTS:
            feeds = {name: generate_input(dtypes[name], shape, random) for name, shape in shapes.items()}
            candidates.append(feeds | _one_sequence_each(feeds))
    if not candidates:
        raise GraphferryError(f"its inputs would have over {_MOST_ELEMENTS:,} elements: give your own {flag}")
    forms = made_up_files(custom_ops, random)
    return [_with_files(feeds, files) for files in forms for feeds in candidates[:2]] + candidates


def _with_files(feeds: Feeds, files: Sequence[bytes]) -> Feeds:
    elements = np.array(files, object)
    return {name: np.resize(elements, x.shape) if x.dtype == object else x for name, x in feeds.items()}


def _one_sequence_each(feeds: Feeds) -> Feeds:
    """Paddle's `NAME.lod` holds the offsets of the sequences in `NAME`."""
    return {
        f"{name}.lod": np.array([0, len(x)], "int64") for name, x in feeds.items() if f"{name}.lod" in feeds
    }


def read(files: Sequence[Path], types: Mapping[str, Type], defaults: Feeds) -> list[Feeds]:
    """Each file is one run: an array for each input, by its name."""
    runs = []
    for file in files:
        arrays = {**defaults, **read_inputs(file)}
        try:
            feeds = checked_feeds(arrays, types, required=types)
        except GraphferryError as error:
            raise GraphferryError(f"{file}: {error}") from None
        runs.append({name: feeds[name] for name in types})
    return runs
