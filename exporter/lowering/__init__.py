"""Turning a program of any dialect into an ONNX graph. These names are all that a rule needs."""

from graphferry.exporter.lowering.arguments import Const, Ints
from graphferry.exporter.lowering.complex import Complex, partwise
from graphferry.exporter.lowering.emitter import Emitter
from graphferry.exporter.lowering.problems import Unsupported
from graphferry.exporter.lowering.value import Value

__all__ = ["Complex", "Const", "Emitter", "Ints", "Unsupported", "Value", "partwise"]
