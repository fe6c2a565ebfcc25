"""The vocabularies of lookup layers, which lie in the config or among a .keras file's assets.

Each becomes the layer's weight `tokens`, without the special tokens that come before it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.exporter.keras.dialect import DeclaredWeight
from graphferry.exporter.keras.reading.layers import SavedLayer
from graphferry.exporter.keras.reading.weights import plain_path
from graphferry.exporter.keras.serialized import Config
from graphferry.ir.types import STRING, Array

MAX_VOCABULARY_BYTES = 1 << 30
_FILE = "vocabulary.txt"
_LOOKUPS = ("IntegerLookup", "StringLookup", "TextVectorization")
_GIVE_A_LIST = "Give the layer its tokens as a list, with vocabulary=[...], and save the model again"


class _Unusable(Exception):
    """It refuses only its layer, which the outputs may not need."""


def declare_for_h5(model: SavedLayer, version: str) -> None:
    """Correct the weights of layers whose config does not tell what an .h5 file holds of them."""
    for _, layer in model.walk():
        if layer.type in _LOOKUPS and version.startswith("3."):
            layer.declared = []
        elif layer.type == "Discretization" and version.startswith("2.5."):
            layer.declared = [DeclaredWeight("bins", is_trainable=False)]


def attach(model: SavedLayer, assets: Path | None) -> None:
    """Move each vocabulary out of its config or its file. An .h5 file has no `assets`."""
    lookups = [(path, layer) for path, layer in model.walk() if layer.type in _LOOKUPS]
    files = dict(_files(assets)) if assets and lookups else {}
    stored = [(layer, files[path]) for path, layer in lookups if path in files]
    for path, layer in lookups:
        # A layer that several models share is stored in only one of them.
        shared = [] if path in files else [file for other, file in stored if other.config == layer.config]
        try:
            layer.weights |= _weights(layer, shared[0] if len(shared) == 1 else files.get(path))
        except _Unusable as reason:
            layer.refusal = str(reason)
    for _, layer in lookups:
        layer.serialized["config"].update(vocabulary=None, idf_weights=None)


def _files(assets: Path) -> Iterator[tuple[str, Path]]:
    for file in assets.rglob(f"*{_FILE}"):
        if file.is_file():
            yield plain_path(file.relative_to(assets).as_posix()).removesuffix(_FILE), file


def _weights(layer: SavedLayer, file: Path | None) -> dict[str, Array]:
    config, special = layer.config, _special_tokens(layer.config)
    listed = config.get("vocabulary")
    if listed is not None and not isinstance(listed, str):
        tokens = _items(listed)
    elif file is not None:
        tokens, special = _lines(file, config), list(map(str, special))
    elif listed is not None:
        raise _Unusable(f"its vocabulary is the file {listed!r:.200}, which is never opened. {_GIVE_A_LIST}")
    else:
        raise _Unusable(
            f"the file does not hold its vocabulary. Save the model as .keras. Or: {_GIVE_A_LIST}"
        )
    lacking = 0 if tokens[: len(special)] == special else len(special)
    weights = {"tokens": _as_array(tokens[len(special) - lacking :], layer)}
    if config.get("idf_weights") is not None and "idf_weights" not in layer.weights:
        given = np.array(_items(config["idf_weights"]), "float64")
        weights["idf_weights"] = np.append([given.mean()] * lacking, given).astype("float32")
    return weights


def _mask_token(config: Config) -> Any:
    return _plain(config.get("mask_token", "" if "standardize" in config else None))


def _special_tokens(config: Config) -> list[Any]:
    mask, count = _mask_token(config), config.get("num_oov_indices", 1)
    if not 0 <= count <= 1 << 24:
        raise GraphferryError(f"a layer has num_oov_indices={count}; the limit is {1 << 24:,}")
    has_mask = mask is not None and config.get("output_mode", "int") == "int"
    return [mask] * has_mask + [_plain(config.get("oov_token", "[UNK]"))] * count


def _plain(value: Any) -> Any:
    """Return the list in a tuple or an array, or the text in bytes."""
    if not isinstance(value, Mapping):
        return value
    return value["items"] if "items" in value else value.get("config", value)["value"]


def _items(listed: Any) -> list[Any]:
    return [_plain(item) if type(item) is dict else item for item in _plain(listed)]


def _as_array(tokens: list[Any], layer: SavedLayer) -> Array:
    if layer.type == "IntegerLookup":
        try:
            return np.fromiter(map(int, tokens), np.int64, len(tokens))
        except (OverflowError, ValueError) as error:
            raise _Unusable(f"its vocabulary has a token that is no int64: {error!s:.100}") from None
    try:
        "".join(tokens).encode()
    except (TypeError, UnicodeEncodeError):
        raise _Unusable("its vocabulary has a token that is not text") from None
    return np.array(tokens, STRING)


def _lines(file: Path, config: Config) -> list[str]:
    """Keras joins the tokens with its system's line ending, and escapes nothing."""
    if file.stat().st_size > MAX_VOCABULARY_BYTES:
        raise _Unusable(f"its {_FILE} has more than {MAX_VOCABULARY_BYTES:,} bytes, the limit")
    try:
        text = file.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise _Unusable(
            f"its {_FILE} is not UTF-8, at byte {error.start}. Keras writes it in the system's encoding, as on "
            "Windows: set PYTHONUTF8=1 where the model is built, and save it again"
        ) from None
    is_from_windows = text.count("\n") == text.count("\r\n")
    lines = text.split("\r\n" if is_from_windows else "\n")
    size = config.get("vocabulary_size") or len(lines)
    if len(lines) == size + 1:
        lines = _with_one_line_fewer(lines, may_have_empty_token=_mask_token(config) != "")
    if len(lines) != size:
        cause = "A token has a line feed in it" if len(lines) > size else "It is cut off"
        raise _Unusable(f"its {_FILE} has {len(lines):,} lines for {size:,} tokens. {cause}. {_GIVE_A_LIST}")
    return lines


def _with_one_line_fewer(lines: list[str], *, may_have_empty_token: bool) -> list[str]:
    """Restore a token that is a line feed, or drop an editor's last one, where nothing else can be meant."""
    empty = [i for i, line in enumerate(lines) if not line and (i or may_have_empty_token)]
    are_characters = len({line for line in lines if len(line) > 1}) <= 1  # but for the one for unknown tokens
    if len(empty) == 2 and empty[0] + 1 == empty[1] and (are_characters or not may_have_empty_token):
        return [*lines[: empty[0]], "\n", *lines[empty[1] + 1 :]]
    return lines[:-1] if empty == [len(lines) - 1] else lines
