"""The table of formats. No other shared module knows which there are."""

from __future__ import annotations

from collections.abc import Sequence

from graphferry.exporter.formats.format import Format
from graphferry.exporter.formats.saved_program import SavedProgramFormat
from graphferry.exporter.keras.format import KerasFormat
from graphferry.exporter.lowering.rules import Dialect
from graphferry.exporter.onnx.format import OnnxFormat
from graphferry.exporter.paddle.format import PaddleFormat
from graphferry.exporter.tensorflow.format import TensorFlowFormat
from graphferry.exporter.tflite.format import TFLiteFormat

# A folder and those below it are searched once for each row, until a row finds a model. So a format in a
# new, last row never changes which model an existing folder gives. Within a row the model nearest to the
# top wins, and within one folder the format that comes first.
ROWS: list[Sequence[Format]] = [
    (PaddleFormat(), TensorFlowFormat(), SavedProgramFormat()),
    (OnnxFormat(),),
    (KerasFormat(), TFLiteFormat()),
]


def all_formats() -> list[Format]:
    return [model_format for row in ROWS for model_format in row]


def find_dialect(name: str) -> Dialect | None:
    """Return a format's dialect, with its rules. A program may mix the dialects of several formats."""
    for model_format in all_formats():
        if dialect := model_format.dialect(name):
            return dialect
    return None
