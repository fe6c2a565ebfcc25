"""Which models lie at a path."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from graphferry.errors import GraphferryError

ONNX_FILE = "model.onnx"
_CONFIG_FILE = "config.pbtxt"
_VERSION = re.compile("[0-9]+")


@dataclass(frozen=True)
class Source:
    """One version of a model, as it lies on disk."""

    name: str
    version: str
    path: Path
    config: Path | None

    def onnx_file(self) -> Path | None:
        """Return the ONNX file, or None if the model has yet to be exported."""
        file = self.path / ONNX_FILE if self.path.is_dir() else self.path
        return file if file.suffix.lower() == ".onnx" and file.is_file() else None


def find_models(path: Path, name: str | None = None) -> list[Source]:
    """Return the newest version of every model at `path`. `name` renames a single model."""
    path = Path(os.path.abspath(path))  # noqa: PTH100 (a link's own name is the model's)
    try:
        if path.is_file():
            return [Source(name or path.stem, "1", path, None)]
        if not path.is_dir():
            if not _is_prefix(path):
                raise GraphferryError(f"{path} does not exist")
            return [Source(name or path.name, "1", path, None)]
        if not _is_repository(path):
            return [_newest(path, name or path.name)]
        if name is not None:
            raise GraphferryError(f"--name is for a single model, but {path} is a repository")
        return [_newest(folder, folder.name) for folder in _folders(path)]
    except OSError as error:
        raise GraphferryError(f"cannot read {error.filename}: {error.strerror}") from None


def _is_prefix(path: Path) -> bool:
    """Frameworks also name a model by what its files' names begin with."""
    return path.parent.is_dir() and any(f.name.startswith(f"{path.name}.") for f in path.parent.iterdir())


def _is_repository(folder: Path) -> bool:
    return not (folder / ONNX_FILE).is_file() and any(map(_versions, _folders(folder)))


def _newest(folder: Path, name: str) -> Source:
    config = folder / _CONFIG_FILE if (folder / _CONFIG_FILE).exists() else None
    versions = _versions(folder)
    if versions and (folder / ONNX_FILE).is_file():
        raise GraphferryError(f"{folder} holds both {ONNX_FILE} and version folders; keep one or the other")
    version = max(versions, default=1)
    return Source(name, str(version), versions.get(version, folder), config)


def _versions(folder: Path) -> dict[int, Path]:
    return {int(child.name): child for child in _folders(folder) if _VERSION.fullmatch(child.name)}


def _folders(parent: Path) -> list[Path]:
    """Leave out what version control and mounted volumes put there."""
    children = (child for child in parent.iterdir() if not child.name.startswith("."))
    return sorted(child for child in children if child.name != "lost+found" and child.is_dir())
