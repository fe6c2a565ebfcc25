"""Write an exported folder. Nothing there is replaced until the new model has been checked."""

from __future__ import annotations

import secrets
import tempfile
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import onnx
import onnx_ir

from graphferry.errors import GraphferryError
from graphferry.ir.onnx.runtime import Runner, RuntimeFailure

MODEL_FILE = "model.onnx"
FORMAT_KEY, FORMAT_VERSION = "graphferry.format", 1
_WEIGHT_FILES = "model.????????.data"
_LARGEST_EMBEDDED = 1_800_000_000  # bytes of weights; a protobuf message ends at 2 GiB


def save(model: onnx_ir.Model, folder: Path) -> Path:
    """Write the model into an existing folder. Weights that are too large to go inside go beside it."""
    model.producer_name, model.producer_version = "graphferry", version("graphferry")
    model.metadata_props[FORMAT_KEY] = str(FORMAT_VERSION)
    size = sum(v.const_value.nbytes for v in model.graph.initializers.values() if v.const_value is not None)
    # A new name each time, so that replacing the model file switches both at once.
    weight_file = f"model.{secrets.token_hex(4)}.data" if size > _LARGEST_EMBEDDED else None
    onnx_ir.save(model, folder / MODEL_FILE, external_data=weight_file, size_threshold_bytes=1 << 16)
    return folder / MODEL_FILE


def write(model: onnx_ir.Model, destination: Path, libraries: Sequence[Path]) -> Path:
    """Save, check and move into place. Return the path of the model file."""
    # Stage on the destination's file system, but create nothing lasting until the check has passed.
    nearest = next(folder for folder in (destination, *destination.absolute().parents) if folder.exists())
    try:
        with tempfile.TemporaryDirectory(prefix=".graphferry-", dir=nearest) as staging:
            staged = save(model, Path(staging))
            # The checker wants a rank for each input and output; runtimes do without.
            if all(value.shape is not None for value in (*model.graph.inputs, *model.graph.outputs)):
                _check(staged)
            _load(staged, libraries)
            destination.mkdir(parents=True, exist_ok=True)
            outdated = list(destination.glob(_WEIGHT_FILES))
            for file in (*Path(staging).glob(_WEIGHT_FILES), staged):
                file.replace(destination / file.name)
            for file in outdated:
                file.unlink()
    except OSError as error:
        raise GraphferryError(f"cannot write to {destination}: {error.strerror or error}") from None
    return destination / MODEL_FILE


def _check(path: Path) -> None:
    try:
        onnx.checker.check_model(path, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise GraphferryError(f"the ONNX checker refuses the result: {str(error).strip()}") from None


def _load(path: Path, libraries: Sequence[Path]) -> None:
    try:
        Runner(path, libraries, once=True)
    except RuntimeFailure as error:
        raise GraphferryError(f"onnxruntime cannot load the result: {error}") from None
