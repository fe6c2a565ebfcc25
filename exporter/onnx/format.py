"""ONNX files, as a format."""

from __future__ import annotations

import functools
import re
from pathlib import Path

from graphferry.exporter.formats.format import Call, Format, Model, only_model
from graphferry.exporter.lowering.rules import Dialect
from graphferry.ir.program import Program
from graphferry.runtime.signature_index import SignatureIndex

_USUAL_NAME = "model.onnx"
_FIRST_BYTES = rb"\x08[\x03-\x1f][\x12\x1a\x22\x28\x32\x3a]"  # the format's version, and a field of a model


class OnnxModel(Model):
    """A plain file, or an export with several signatures."""

    def read(self, *, signature: str | None, tag: str | None) -> Program:
        from graphferry.exporter.onnx.reading.reader import read

        program = read(self.file_of(signature))
        if signature and self._index:
            program.meta |= {"signatures": self._index.callable_names(), "signature": signature}
        return program

    def signatures(self, tag: str | None) -> SignatureIndex | None:
        return self._index

    def read_call(self, signature: str, tag: str | None) -> Call:
        from graphferry.exporter.onnx.reading.reader import read
        from graphferry.exporter.onnx.reading.signatures import beside

        lenient_file = self._index and self._index.entries[signature].lenient_file
        lenient = read(beside(self.main_file, lenient_file)) if lenient_file else None
        return Call(self.read(signature=signature, tag=tag), lenient=lenient)

    def file_of(self, signature: str | None) -> Path:
        from graphferry.exporter.onnx.reading.signatures import file_of

        return (
            file_of(self._index, signature, self.main_file) if signature and self._index else self.main_file
        )

    @functools.cached_property
    def _index(self) -> SignatureIndex | None:
        from graphferry.exporter.onnx.reading.signatures import index_of

        return index_of(self.main_file)


class OnnxFormat(Format):
    description = "an ONNX file"
    file_names = r"(?i).*\.onnx"

    def find(self, path: Path) -> Model | None:
        if path.is_file():
            return OnnxModel(path) if _has_usual_suffix(path) or _starts_like_a_model(path) else None
        if not path.is_dir():
            prefixed = Path(f"{path}.onnx")
            return OnnxModel(prefixed) if prefixed.is_file() else None
        if (path / _USUAL_NAME).is_file():
            return OnnxModel(path / _USUAL_NAME)
        files = [file for file in sorted(path.iterdir()) if file.is_file() and _has_usual_suffix(file)]
        return only_model(path, [OnnxModel(file) for file in files if not file.name.startswith("._")])

    def dialect(self, name: str) -> Dialect | None:
        if "@" not in name:
            return None
        from graphferry.exporter.onnx import dialects, rules  # noqa: F401

        return dialects.named(name)


def _has_usual_suffix(file: Path) -> bool:
    return file.suffix.lower() == ".onnx"


def _starts_like_a_model(file: Path) -> bool:
    with file.open("rb") as stream:
        return re.match(_FIRST_BYTES, stream.read(3)) is not None
