"""Find the model in what a user points at: any of its files, a folder above it, or an archive."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from graphferry.errors import GraphferryError
from graphferry.exporter.formats import archives, diagnosis
from graphferry.exporter.paddle.reading import files as paddle
from graphferry.exporter.tensorflow.reading import files as tensorflow
from graphferry.ir.storage.reader import is_saved_program
from graphferry.ir.weights import TemporaryFolder

MAX_DEPTH = 4  # of the folders that are searched below the one given
MAX_FOLDERS = 500

Files = Path | paddle.ModelFiles | tensorflow.ModelFiles  # a bare path is a saved program


@dataclass(frozen=True)
class Found:
    files: Files
    unpacked: TemporaryFolder | None = None  # where they lie, if they came in an archive

    @property
    def main_file(self) -> Path:
        return _main_file(self.files)


def find(path: Path) -> Found:
    if not archives.is_archive(path) or diagnosis.foreign_format(path):
        return Found(_search(path))
    unpacked = archives.unpack(path)
    with archives.named_as(path, unpacked):
        return Found(_search(unpacked.path), unpacked)


def _search(path: Path) -> Files:
    found = _at(path) or (_below(path) if path.is_dir() else None)
    if found is None:
        raise GraphferryError(diagnosis.why_not_a_model(path))
    return found


def _at(path: Path) -> Files | None:
    if is_saved_program(path):
        return path
    found = paddle.find(path) or tensorflow.find(path)
    if found or not path.is_dir():
        return found
    return _the_one(path, [file for file in sorted(path.iterdir()) if is_saved_program(file)])


def _below(top: Path) -> Files | None:
    """Search level by level. Of numbered folders side by side, which are versions, the highest counts."""
    level = [top]
    for _ in range(MAX_DEPTH):
        level = [inner for folder in level for inner in sorted(folder.iterdir()) if _may_hold_a_model(inner)]
        if len(level) > MAX_FOLDERS:
            return None
        models = {folder: found for folder in level if (found := _at(folder))}
        if models:
            are_versions = len({f.parent for f in models}) == 1 and all(f.name.isdecimal() for f in models)
            newest = max(models, key=lambda folder: int(folder.name)) if are_versions else None
            return models[newest] if newest else _the_one(top, list(models.values()))
    return None


def _may_hold_a_model(path: Path) -> bool:
    return path.is_dir() and not path.name.startswith((".", "__MACOSX"))


def _the_one(folder: Path, models: Sequence[Files]) -> Files | None:
    if len(models) > 1:
        names = ", ".join(str(_main_file(model).relative_to(folder)) for model in models)
        raise GraphferryError(f"{folder} holds several models; name one: {names}")
    return next(iter(models), None)


def _main_file(files: Files) -> Path:
    if isinstance(files, Path):
        return files
    return files.program if isinstance(files, paddle.ModelFiles) else files.graph
