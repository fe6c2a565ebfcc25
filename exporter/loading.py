"""Find the model at a path, and hand it to the reader of its format."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from graphferry.errors import GraphferryError
from graphferry.exporter import paddle
from graphferry.exporter.formats import archives, diagnosis, finding
from graphferry.exporter.formats.finding import Found
from graphferry.exporter.tensorflow.reading.files import ModelFiles as TensorFlowFiles
from graphferry.ir.program import Program
from graphferry.ir.storage import reader as saved


def load(path: str | os.PathLike[str], *, signature: str | None = None, tag: str | None = None) -> Program:
    """Read a model, given any of its files, a folder or an archive that holds it, or its files' prefix.

    Nothing is dropped. `tag` and `signature` choose a SavedModel's graph, and its inputs and outputs.
    """
    return find_and_load(Path(path), signature, tag)[1]


def find_and_load(path: Path, signature: str | None, tag: str | None) -> tuple[Found, Program]:
    with _system_errors_as_ours(path):
        found = finding.find(path)
        with archives.named_as(path, found.unpacked):
            try:
                return found, _read(found, signature, tag)
            except GraphferryError as error:
                raise GraphferryError(diagnosis.unfetched_part(found.main_file) or str(error)) from None


def _read(found: Found, signature: str | None, tag: str | None) -> Program:
    if isinstance(found.files, TensorFlowFiles):
        from graphferry.exporter.tensorflow.reading.reader import (
            read,  # Only its own models pay for this import.
        )

        return read(found.files, signature, tag)
    if signature or tag:
        raise GraphferryError(f"{found.main_file} has no signatures or tags: only TensorFlow's models do")
    return saved.load(found.files) if isinstance(found.files, Path) else paddle.read(found.files)


@contextlib.contextmanager
def _system_errors_as_ours(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise GraphferryError(f"cannot read {error.filename or path}: {error.strerror}") from None
