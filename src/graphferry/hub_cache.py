"""Hugging Face's cache folders.

models--ORG--NAME/
    refs/main           holds the name of a snapshot
    snapshots/COMMIT/   the model's files by their own names, each a link to a blob
    blobs/HASH
"""

from __future__ import annotations

from pathlib import Path

from graphferry.errors import GraphferryError

_LONGEST_REF = 256  # bytes


def is_cache(folder: Path) -> bool:
    return (folder / "snapshots").is_dir() and any((folder / name).is_dir() for name in ("blobs", "refs"))


def cache_around(path: Path) -> Path | None:
    """Return the cache folder that `path` is, or lies in."""
    return next(filter(is_cache, (path, *path.parents)), None)


def current_snapshot(cache: Path) -> Path:
    """Return the snapshot that `refs/main` names, or else the only one."""
    # Only what the folder lists, so that a ref cannot lead anywhere else.
    snapshots = {folder.name: folder for folder in sorted((cache / "snapshots").iterdir()) if folder.is_dir()}
    main = cache / "refs" / "main"
    if main.is_file():
        with main.open("rb") as file:
            commit = file.read(_LONGEST_REF).decode(errors="replace").strip()
        if commit in snapshots:
            return snapshots[commit]
        problem = f"its refs/main names the snapshot {commit!r:.60}, which it lacks"
    elif len(snapshots) == 1:
        return next(iter(snapshots.values()))
    else:
        problem = "it has no refs/main"
    choice = f", or name one of these: {', '.join(map(str, snapshots.values()))}" if snapshots else ""
    raise GraphferryError(f"{cache} is a Hugging Face cache, but {problem}. Download the model again{choice}")
