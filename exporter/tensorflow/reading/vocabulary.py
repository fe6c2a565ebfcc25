"""The text files that fill lookup tables."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.exporter.tensorflow.tensors import strings
from graphferry.ir.types import STRING, Array, DType

_LINE_NUMBER, _WHOLE_LINE = -1, -2


def read_vocabulary(
    folder: Path, name: str, key_dtype: DType, value_dtype: DType, attributes: Mapping[str, Any]
) -> tuple[Array, Array]:
    """Return the keys and the values. `attributes` are those of InitializeTableFromTextFile."""
    file = _beside_the_model(folder, name)
    lines = file.read_bytes().replace(b"\r", b"").split(b"\n")
    lines = lines if lines[-1] else lines[:-1]
    size = attributes.get("vocab_size", -1)
    if size != -1:
        if not isinstance(size, int) or not 0 <= size <= len(lines):
            raise GraphferryError(f"{file} has {len(lines)} lines, not the {size} that the table asks for")
        lines = lines[:size]
    if not all(lines):
        raise GraphferryError(f"line {lines.index(b'') + 1} of {file} is empty")
    try:
        keys = _column(lines, attributes["key_index"], key_dtype, attributes)
        values = _column(lines, attributes["value_index"], value_dtype, attributes)
    except (IndexError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise GraphferryError(f"{file} does not have the columns that the table asks for: {error}") from None
    seen: dict[Any, Any] = {}
    for key, value in zip(keys.tolist(), values.tolist(), strict=True):
        if seen.setdefault(key, value) != value:
            raise GraphferryError(f"{file} gives the key {key!r:.60} two values")
    return keys, values


def _beside_the_model(folder: Path, name: str) -> Path:
    """The stored path is one on the author's machine, and a model may not read files outside its folder."""
    base = re.split(r"[/\\]", name)[-1]
    for place in (folder / "assets", folder):
        if place.is_dir() and base in {file.name for file in place.iterdir() if file.is_file()}:
            return place / base
    raise GraphferryError(f"its vocabulary file, {base!r}, is missing. Put it in {folder / 'assets'}")


def _column(lines: list[bytes], index: int, dtype: DType, attributes: Mapping[str, Any]) -> Array:
    if index == _LINE_NUMBER:
        return (np.arange(len(lines)) + int(attributes.get("offset", 0))).astype(dtype)
    delimiter = attributes.get("delimiter", "\t")
    if not isinstance(delimiter, bytes):  # It is bytes only if it is not UTF-8.
        delimiter = str(delimiter).encode()
    cells = lines if index == _WHOLE_LINE else [line.split(delimiter)[index] for line in lines]
    return (
        strings(cells)
        if dtype == STRING
        else np.array([*map(float if dtype.kind == "f" else int, cells)], dtype)
    )
