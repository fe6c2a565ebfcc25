"""Which models lie at a path."""

import os
import re
import shlex
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from graphferry import hub_cache
from graphferry.clutter import visible
from graphferry.errors import GraphferryError
from graphferry.samples import file as samples
from graphferry.server.repository import files
from graphferry.server.repository.files import Fingerprint

ONNX_FILE = "model.onnx"
SAVED_MODEL_FOLDER = "model.savedmodel"  # this and the next two are Triton's names
GRAPH_FILE = "model.graphdef"
PADDLE_FILE = "model.pdmodel"
TFLITE_FILE = "model.tflite"  # TensorFlow Serving's
CONFIG_FILE = "config.pbtxt"
VERSION = re.compile("[0-9]{1,18}")


@dataclass(frozen=True)
class Source:
    """One version of a model, as it lies on disk."""

    path: Path  # a file, a folder, or what some files' names begin with
    roots: tuple[Path, ...]  # nothing outside these may be read
    samples_file: Path | None = None  # where it would be
    watches_yaml: bool = False  # whether a change of the YAML files is a change of the version
    is_download: bool = False  # and so gone once it has loaded
    export_options: Mapping[str, Any] = field(default_factory=dict, hash=False)  # that config.pbtxt asks for

    @classmethod
    def in_folder(cls, folder: Path, roots: tuple[Path, ...], file_name: str | None) -> Self:
        """A platform's usual name only decides among several models. Any other `file_name` must be there."""
        is_usual = file_name in (SAVED_MODEL_FOLDER, GRAPH_FILE, PADDLE_FILE, TFLITE_FILE)
        if file_name is None or (is_usual and not os.path.lexists(folder / file_name)):
            return cls(_model_in(folder), roots, folder / samples.FILE_NAME)
        return cls(folder / file_name, roots, folder / samples.FILE_NAME)

    @property
    def is_onnx(self) -> bool:
        return self.path.suffix.lower() == ".onnx" and not self.path.is_dir()

    def files(self) -> list[Path]:
        """Return the files that the model may be made of, apart from those that an ONNX file names."""
        if self.is_onnx:
            return [self.path]
        return list(files.walk([self.path] if self.path.is_dir() else _namesakes(self.path), self.roots))

    def yaml_files(self) -> list[Path]:
        """Return the files that may list a pipeline's steps."""
        nearby = self.files() if self.path.is_dir() else visible(self.path.parent)
        return [file for file in nearby if file.suffix in (".yml", ".yaml")]

    def fingerprint(self) -> Fingerprint:
        watched = [*self.files(), *filter(None, [self.samples_file])]
        return files.fingerprint(watched + self.yaml_files() if self.watches_yaml else watched)

    def size(self) -> int:
        nearby = visible(self.path.parent) if self.is_onnx else self.files()  # with any external data
        return sum(file.stat().st_size for file in nearby)

    def on_disk(self) -> AbstractContextManager[Self]:
        return nullcontext(self)


@dataclass(frozen=True)
class Place:
    """Where a model's versions and configuration are."""

    path: Path
    roots: tuple[Path, ...]
    watches_yaml: bool

    def config_file(self) -> Path | None:
        return self._file(CONFIG_FILE)

    def side_file(self, path: str, max_bytes: int) -> Path | None:
        return self._file(path)

    def _file(self, path: str) -> Path | None:
        file = self.path / path
        return files.confine(file, self.roots) if os.path.lexists(file) else None

    def versions(self, file_name: str | None) -> dict[int, Source]:
        """A model without version folders is version 1."""
        if not self.path.is_dir():
            return {1: Source(self.path, self.roots, watches_yaml=self.watches_yaml)}
        files.confine(self.path, self.roots)
        folders = _version_folders(self.path)
        if folders and (self.path / ONNX_FILE).is_file():
            raise GraphferryError(
                f"{self.path} holds both {ONNX_FILE} and version folders; keep one or the other"
            )
        return {
            version: replace(Source.in_folder(folder, self.roots, file_name), watches_yaml=self.watches_yaml)
            for version, folder in (folders or {1: self.path}).items()
        }


class Layout:
    """Whether the path is one model or a repository is settled at the start."""

    def __init__(
        self, path: Path, name: str | None, *, watches_yaml: bool = False, is_one_model: bool = False
    ) -> None:
        self._watches_yaml = watches_yaml
        self._path = path = Path(os.path.abspath(path))  # noqa: PTH100 (a link's own name is the model's)
        try:
            if not path.exists() and not (path.parent.is_dir() and _namesakes(path)):
                raise GraphferryError(f"{path} does not exist")
            _refuse_hub_cache(path)
            is_repository = (
                not is_one_model
                and path.is_dir()
                and not (path / ONNX_FILE).is_file()
                and any(map(_version_folders, _folders(path)))
            )
        except OSError as error:
            raise GraphferryError(f"cannot read {error.filename}: {error.strerror}") from None
        self._name = single_name(str(path), is_repository, name, path.stem if path.is_file() else path.name)

    def scan(self) -> dict[str, Place]:
        """Return the models that are there now, by name."""
        path = self._path
        # The user chose the path itself, so it may be a link to anywhere.
        roots = (path.resolve(),) if path.is_dir() else (path.parent.resolve(), path.resolve().parent)
        if self._name is not None:
            return {self._name: Place(path, roots, self._watches_yaml)}
        return {
            folder.name: Place(folder, roots, self._watches_yaml)
            for folder in _folders(path)
            if folder.name.isprintable()
        }


def single_name(where: str, is_repository: bool, given: str | None, default: str) -> str | None:
    """Return the name of the only model, or None for a repository."""
    if is_repository and given is not None:
        raise GraphferryError(f"--name is for a single model, but {where} is a repository")
    return None if is_repository else given or default


def _refuse_hub_cache(path: Path) -> None:
    """A snapshot's links lead out of it, and the cache around it holds several revisions."""
    cache = hub_cache.cache_around(path) if path.is_dir() else None
    if cache is None:
        return
    folder = hub_cache.current_snapshot(cache) if path in (cache, cache / "snapshots") else path
    contents = list(files.walk([folder], [folder.resolve()]))
    if folder == path and not any(file.is_symlink() for file in contents):
        return
    name = cache.name.rpartition("--")[2]
    if models := [file for file in contents if file.suffix.lower() == ".onnx"]:
        advice = "Serve its ONNX file" if len(models) == 1 else "Serve one of its ONNX files"
        commands = [["serve", str(file), "--name", name] for file in models]
    else:
        advice = "Export its model, and serve that"
        commands = [["export", str(path), "-o", name], ["serve", name]]
    lines = "".join(f"\n  graphferry {shlex.join(command)}" for command in commands)
    raise GraphferryError(f"{path} is a Hugging Face cache folder, whose files are links. {advice}:{lines}")


def _model_in(folder: Path) -> Path:
    for name in (ONNX_FILE, SAVED_MODEL_FOLDER, GRAPH_FILE):
        if os.path.lexists(folder / name):
            return folder / name
    programs = [path for path in visible(folder) if path.suffix == ".gfp"]
    return programs[0] if len(programs) == 1 else folder


def _namesakes(path: Path) -> list[Path]:
    """Frameworks spread a model over files whose names begin alike."""
    start = (path.stem if path.exists() else path.name) + "."
    return [file for file in visible(path.parent) if file == path or file.name.startswith(start)]


def _version_folders(folder: Path) -> dict[int, Path]:
    return {int(child.name): child for child in _folders(folder) if VERSION.fullmatch(child.name)}


def _folders(parent: Path) -> list[Path]:
    return [child for child in visible(parent) if child.is_dir()]
