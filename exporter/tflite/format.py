"""TensorFlow Lite's files, as a format."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import TYPE_CHECKING

from graphferry.exporter.formats.format import Call, Format, Model, ReferenceJob
from graphferry.exporter.lowering.rules import Dialect
from graphferry.ir.program import Program
from graphferry.runtime.signature_index import SignatureIndex

if TYPE_CHECKING:
    from graphferry.exporter.tflite.reading.reader import Reader

_FLEX_HINT = "It has Flex operators, which TensorFlow 2.13 runs and 2.22 does not: choose one with --python"


class TFLiteModel(Model):
    @functools.cached_property
    def _reader(self) -> Reader:
        from graphferry.exporter.tflite.reading.reader import Reader

        return Reader(self.main_file)

    def read(self, *, signature: str | None, tag: str | None) -> Program:
        return self._reader.read(signature).call.program

    def signatures(self, tag: str | None) -> SignatureIndex | None:
        return self._reader.signatures()

    def read_call(self, signature: str, tag: str | None) -> Call:
        return self._reader.read(signature).call

    def reference_job(self, program: Program) -> ReferenceJob:
        signature, aliases = program.meta.get("signature"), program.meta["aliases"]
        reading = self._reader.read(signature)
        return ReferenceJob(
            package="tensorflow",
            runner="in_tflite.py",
            arguments={
                "file": self.main_file,
                "signature": signature,
                "subgraph": reading.subgraph,
                "needs_delegate": any(op.type == "Convolution2DTransposeBias" for op in program.operators()),
                "tensors": {
                    **reading.tensors,
                    **{own: reading.tensors[ours] for own, ours in aliases.items()},
                },
            },
            environment={"TF_CPP_MIN_LOG_LEVEL": "2", "PYTHONWARNINGS": "ignore"},
            steps=reading.steps,
            hint=_FLEX_HINT if any(op.dialect == "tf" for op in program.operators()) else "",
        )


class TFLiteFormat(Format):
    description = "a .tflite file"
    file_names = r".*\.(tflite|lite)"

    def from_file(self, file: Path) -> Model | None:
        with file.open("rb") as stream:
            return TFLiteModel(file) if stream.read(8)[4:] == b"TFL3" else None

    def dialect(self, name: str) -> Dialect | None:
        return _dialect_with_rules() if name == "tflite" else None


@functools.cache
def _dialect_with_rules() -> Dialect:
    from graphferry.exporter.tflite import rules, tolerances  # noqa: F401  (Importing them registers them.)
    from graphferry.exporter.tflite.dialect import tflite

    return tflite
