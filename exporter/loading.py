"""Find the model at a path, and read it."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path

from graphferry.errors import GraphferryError
from graphferry.exporter.formats import archives, diagnosis
from graphferry.exporter.formats.finding import Found, find
from graphferry.exporter.formats.format import Model
from graphferry.exporter.formats.table import find_dialect
from graphferry.exporter.lowering.result_types import result_types
from graphferry.ir.building import include_types
from graphferry.ir.program import Program

include_types.infer_by_rules = functools.partial(result_types, find_dialect=find_dialect)


def load(path: str | os.PathLike[str], *, signature: str | None = None, tag: str | None = None) -> Program:
    """Read a model, given any of its files, a folder or an archive that holds it, or its files' prefix.

    Nothing is dropped. `tag` and `signature` choose a SavedModel's graph, and its inputs and outputs.
    """
    _, program = find_and_load(Path(path), signature, tag)
    return program


def find_and_load(path: Path, signature: str | None, tag: str | None) -> tuple[Found, Program]:
    with _system_errors_as_ours(path):
        found = find(path)
        with archives.named_as(path, found.unpacked):
            return found, _read(found.model, signature, tag)


def _read(model: Model, signature: str | None, tag: str | None) -> Program:
    if (signature or tag) and not model.has_signatures:
        raise GraphferryError(f"{model.main_file} has no signatures or tags to choose from")
    try:
        return model.read(signature=signature, tag=tag)
    except GraphferryError as error:
        raise GraphferryError(diagnosis.unfetched_part(model.main_file) or str(error)) from None


@contextlib.contextmanager
def _system_errors_as_ours(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise GraphferryError(f"cannot read {error.filename or path}: {error.strerror}") from None
