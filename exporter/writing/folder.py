"""Write an exported folder. Nothing there is replaced until the new model has been checked."""

from __future__ import annotations

import contextlib
import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

import onnx
import onnx_ir

from graphferry.custom_ops.declaration import OPSET
from graphferry.errors import GraphferryError
from graphferry.exporter.writing.serialization import SplitModel
from graphferry.exporter.writing.stock_runtime import try_and_mend
from graphferry.ir.onnx.runtime import PRODUCER
from graphferry.scratch import clear_abandoned, lock, scratch_folder

MODEL_FILE = "model.onnx"
FORMAT_KEY = "graphferry.format"
FORMAT_VERSION = 1
_WEIGHT_FILES = "model.????????.data"
_LARGEST_EMBEDDED = 1_800_000_000  # bytes; a protobuf message ends at 2 GiB

# Gets the name of a stage of the work, and the share of it that is done, where that is known.
Progress = Callable[[str, float | None], None]


def quietly(stage: str, share: float | None) -> None:
    """Show no progress."""


def save(model: onnx_ir.Model, folder: Path) -> Path:
    """Write the model into an existing folder, unchecked."""
    return _save(_with_version(model), folder, quietly)


def write(
    model: onnx_ir.Model,
    destination: Path,
    libraries: Sequence[Path],
    *,
    load: bool = True,
    progress: Progress = quietly,
) -> Path:
    """Check and save the model, `load` and try it, and move it into place. Return the model file."""
    split = _with_version(model)
    # The checker wants a rank for each input and output; runtimes do without.
    if all(value.shape is not None for value in (*model.graph.inputs, *model.graph.outputs)):
        _check(split)
    with staging(destination) as folder:
        staged = _save(split, folder, progress)
        if load:
            progress("Checking that it loads", None)
            try:
                try_and_mend(model, staged, libraries, lambda: _save_again(model, folder))
            except GraphferryError as error:
                raise GraphferryError(f"{error}{_where_to_get_a_kernel(model, str(error))}") from None
    return destination / MODEL_FILE


def refuse_to_replace(source: Path, destination: Path) -> None:
    """An export may lack parts of its source, so it never takes that file's place."""
    with contextlib.suppress(OSError):
        if source.samefile(destination / MODEL_FILE):
            raise GraphferryError(f"the export would replace its source, {source}: choose another folder")


@contextlib.contextmanager
def staging(destination: Path) -> Iterator[Path]:
    """Yield a folder whose files move to `destination`, the model last, unless the block raises."""
    # On the destination's file system, but with nothing lasting created yet.
    try:
        nearest, *above = filter(Path.exists, (destination, *destination.absolute().parents))
        for place in (*above, None):  # wherever an export that was killed may have worked
            clear_abandoned(place)
        with scratch_folder(nearest) as folder:
            yield folder
            destination.mkdir(parents=True, exist_ok=True)
            _move_into_place(folder, destination)
    except OSError as error:
        raise GraphferryError(f"cannot write to {destination}: {error.strerror or error}") from None


def _move_into_place(folder: Path, destination: Path) -> None:
    with contextlib.ExitStack() as held:
        outdated = []
        if any([*folder.glob(_WEIGHT_FILES), *destination.glob(_WEIGHT_FILES)]):
            # Take turns, or the weights that another export has just moved in would look outdated.
            with contextlib.suppress(PermissionError):  # Windows cannot open a folder.
                descriptor = os.open(destination, os.O_RDONLY)
                held.callback(os.close, descriptor)
                lock(descriptor, wait=True)
            outdated = list(destination.glob(_WEIGHT_FILES))
        for file in sorted(folder.iterdir(), key=lambda file: file.name == MODEL_FILE):
            file.replace(destination / file.name)
        for file in outdated:
            file.unlink(missing_ok=True)


def size_of(folder: Path) -> int:
    """Return the bytes of an exported model, with its weights."""
    return sum(file.stat().st_size for file in (folder / MODEL_FILE, *folder.glob(_WEIGHT_FILES)))


def _with_version(model: onnx_ir.Model) -> SplitModel:
    model.producer_name = PRODUCER
    model.producer_version = version("graphferry")
    model.metadata_props[FORMAT_KEY] = str(FORMAT_VERSION)
    return SplitModel(model)


def _save(model: SplitModel, folder: Path, progress: Progress) -> Path:
    path = folder / MODEL_FILE
    done = 0

    def wrote(count: int) -> None:
        nonlocal done
        done += count
        progress("Writing", done / model.size)

    if model.size > _LARGEST_EMBEDDED:
        # A new name each time, so that replacing the model file switches both at once.
        model.write_apart(path, f"model.{secrets.token_hex(4)}.data", wrote)
    else:
        model.write(path, wrote)
    return path


def _where_to_get_a_kernel(model: onnx_ir.Model, failure: str) -> str:
    """Return a line of advice, if onnxruntime lacks a kernel that a flag can give it."""
    if "Could not find an implementation" in failure and model.opset_imports[""] > OPSET:
        return f"\n  Choose an opset that it has kernels for:  --opset {OPSET}"
    return ""


def _save_again(model: onnx_ir.Model, folder: Path) -> None:
    for file in folder.glob(_WEIGHT_FILES):
        file.unlink()
    save(model, folder)


def _check(model: SplitModel) -> None:
    try:
        onnx.checker.check_model(model.with_weights_as_inputs(), full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise GraphferryError(f"the ONNX checker refuses the result: {str(error).strip()}") from None
