"""What a plugin needs in order to add lowering rules. See docs/rules.md."""

from graphferry.exporter.keras.dialect import keras
from graphferry.exporter.lowering import Const, Emitter, Ints, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir, pir_custom
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tflite.dialect import tflite
from graphferry.ir.onnx.emit.control_flow import branch, loop, repeat

__all__ = [
    "Const",
    "Emitter",
    "Ints",
    "Unsupported",
    "Value",
    "branch",
    "keras",
    "legacy",
    "loop",
    "pir",
    "pir_custom",
    "repeat",
    "tf",
    "tflite",
]
