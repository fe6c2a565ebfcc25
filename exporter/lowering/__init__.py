"""Turning a program of any dialect into an ONNX graph. These names are all that a rule needs."""

from graphferry.exporter.lowering.arguments import Const, Ints
from graphferry.exporter.lowering.complex import Complex, partwise
from graphferry.ir.onnx.emit.emitter import Emitter
from graphferry.ir.onnx.emit.errors import Unsupported
from graphferry.ir.onnx.emit.value import Value

__all__ = ["Complex", "Const", "Emitter", "Ints", "Unsupported", "Value", "partwise"]
