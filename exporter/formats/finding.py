"""Find the model in what a user points at: any of its files, a folder above it, or an archive."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from graphferry import hub_cache
from graphferry.clutter import visible
from graphferry.errors import GraphferryError
from graphferry.exporter.formats import archives, diagnosis, table
from graphferry.exporter.formats.format import Format, Model, only_model
from graphferry.ir.weights import TemporaryFolder

MAX_DEPTH = 4  # of the folders that are searched below the one given
MAX_FOLDERS = 500  # on one level


@dataclass(frozen=True)
class Found:
    path: Path  # as it was given
    model: Model
    unpacked: TemporaryFolder | None = None  # where its files lie, if they came in an archive


def find(path: Path) -> Found:
    if path.is_file():
        for model_format in table.all_formats():
            if model := model_format.from_file(path):
                return Found(path, model)
    if archives.is_archive(path) and not diagnosis.foreign_format(path):
        unpacked = archives.unpack(path)
        with archives.named_as(path, unpacked):
            return Found(path, _search(unpacked.path), unpacked)
    return Found(path, _search(path))


def _search(path: Path) -> Model:
    path = _past_cache(path)
    for formats in table.ROWS:
        model = _model_at(path, formats)
        if model is None and path.is_dir():
            model = _model_below(path, formats)
        if model is not None:
            return model
    raise GraphferryError(diagnosis.why_not_a_model(path))


def _model_at(path: Path, formats: Sequence[Format]) -> Model | None:
    for model_format in formats:
        if model := model_format.find(path):
            return model
    return None


def _model_below(top: Path, formats: Sequence[Format]) -> Model | None:
    """Search level by level, and stop at the first level that has a model."""
    level = [top]
    for _ in range(MAX_DEPTH):
        below = (inner for folder in level for inner in visible(folder))
        level = [_past_cache(inner) for inner in below if inner.is_dir()]
        if len(level) > MAX_FOLDERS:
            return None
        models = {folder: model for folder in level if (model := _model_at(folder, formats))}
        if models:
            return _newest_version(models) or only_model(top, list(models.values()))
    return None


def _past_cache(path: Path) -> Path:
    """A cache's blobs look like a model's files too, but have lost their names and mix its revisions."""
    if path.name == "snapshots" and hub_cache.is_cache(path.parent):
        path = path.parent
    return hub_cache.current_snapshot(path) if hub_cache.is_cache(path) else path


def _newest_version(models: Mapping[Path, Model]) -> Model | None:
    """Numbered folders side by side, such as `ocr/9` and `ocr/10`, are versions of one model."""
    are_side_by_side = len({folder.parent for folder in models}) == 1
    if are_side_by_side and all(folder.name.isdecimal() for folder in models):
        return models[max(models, key=lambda folder: int(folder.name))]
    return None
