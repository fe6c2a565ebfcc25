"""The sample inputs that a user gives to an export."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from graphferry.clutter import visible
from graphferry.errors import GraphferryError
from graphferry.ir.feeds import checked_feeds
from graphferry.ir.types import STRING, Array, Type
from graphferry.samples import file as samples_file
from graphferry.samples.generate import concrete_shape

Sample = str | os.PathLike[str] | Mapping[str, Any]
Samples = Sample | Sequence[Sample]
Feeds = Mapping[str, Array]

_ZIP = b"PK\3\4"


def read(samples: Samples, types: Mapping[str, Type], required: Collection[str]) -> list[tuple[str, Feeds]]:
    """Return the inputs of each run, after the words by which a message names it."""
    runs: list[tuple[str, Feeds]] = []
    total = 0
    for label, given in _each_run(samples):
        try:
            arrays = _as_string(given, types, required) if isinstance(given, bytes) else given
            feeds = checked_feeds(arrays, types, required)
        except GraphferryError as error:
            raise GraphferryError(f"{label}: {error}") from None
        total += (
            len(given) if isinstance(given, bytes) else sum(getattr(x, "nbytes", 0) for x in feeds.values())
        )
        if total > samples_file.MAX_BYTES:
            raise GraphferryError(f"the samples take over {samples_file.MAX_BYTES >> 20} MiB: give fewer")
        runs.append((label, feeds))
    if not runs:
        raise GraphferryError("the samples hold no inputs")
    return runs


def _each_run(samples: Samples) -> Iterator[tuple[str, Mapping[str, Any] | bytes]]:
    listed = [samples] if isinstance(samples, str | os.PathLike | Mapping) else samples
    for number, sample in enumerate(listed):
        if isinstance(sample, Mapping):
            yield f"sample {number}", sample
        elif isinstance(sample, str | os.PathLike):
            try:
                for file in _files(Path(sample)):
                    yield from _runs_in(file)
            except OSError as error:
                raise GraphferryError(f"cannot read {error.filename or sample}: {error.strerror}") from None
        else:
            raise GraphferryError(
                f"sample {number} is of type {type(sample).__name__}: give a path, or arrays by input name"
            )


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    recorded = path / samples_file.FILE_NAME
    return [recorded] if recorded.is_file() else [file for file in visible(path) if file.is_file()]


def _runs_in(file: Path) -> Iterator[tuple[str, Mapping[str, Any] | bytes]]:
    with file.open("rb") as stream:
        content = stream.read(len(_ZIP))
        is_npz = content == _ZIP or file.suffix.lower() == ".npz"
        if not is_npz:
            content += stream.read(samples_file.MAX_BYTES)
    if not is_npz:
        yield str(file), content
        return
    arrays = samples_file.read_inputs(file)
    if "format" in arrays and any(key.startswith("0/out/") for key in arrays):
        for number, run in enumerate(samples_file.read(file).runs):
            yield f"run {number} of {file}", run.inputs
    else:
        yield str(file), arrays


def _as_string(content: bytes, types: Mapping[str, Type], required: Collection[str]) -> Feeds:
    """A picture, or any other file, goes to the model as it is."""
    if [types[name].dtype for name in required] != [STRING]:
        raise GraphferryError(
            "it is no .npz file, and only a model whose one input is a string takes other files. "
            "Write the inputs with numpy.savez"
        )
    (name,) = required
    shape = concrete_shape(types[name].shape or (), rows=1, size=1)
    strings = np.empty(shape, STRING)
    strings.fill(content)  # `np.full` would drop NULs at its end.
    return {name: strings}
