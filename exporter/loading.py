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
from graphferry.exporter.garbage import full_collections_postponed
from graphferry.exporter.loaded_types import complete_types
from graphferry.exporter.lowering.result_types import result_types
from graphferry.ir.building import include_types
from graphferry.ir.program import Program, builder_state
from graphferry.runtime.signature_index import SignatureIndex

include_types.infer_by_rules = functools.partial(result_types, find_dialect=find_dialect)


def load(
    path: str | os.PathLike[str],
    *,
    signature: str | None = None,
    tag: str | None = None,
    trainable: bool = False,
) -> Program:
    """Read a model, given any of its files, a folder or an archive that holds it, or its files' prefix.

    Nothing is dropped. `tag` and `signature` choose a SavedModel's graph, and its inputs and outputs.

    With `trainable`, the result is the model's inference graph in the operators of `ir.ops`, and its float
    weights are parameters, but for statistics, literals and quantization scales.
    """
    _, program = find_and_load(Path(path), signature, tag)
    if not trainable:
        builder_state(program).preparation = complete_types
        return program
    from graphferry.exporter.trainable import as_trainable  # An export needs none of it.

    try:
        with full_collections_postponed():
            return as_trainable(program)
    except GraphferryError as error:
        raise GraphferryError(f"cannot make {path} trainable: {error}") from None


def find_and_load(path: Path, signature: str | None, tag: str | None) -> tuple[Found, Program]:
    found = find_model(path)
    return found, read(found, signature, tag)


def find_model(path: Path) -> Found:
    with _system_errors_as_ours(path):
        return find(path)


def read(found: Found, signature: str | None, tag: str | None) -> Program:
    model = found.model
    with reading(found):
        if not model.has_signatures and (tag or (signature and not model.signatures(None))):
            raise GraphferryError(f"{model.main_file} has no {_lacking(model)} to choose from")
        return model.read(signature=signature, tag=tag)


def _lacking(model: Model) -> str:
    return "tags" if model.signatures(None) else "signatures or tags"


def signatures_of(found: Found, tag: str | None) -> SignatureIndex | None:
    """Return the model's signatures, if it has named ones."""
    with reading(found):
        return None if tag and not found.model.has_signatures else found.model.signatures(tag)


@contextlib.contextmanager
def reading(found: Found) -> Iterator[None]:
    """Explain a failure to read the model, by the path that the user gave."""
    with _system_errors_as_ours(found.path), archives.named_as(found.path, found.unpacked):
        try:
            yield
        except GraphferryError as error:
            raise GraphferryError(diagnosis.unfetched_part(found.model.main_file) or str(error)) from None


@contextlib.contextmanager
def _system_errors_as_ours(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise GraphferryError(f"cannot read {error.filename or path}: {error.strerror}") from None
