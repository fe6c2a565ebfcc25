"""Say what a file is when it is no model of ours, and what to do about it."""

from __future__ import annotations

import contextlib
import itertools
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from graphferry.errors import suggest
from graphferry.exporter.formats.table import all_formats

# These tables are keyed by a pattern for a file's first bytes.
_NOT_FETCHED = {
    rb"version https://git-lfs": "is a Git LFS pointer, not the file itself. Fetch it with `git lfs pull`",
    rb"(?i)\s*<(!doctype )?html": "is a web page, not the file itself. Download the raw file",
    rb"\Z": "is empty. Copy or download it again",
}
_PYTORCH = "is a PyTorch file. Export it with torch.onnx.export, and use that"
_FOREIGN = {  # the formats that have no reader
    rb"\x80\x02\x8a\x0al\xfc\x9cF": _PYTORCH,
    rb'(?s).{4}\0{4}\{"': "is a safetensors file, which holds no graph. Export the model from its framework",
}

_FOREIGN_ZIPS = {  # by the name of a member
    "data.pkl": _PYTORCH,
}
_FOREIGN_SUFFIXES = (".safetensors", "pytorch_model.bin")
_FOREIGN_AND_ARCHIVE_SUFFIXES = (*_FOREIGN_SUFFIXES, ".zip", ".tar", ".tgz", ".gz")
_MOST_FILES = 2000  # that are looked at in a folder


def why_not_a_model(path: Path) -> str:
    if reason := _broken_link(path):
        return reason
    files = list(_files_around(path))
    for explain in (_not_fetched, foreign_format, _incomplete):
        for file in files:
            if reason := explain(file):
                return f"{file} {reason}"
    if not path.exists():
        beside = [file.name for file in path.parent.iterdir()] if path.parent.is_dir() else []
        return f"{path} does not exist.{suggest(path.name, beside)}"
    problem = "holds no model" if path.is_dir() else "is not a model"
    *others, last = [model_format.description for model_format in all_formats()]
    return f"{path} {problem}: expected {', '.join(others)}, or {last}"


def unfetched_part(main_file: Path) -> str | None:
    """Explain a failure to read a model, if one of its files has never been fetched."""
    for file in _files_around(main_file.parent):
        if file.stat().st_size and (reason := _not_fetched(file)):
            return f"{file} {reason}"
    return _broken_link(main_file.parent)


def foreign_format(file: Path) -> str | None:
    # Whatever is wrong with a damaged archive, unpacking it will say.
    with (
        contextlib.suppress(zipfile.BadZipFile, OSError, RuntimeError, ValueError),
        zipfile.ZipFile(file) as archive,
    ):
        names = {name.rpartition("/")[2] for name in archive.namelist()}
        if not any(map(_is_named_like_ours, names)):
            return next((reason for member, reason in _FOREIGN_ZIPS.items() if member in names), None)
    return _reason_by_first_bytes(file, _FOREIGN)


def _not_fetched(file: Path) -> str | None:
    return _reason_by_first_bytes(file, _NOT_FETCHED)


def _broken_link(path: Path) -> str | None:
    """A cache whose download was cut short has links to blobs that never came."""
    for file in _paths_around(path):
        if file.is_symlink() and not file.exists():
            return f"{file} is a link to {file.readlink()}, which is missing. Download or copy it again"
    return None


def _incomplete(file: Path) -> str | None:
    for model_format in all_formats():
        if reason := model_format.why_incomplete(file):
            return reason
    return None


def _reason_by_first_bytes(file: Path, reasons: Mapping[bytes, str]) -> str | None:
    with file.open("rb") as stream:
        head = stream.read(256)
    return next((reason for pattern, reason in reasons.items() if re.match(pattern, head)), None)


def _is_named_like_ours(name: str) -> bool:
    return any(re.fullmatch(model_format.file_names, name) for model_format in all_formats())


def _files_around(path: Path) -> Iterator[Path]:
    return filter(Path.is_file, _paths_around(path))


def _paths_around(path: Path) -> Iterator[Path]:
    """Yield the path itself, then those that look like a model's in the folder or with the prefix."""
    yield path
    if path.is_dir():
        prefix = ""
        nearby = [path.glob("*"), path.glob("*/*"), path.glob("*/*/*")]
    else:
        prefix = path.name.partition(".data-")[0] + "."
        nearby = [path.parent.glob("*")]
    for file in sorted(itertools.islice(itertools.chain(*nearby), _MOST_FILES)):
        has_usual_name = _is_named_like_ours(file.name) or file.name.endswith(_FOREIGN_AND_ARCHIVE_SUFFIXES)
        if has_usual_name and file.name.startswith(prefix):
            yield file
