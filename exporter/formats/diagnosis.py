"""Say what a file is when it is no model of ours, and what to do about it."""

from __future__ import annotations

import contextlib
import itertools
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from graphferry.errors import suggest
from graphferry.exporter.paddle.reading.files import is_weights
from graphferry.exporter.tensorflow.reading.sorted_table import MAGIC

_FROM_KERAS = "Export a SavedModel: keras.models.load_model(PATH).export(FOLDER)"
_NO_GRAPH = (
    "holds Paddle's weights, but no graph. Build the model in Paddle, load them, "
    "and save it with paddle.jit.save"
)
_NOT_FETCHED = {
    rb"version https://git-lfs": "is a Git LFS pointer, not the file itself. Fetch it with `git lfs pull`",
    rb"(?i)\s*<(!doctype )?html": "is a web page, not the file itself. Download the raw file",
    rb"\Z": "is empty. Copy or download it again",
}
_FOREIGN = {
    rb"\x89HDF\r\n": f"is a Keras .h5 file, which holds no graph. {_FROM_KERAS}",
    rb"(?s).{4}TFL3": "is a TensorFlow Lite file. Export a SavedModel of the model that it came from",
    rb"\x80\x02\x8a\x0al\xfc\x9cF": "is a PyTorch file. Export it with torch.onnx.export, and serve that",
    rb"\x80[\x02-\x05]": _NO_GRAPH,
    rb"\x08[\x03-\x0f][\x12\x1a\x22\x3a]": "is ONNX already. `graphferry serve` takes it as it is",
}
_ZIP_MEMBERS = {
    "model.weights.h5": f"is a .keras file, which holds no graph. {_FROM_KERAS}",
    "data.pkl": _FOREIGN[rb"\x80\x02\x8a\x0al\xfc\x9cF"],
}
_PART_OF_A_MODEL = re.compile(
    r".*\.(pdmodel|pdi?params|pdopt|pb|pbtxt|meta|index|data-\d+-of-\d+|gfp|h5|keras|tflite|onnx|zip|tar|tgz|gz)"
    r"|(inference|model)\.json|__model__|__params__"
)
_MOST_FILES = 2000  # that are looked at in a folder


def why_not_a_model(path: Path) -> str:
    files = list(_files_around(path))
    for explain in (_not_fetched, foreign_format, _weights_alone):
        for file in files:
            if reason := explain(file):
                return f"{file} {reason}"
    if not path.exists():
        beside = [file.name for file in path.parent.iterdir()] if path.parent.is_dir() else []
        return f"{path} does not exist.{suggest(path.name, beside)}"
    return (
        f"{path} {'holds no model' if path.is_dir() else 'is not a model'}: expected Paddle's NAME.pdmodel, "
        "NAME.json or __model__, TensorFlow's SavedModel, frozen graph or NAME.meta, or a saved program"
    )


def unfetched_part(main_file: Path) -> str | None:
    """Explain a failure to read a model, if one of its files has never been fetched."""
    files = (file for file in _files_around(main_file.parent) if file.stat().st_size)
    return next((f"{file} {reason}" for file in files if (reason := _not_fetched(file))), None)


def foreign_format(file: Path) -> str | None:
    # Whatever is wrong with a damaged archive, unpacking it will say.
    with (
        contextlib.suppress(zipfile.BadZipFile, OSError, RuntimeError, ValueError),
        zipfile.ZipFile(file) as archive,
    ):
        names = {name.rpartition("/")[2] for name in archive.namelist()}
        if not any(name.endswith((".pb", ".pdmodel")) for name in names):
            return next((reason for member, reason in _ZIP_MEMBERS.items() if member in names), None)
    return _matching(file, _FOREIGN)


def _not_fetched(file: Path) -> str | None:
    return _matching(file, _NOT_FETCHED)


def _weights_alone(file: Path) -> str | None:
    if is_weights(file):
        return (
            "holds Paddle's weights, but their program is missing. Put its .pdmodel or .json file beside it"
        )
    with file.open("rb") as stream:
        stream.seek(max(file.stat().st_size - len(MAGIC), 0))
        if stream.read() == MAGIC:
            return "is a checkpoint with no graph (.meta) beside it. Restore it, and export a SavedModel"
    return None


def _matching(file: Path, reasons: dict[bytes, str]) -> str | None:
    with file.open("rb") as stream:
        head = stream.read(256)
    return next((reason for pattern, reason in reasons.items() if re.match(pattern, head)), None)


def _files_around(path: Path) -> Iterator[Path]:
    """Yield the file itself, then those that look like a model's in the folder or with the prefix."""
    if path.is_file():
        yield path
    folder, prefix = (path, "") if path.is_dir() else (path.parent, path.name.partition(".data-")[0])
    patterns = ("*", "*/*", "*/*/*") if path.is_dir() else ("*",)
    for file in sorted(itertools.islice((f for p in patterns for f in folder.glob(p)), _MOST_FILES)):
        if (
            file.name.startswith(f"{prefix}." if prefix else "")
            and _PART_OF_A_MODEL.fullmatch(file.name)
            and file.is_file()
        ):
            yield file
