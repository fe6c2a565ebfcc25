"""The format of `Program.save`."""

from __future__ import annotations

from pathlib import Path

from graphferry.errors import GraphferryError
from graphferry.exporter.formats.format import Format, Model, ReferenceJob
from graphferry.ir.program import Program
from graphferry.ir.storage import reader


class SavedProgram(Model):
    def read(self, *, signature: str | None, tag: str | None) -> Program:
        return reader.load(self.main_file)

    def reference_job(self, program: Program) -> ReferenceJob:
        raise GraphferryError(
            f"{self.main_file} is a saved program, so it has no framework to be compared with"
        )


class SavedProgramFormat(Format):
    description = "a saved program"
    file_names = r".*\.gfp"

    def from_file(self, file: Path) -> Model | None:
        return SavedProgram(file) if reader.is_saved_program(file) else None
