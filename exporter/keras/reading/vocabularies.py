"""The vocabularies of lookup layers, which lie in the config or among a .keras file's assets.

Each becomes the layer's weight `tokens`, without the special tokens that come before it.
"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.exporter.keras.reading.layers import SavedLayer
from graphferry.exporter.keras.serialized import Config
from graphferry.exporter.keras.traits import DeclaredWeight
from graphferry.ir.types import STRING, Array
from graphferry.ir.weights import Weight, read

MAX_VOCABULARY_BYTES = 1 << 30
_FILE = "vocabulary.txt"
_TEXT = "vocabulary"  # the weight that holds that file, until it is split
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


def declare_assets(model: SavedLayer, assets: Path) -> dict[str, Array]:
    """Return the bytes of each vocabulary file as a weight, to be matched with its layer like the others."""
    unlisted = [layer for layer in _lookups(model) if not _is_listed(layer.config)]
    for layer in unlisted:
        layer.declared = [*(layer.declared or ()), DeclaredWeight(_TEXT, is_trainable=False)]
    found = {}
    for file in filter(Path.is_file, assets.rglob(f"*{_FILE}") if unlisted else ()):
        if file.stat().st_size > MAX_VOCABULARY_BYTES:
            raise GraphferryError(f"a {_FILE} has more than {MAX_VOCABULARY_BYTES:,} bytes, the limit")
        folder = file.relative_to(assets).as_posix().removesuffix(_FILE)
        found[f"{folder}vars/{_TEXT}"] = np.frombuffer(file.read_bytes(), np.uint8)
    return found


def move_into_weights(model: SavedLayer) -> None:
    """Call it once the weights are matched."""
    for layer in _lookups(model):
        try:
            layer.weights = _weights(layer)
        except _Unusable as reason:
            layer.refusal = str(reason)
        layer.serialized["config"].update(vocabulary=None, idf_weights=None)


def _lookups(model: SavedLayer) -> list[SavedLayer]:
    return [layer for _, layer in model.walk() if layer.type in _LOOKUPS]


def _is_listed(config: Config) -> bool:
    return not isinstance(config.get("vocabulary"), str | None)


def _weights(layer: SavedLayer) -> dict[str, Weight]:
    config, special, weights = layer.config, _special_tokens(layer.config), dict(layer.weights)
    if _is_listed(config):
        tokens = _items(config["vocabulary"])
    elif _TEXT in weights:
        tokens, special = _lines(read(weights.pop(_TEXT)).tobytes(), config), list(map(str, special))
        if tokens[: len(special)] != special and config.get("vocabulary_size"):
            raise _Unusable(
                f"its {_FILE} begins with {tokens[: len(special)]!r:.80}, where Keras writes "
                f"{special!r:.80}. Restore those lines, and give all lines one ending"
            )
    elif path := config.get("vocabulary"):
        raise _Unusable(f"its vocabulary is the file {path!r:.200}, which is never opened. {_GIVE_A_LIST}")
    else:
        raise _Unusable(
            f"the file does not hold its vocabulary. {_GIVE_A_LIST}. An adapted one needs a .keras file"
        )
    lacking = 0 if tokens[: len(special)] == special else len(special)
    weights["tokens"] = _as_array(tokens[len(special) - lacking :], layer)
    if config.get("idf_weights") and "idf_weights" not in weights:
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


def _lines(data: bytes, config: Config) -> list[str]:
    """Keras joins the tokens with its system's line ending, and escapes nothing."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise _Unusable(
            f"its {_FILE} is not UTF-8, at byte {error.start}. Keras writes it in the system's encoding, "
            "as on Windows: set PYTHONUTF8=1 where the model is built, and save it again"
        ) from None
    is_from_windows = text.count("\n") == text.count("\r\n")
    lines = text.split("\r\n" if is_from_windows else "\n")
    size = config.get("vocabulary_size") or len(lines)
    if len(lines) == size + 1:
        lines = _with_one_line_fewer(lines, may_have_empty_token=_mask_token(config) != "")
    if len(lines) != size:
        cause = "A token has a line feed in it, or lines were added" if len(lines) > size else "It is cut off"
        raise _Unusable(f"its {_FILE} has {len(lines):,} lines for {size:,} tokens. {cause}. {_GIVE_A_LIST}")
    return lines


def _with_one_line_fewer(lines: list[str], *, may_have_empty_token: bool) -> list[str]:
    """Restore a token that is a line feed, where no other can be meant. Or drop an editor's last one."""
    empty = [i for i, line in enumerate(lines) if not line and (i or may_have_empty_token)]
    are_characters = len({line for line in lines if len(line) > 1}) <= 1  # but for the one for unknown tokens
    if len(empty) == 2 and empty[0] + 1 == empty[1] and (are_characters or not may_have_empty_token):
        return [*lines[: empty[0]], "\n", *lines[empty[1] + 1 :]]
    return lines[:-1] if empty == [len(lines) - 1] else lines
