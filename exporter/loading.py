"""Find the model at a path, and hand it to the reader of its format."""

from __future__ import annotations

import os
from pathlib import Path

from graphferry.errors import GraphferryError
from graphferry.exporter import paddle
from graphferry.exporter.tensorflow import files as tensorflow_files
from graphferry.exporter.tensorflow import reader as tensorflow_reader
from graphferry.ir.program import Program
from graphferry.ir.storage import reader as saved


def load(path: str | os.PathLike[str], *, signature: str | None = None, tag: str | None = None) -> Program:
    """Read a model, given any of its files, its folder or its files' common prefix. Nothing is dropped."""
    path = Path(path)
    try:
        if saved.is_saved_program(path):
            return saved.load(path)
        files = paddle.find(path)
        if files is not None:
            return paddle.read(files)
        graph = tensorflow_files.find(path)
        if graph is None:
            raise GraphferryError(_why_not_a_model(path))
        return tensorflow_reader.read(graph, signature, tag)
    except OSError as error:
        raise GraphferryError(f"cannot read {error.filename or path}: {error.strerror}") from None


def _why_not_a_model(path: Path) -> str:
    if not path.exists():
        return f"{path} does not exist"
    what = "holds no model" if path.is_dir() else "is not a model"
    return (
        f"{path} {what}: expected Paddle's NAME.pdmodel, NAME.json or __model__, "
        "a TensorFlow SavedModel, graph or .meta file, or a saved program"
    )
