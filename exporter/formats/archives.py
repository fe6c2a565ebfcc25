"""Unpack a tar or zip archive: plain files only, inside one temporary folder, and within limits."""

from __future__ import annotations

import contextlib
import lzma
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, Self

from graphferry.errors import GraphferryError
from graphferry.ir.weights import TemporaryFolder

MAX_MEMBERS = 100_000
MAX_GROWTH = 100  # times the archive's own size,
SMALLEST_LIMIT = 1 << 28  # or this many bytes, if that is more
_ZIP = b"PK\x03\x04"
_COMPRESSED = (b"\x1f\x8b\x08", b"BZh", b"\xfd7zXZ\0")
_DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OverflowError,
    ValueError,
)


class _Member(NamedTuple):
    name: str
    size: int
    open: Callable[[], IO[bytes] | None] | None  # None for a folder, a link or a device


def is_archive(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(262)
    return head.startswith((_ZIP, *_COMPRESSED)) or head[257:] == b"ustar"


def unpack(archive: Path) -> TemporaryFolder:
    folder = TemporaryFolder()
    limit = max(archive.stat().st_size * MAX_GROWTH, SMALLEST_LIMIT)
    total = 0
    try:
        for count, member in enumerate(_members(archive), 1):
            total += max(member.size, 0)
            if total > limit or count > MAX_MEMBERS:
                raise GraphferryError(
                    f"{archive} unpacks to more than {limit:,} bytes or {MAX_MEMBERS:,} files, the limit. "
                    "If you trust it, unpack it yourself"
                )
            if member.open and (source := member.open()):
                target = folder.path / _inside(archive, member.name)
                target.parent.mkdir(parents=True, exist_ok=True)
                with source, target.open("wb") as file:
                    shutil.copyfileobj(source, file)
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno:  # The decompressors' own have no number.
            raise GraphferryError(f"cannot unpack {archive}: {error.strerror}. Unpack it yourself") from None
        raise GraphferryError(
            f"{archive} is cut off, damaged or no archive ({error!s:.80}). Download it again"
        ) from None
    except RuntimeError as error:  # a password, a method that Python lacks, or headers without end
        raise GraphferryError(f"cannot unpack {archive}: {error!s:.80}. Unpack it yourself") from None
    return folder


@contextlib.contextmanager
def named_as(archive: Path, folder: TemporaryFolder | None) -> Iterator[None]:
    """Let errors name the archive, and not the temporary folder."""
    try:
        yield
    except GraphferryError as error:
        if folder is None:
            raise
        message = str(error).replace(str(folder.path), str(archive))
        # A file inside an archive has no path that could be named.
        raise GraphferryError(re.sub("([;:]) name ", r"\1 unpack it, and name ", message)) from None


def _members(archive: Path) -> Iterator[_Member]:
    with archive.open("rb") as file:
        is_zip = file.read(len(_ZIP)) == _ZIP
    if is_zip:
        with zipfile.ZipFile(archive) as zipped:
            for info in zipped.infolist():
                is_plain = info.filename[-1:] not in ("", "/", "\\") and not stat.S_ISLNK(
                    info.external_attr >> 16
                )
                yield _Member(info.filename, info.file_size, partial(zipped.open, info) if is_plain else None)
    else:
        with tarfile.open(archive, tarinfo=_SmallHeaders) as tar:
            for entry in tar:
                yield _Member(
                    entry.name, entry.size, partial(tar.extractfile, entry) if entry.isfile() else None
                )


class _SmallHeaders(tarfile.TarInfo):
    """tarfile reads a long name or an extended header whole, at whatever size it claims."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> Self:
        entry = super().frombuf(buf, encoding, errors)
        if entry.size < 0 or (not entry.isfile() and entry.size > 1 << 20):
            raise ValueError("a header has an impossible size")
        return entry


def _inside(archive: Path, name: str) -> PurePosixPath:
    path = PurePosixPath(name.replace("\\", "/"))  # Windows' own zip once wrote these
    if path.is_absolute() or ".." in path.parts or (path.parts and ":" in path.parts[0][:2]):
        raise GraphferryError(
            f"{archive} holds {name!r:.80}, which would lie outside its folder. Do not unpack it"
        )
    return path
