"""Paddle's models, as a format."""

from __future__ import annotations

from pathlib import Path

from graphferry.exporter.formats.format import Format, Model, ReferenceJob
from graphferry.exporter.lowering.rules import Dialect
from graphferry.exporter.paddle import dialects
from graphferry.exporter.paddle.reading import files
from graphferry.ir.program import Program


class PaddleModel(Model):
    def __init__(self, model_files: files.ModelFiles) -> None:
        super().__init__(model_files.program)
        self._files = model_files

    def read(self, *, signature: str | None, tag: str | None) -> Program:
        from graphferry.exporter.paddle.reading.reader import read

        return read(self._files)

    def reference_job(self, program: Program) -> ReferenceJob:
        weights = None
        if self._files.pickles:  # Paddle's own loader would run any code in them.
            weights = {v.name: v.numpy() for v in program.variables() if v.weight is not None}
        return ReferenceJob(
            package="paddle",
            runner="in_paddle.py",
            arguments={
                "program": self._files.program,
                "is_pir": self._files.is_pir,
                "weights": self._files.combined,
            },
            environment={"GLOG_minloglevel": "2"},
            weights=weights,
        )


class PaddleFormat(Format):
    description = "Paddle's NAME.pdmodel, NAME.json or __model__"
    file_names = r".*\.(pdmodel|pdi?params|pdopt)|(inference|model)\.json|__model__|__params__"

    def find(self, path: Path) -> Model | None:
        found = files.find(path)
        return PaddleModel(found) if found else None

    def why_incomplete(self, file: Path) -> str | None:
        if files.is_pickle(file):
            return (
                "holds Paddle's weights, but no graph. Build the model in Paddle, load them, "
                "and save it with paddle.jit.save"
            )
        if files.is_weights(file):
            return (
                "holds Paddle's weights, but their program is missing. "
                "Put its .pdmodel or .json file beside it"
            )
        return None

    def dialect(self, name: str) -> Dialect | None:
        if name not in dialects.BY_NAME:
            return None
        dialects.import_rules()
        return dialects.BY_NAME[name]
