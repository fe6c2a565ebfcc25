"""TensorFlow's models, as a format."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from graphferry.exporter.formats.format import Call, Format, Model, ReferenceJob
from graphferry.exporter.lowering.rules import Dialect
from graphferry.exporter.tensorflow.reading import files
from graphferry.ir.program import Program
from graphferry.runtime.signature_index import SignatureIndex

if TYPE_CHECKING:
    from graphferry.exporter.tensorflow.reading.reader import GraphFile


class TensorFlowModel(Model):
    has_signatures = True

    def __init__(self, model_files: files.ModelFiles) -> None:
        super().__init__(model_files.graph)
        self._files = model_files

    @functools.cached_property
    def _parsed(self) -> GraphFile:
        from graphferry.exporter.tensorflow.reading.reader import GraphFile

        return GraphFile(self._files)

    def read(self, *, signature: str | None, tag: str | None) -> Program:
        return self._parsed.read(signature, tag)

    def signatures(self, tag: str | None) -> SignatureIndex | None:
        return self._parsed.signatures(tag)

    def read_call(self, signature: str, tag: str | None) -> Call:
        return self._parsed.read_call(signature, tag)

    def tags(self) -> Sequence[str]:
        return self._parsed.tags() if self._files.form is files.Form.SAVED_MODEL else []

    def reference_job(self, program: Program) -> ReferenceJob:
        return ReferenceJob(
            package="tensorflow",
            runner="in_tensorflow.py",
            arguments={
                "graph": self._files.graph,
                "form": self._files.form.name,
                "is_text": self._files.is_text,
                "index": self._files.index,
                "tags": program.meta["tags"],
            },
            environment={"TF_CPP_MIN_LOG_LEVEL": "2", "GLOG_minloglevel": "2"},
        )


class TensorFlowFormat(Format):
    description = "TensorFlow's SavedModel, frozen graph or NAME.meta"
    file_names = r".*\.(pb|pbtxt|meta|index|data-\d+-of-\d+)"

    def find(self, path: Path) -> Model | None:
        found = files.find(path)
        return TensorFlowModel(found) if found else None

    def why_incomplete(self, file: Path) -> str | None:
        from graphferry.exporter.tensorflow.reading.sorted_table import is_table

        if is_table(file):
            return "is a checkpoint with no graph (.meta) beside it. Restore it, and export a SavedModel"
        return None

    def dialect(self, name: str) -> Dialect | None:
        return dialect_with_rules() if name == "tf" else None


@functools.cache
def dialect_with_rules() -> Dialect:
    from graphferry.exporter.tensorflow import rules, tolerances  # noqa: F401  (Importing them registers them.)
    from graphferry.exporter.tensorflow.dialect import tf

    return tf
