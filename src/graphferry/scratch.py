"""Temporary folders that a killed process does not leave behind for long.

Each has a lock file, which its owner holds and the system releases however the owner ends. So whoever
can take that lock may remove the folder.
"""

from __future__ import annotations

import contextlib
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

_PREFIX = "graphferry-scratch-"
_LOCK = "lock"
_FILES = "files"

_own: set[Path] = set()  # that this process has now


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Lend an empty folder, hidden in `parent` or else in the system's place, and clear abandoned ones."""
    prefix = _PREFIX if parent is None else f".{_PREFIX}"
    parent = (parent or Path(tempfile.gettempdir())).absolute()
    clear_abandoned(parent)
    folder, descriptor = _new_locked_folder(parent, prefix)
    _own.add(folder)
    try:
        (folder / _FILES).mkdir()
        yield folder / _FILES
    finally:
        _remove(folder, descriptor)
        _own.discard(folder)


def is_scratch(name: str) -> bool:
    return name.removeprefix(".").startswith(_PREFIX)


def clear_own() -> None:
    """Remove this process's scratch folders, when it is about to end without leaving their blocks."""
    for folder in list(_own):
        shutil.rmtree(folder / _FILES, ignore_errors=True)  # first, for the reason that `_remove` gives
        shutil.rmtree(folder, ignore_errors=True)


def clear_abandoned(parent: Path | None = None) -> None:
    """Remove the scratch folders in `parent`, or in the system's place, whose owners have died."""
    with contextlib.suppress(OSError), os.scandir(parent or tempfile.gettempdir()) as entries:
        for entry in entries:
            if is_scratch(entry.name) and entry.is_dir(follow_symlinks=False):
                with contextlib.suppress(OSError):  # It is another user's, or has just gone.
                    _remove_if_abandoned(Path(entry.path))


def lock(descriptor: int, *, wait: bool) -> bool:
    """Lock an open file until it is closed. Fail if another holds it, or if the system has no locks."""
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError:
        return False
    return True


def _new_locked_folder(parent: Path, prefix: str) -> tuple[Path, int]:
    """Until it is locked a folder looks abandoned. If it is cleared in that moment, make another."""
    while True:
        folder = parent / f"{prefix}{secrets.token_hex(8)}"
        folder.mkdir(mode=0o700)
        try:
            descriptor = os.open(folder / _LOCK, os.O_RDWR | os.O_CREAT, 0o600)
        except FileNotFoundError:
            continue
        lock(descriptor, wait=True)
        if (folder / _LOCK).exists():
            return folder, descriptor
        os.close(descriptor)


def _remove_if_abandoned(folder: Path) -> None:
    if sys.platform == "win32" or folder.lstat().st_uid != os.geteuid():
        return
    try:
        descriptor = os.open(folder / _LOCK, os.O_RDWR | os.O_NOFOLLOW)
    except FileNotFoundError:
        folder.rmdir()  # which fails unless it is empty
        return
    if lock(descriptor, wait=False):
        _remove(folder, descriptor)
    else:
        os.close(descriptor)


def _remove(folder: Path, descriptor: int) -> None:
    """The lock file goes last, so that a removal that is itself cut short can be taken up again."""
    shutil.rmtree(folder / _FILES, ignore_errors=True)
    with contextlib.suppress(OSError):
        if not (folder / _FILES).exists():
            (folder / _LOCK).unlink()
    os.close(descriptor)
    # Windows and NFS keep a file for as long as it is open.
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            (folder / _LOCK).unlink()
        folder.rmdir()
