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
from graphferry.runtime.interface import PRODUCER
from graphferry.runtime.signature_index import FORMAT_KEY
from graphferry.scratch import clear_abandoned, lock, scratch_folder

MODEL_FILE = "model.onnx"
_PLAIN_FORMAT = 1  # one graph; `graphs` writes the next version
# The other files get new names each time, so that replacing the model file switches all at once.
_WEIGHT_FILES = "model.????????.data"
_GRAPH_FILES = f"signature.{'[0-9a-f]' * 8}.onnx"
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
    split = checked(model)
    with staging(destination) as folder:
        staged = _save(split, folder, progress)
        if load:
            progress("Checking that it loads", None)
            try_out(model, staged, libraries, lambda: _save_again(model, folder))
    return destination / MODEL_FILE


def checked(model: onnx_ir.Model) -> SplitModel:
    """Return the model as it is written, if ONNX's checker passes it."""
    split = _with_version(model)
    # The checker wants a rank for each input and output; runtimes do without.
    if all(value.shape is not None for value in (*model.graph.inputs, *model.graph.outputs)):
        _check(split)
    return split


def try_out(model: onnx_ir.Model, path: Path, libraries: Sequence[Path], save: Callable[[], object]) -> None:
    """Load and try a saved model. If it has to be mended, `save` writes `path` again."""
    try:
        try_and_mend(model, path, libraries, save)
    except GraphferryError as error:
        raise GraphferryError(f"{error}{_where_to_get_a_kernel(model, str(error))}") from None


def new_weight_file() -> str:
    return f"model.{secrets.token_hex(4)}.data"


def new_graph_file() -> str:
    return f"signature.{secrets.token_hex(4)}.onnx"


def counting(model: SplitModel, progress: Progress) -> Callable[[int], None]:
    """Return a function that takes the bytes of each step of writing the model, and shows the progress."""
    done = 0

    def wrote(count: int) -> None:
        nonlocal done
        done += count
        progress("Writing", min(done / model.size, 1))

    return wrote


def refuse_to_replace(source: Path, destination: Path) -> None:
    """An export may lack parts of its source, so it never takes that file's place."""
    with contextlib.suppress(OSError):
        if any(map(source.samefile, (*destination.glob(_GRAPH_FILES), destination / MODEL_FILE))):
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
        if _beside_the_model(folder) or _beside_the_model(destination):
            # Take turns, or the files that another export has just moved in would look outdated.
            with contextlib.suppress(PermissionError):  # Windows cannot open a folder.
                descriptor = os.open(destination, os.O_RDONLY)
                held.callback(os.close, descriptor)
                lock(descriptor, wait=True)
            outdated = _beside_the_model(destination)
        for file in sorted(folder.iterdir(), key=lambda file: file.name == MODEL_FILE):
            file.replace(destination / file.name)
        for file in outdated:
            file.unlink(missing_ok=True)


def size_of(folder: Path) -> int:
    """Return the bytes of an exported model, with its weights and its other signatures."""
    return sum(file.stat().st_size for file in (folder / MODEL_FILE, *_beside_the_model(folder)))


def _beside_the_model(folder: Path) -> list[Path]:
    return [*folder.glob(_WEIGHT_FILES), *folder.glob(_GRAPH_FILES)]


def _with_version(model: onnx_ir.Model) -> SplitModel:
    model.producer_name = PRODUCER
    model.producer_version = version("graphferry")
    model.metadata_props[FORMAT_KEY] = str(_PLAIN_FORMAT)
    return SplitModel(model)


def _save(model: SplitModel, folder: Path, progress: Progress) -> Path:
    path = folder / MODEL_FILE
    wrote = counting(model, progress)
    if model.size > _LARGEST_EMBEDDED:
        model.write_apart(path, new_weight_file(), wrote)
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
