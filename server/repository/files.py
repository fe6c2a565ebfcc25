"""Reading a repository's files: whether they lie inside it, and whether they have changed."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from graphferry import hub_cache
from graphferry.clutter import visible
from graphferry.errors import GraphferryError

MAX_FILES = 10_000

Fingerprint = tuple[object, ...]


def confine(file: Path, roots: Iterable[Path]) -> Path:
    """Return where `file` really is. Links may lead anywhere inside one of `roots`, but not out."""
    real = Path(os.path.realpath(file))
    if not any(map(real.is_relative_to, roots)):
        problem = f"{str(file)!r} leads outside the repository"
        if cache := hub_cache.cache_around(real):
            problem += f", into the Hugging Face cache {str(cache)!r}. Copy the files themselves, with cp -RL"
        raise GraphferryError(problem)
    return real


def regular(file: Path) -> Path:
    if not file.is_file():
        raise GraphferryError(f"there is no file {str(file)!r}")
    return file


def fingerprint(files: Iterable[Path]) -> Fingerprint:
    """Return something that differs whenever any of the files has been written, replaced or removed."""
    return tuple(map(_fingerprint, files))


def _fingerprint(file: Path) -> object:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def walk(paths: Iterable[Path], roots: Iterable[Path]) -> Iterator[Path]:
    """Yield the files at or under `paths`. A folder outside `roots` is yielded too, instead of entered."""
    pending, entered = list(paths), set()
    for count, path in enumerate(pending):
        if count >= MAX_FILES:
            raise GraphferryError(f"{str(pending[0])!r} holds more than {MAX_FILES} files")
        real = Path(os.path.realpath(path))
        if not real.is_dir() or not any(map(real.is_relative_to, roots)):
            yield path
        elif real not in entered:
            entered.add(real)
            pending += visible(path)
