"""Open a .keras file, its folder or an .h5 file, and return the model's layers with their weights."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from graphferry.errors import GraphferryError
from graphferry.exporter.formats import archives
from graphferry.exporter.keras.format import CONFIG, METADATA, WEIGHTS, is_hdf5
from graphferry.exporter.keras.reading import hdf5, layers, vocabularies, weights
from graphferry.exporter.keras.reading.layers import SavedLayer

MAX_CONFIG_BYTES = 1 << 28


class SavedModel(NamedTuple):
    model: SavedLayer
    keras_version: str


def open_model(file: Path) -> SavedModel:
    if is_hdf5(file):
        return _from_h5(file)
    if not archives.is_archive(file):
        return _from_folder(file.parent)
    unpacked = archives.unpack(file)
    with archives.named_as(file, unpacked):
        return _from_folder(unpacked.path)


def _from_folder(folder: Path) -> SavedModel:
    if not (folder / WEIGHTS).is_file():
        raise GraphferryError(f"{folder} has no {WEIGHTS}. Load it in Keras, and save it again as .keras")
    with as_keras_writes(folder / METADATA):
        version = _checked_version(_json_file(folder / METADATA)["keras_version"])
    contents = hdf5.read(folder / WEIGHTS)
    with as_keras_writes(folder / CONFIG):
        model = layers.parse(_json_file(folder / CONFIG))
        weights.match_by_path(
            model, {**contents.datasets, **vocabularies.declare_assets(model, folder / "assets")}
        )
        vocabularies.move_into_weights(model)
    return SavedModel(model, version)


def _from_h5(file: Path) -> SavedModel:
    contents = hdf5.read(file)
    root = contents.attributes[""]
    with as_keras_writes(file):
        if root.get("backend") == "theano":
            raise GraphferryError("it was saved with Theano, whose convolutions are mirrored")
        version = _checked_version(root["keras_version"])
        model = layers.parse(json.loads(root["model_config"]))
        vocabularies.declare_for_h5(model, version)
        weights.match_by_order(model, contents, is_keras_2=version.startswith("2."))
        vocabularies.move_into_weights(model)
    return SavedModel(model, version)


def _json_file(file: Path) -> Any:
    if file.stat().st_size > MAX_CONFIG_BYTES:
        raise GraphferryError(f"it has more than {MAX_CONFIG_BYTES:,} bytes, the limit")
    return json.loads(file.read_bytes())


def _checked_version(version: str) -> str:
    if not re.match(r"[23]\.[0-9]{1,4}(\.|\Z)", version):
        raise GraphferryError(f"it was saved by Keras {version:.20}, and only Keras 2 and 3 are known")
    return version


@contextlib.contextmanager
def as_keras_writes(file: Path) -> Iterator[None]:
    """The readers index a config freely, so a wrong one shows as one of Python's own errors."""
    try:
        yield
    except GraphferryError as error:
        raise GraphferryError(f"cannot read {file}: {error}") from None
    except json.JSONDecodeError as error:
        raise GraphferryError(f"cannot read {file}: its config is not valid JSON: {error}") from None
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise GraphferryError(
            f"cannot read {file}: its config is not as Keras writes it ({error!r:.120})"
        ) from error
