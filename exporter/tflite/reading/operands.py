"""The operands of an operator, as real numbers. TFLite's kernels do not always go by a weight's own scale."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from graphferry.exporter.tflite.reading.flatbuffer import Damaged
from graphferry.exporter.tflite.reading.model_file import Grid, Step, Tensor
from graphferry.exporter.tflite.reading.scope import Scope
from graphferry.ir import weights
from graphferry.ir.operator import ABSENT

# The positions of the input, the weights and the bias.
_LAYERS = {
    **dict.fromkeys(["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"], (0, 1, 2)),
    "TRANSPOSE_CONV": (2, 1, 3),
}
# onnxruntime has kernels for these on bytes, if each operand comes straight from a DequantizeLinear.
_ON_BYTES = {"ADD", "BATCH_MATMUL", "CONCATENATION", "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "MUL"}
# Beside a float input, these take their weights for signed and symmetric. Early files declare them uint8.
_HYBRID = ("CONV_2D", "FULLY_CONNECTED", "LSTM", "RNN", "SVDF", "EMBEDDING_LOOKUP")
_BYTES = ("int8", "uint8")


class Operands:
    def __init__(self) -> None:
        self._variants: dict[tuple[Tensor, str], Tensor] = {}  # so that a shared weight is stored once

    def of(self, step: Step, scope: Scope) -> list[str]:
        computed = [x for x in step.inputs if x and not x.is_constant and x.is_quantized]
        is_on_bytes = step.type in _ON_BYTES and any(x.element in _BYTES for x in computed)
        is_hybrid = step.type.endswith(_HYBRID) and not any(y.is_quantized for y in step.outputs)
        names = []
        for position, x in enumerate(step.inputs):
            if x is None:
                names.append(ABSENT)
            elif grid := _grid_of_bias(step, position, x):
                names.append(scope.dequantized(scope.stored(x), x, grid, at_loading=not is_on_bytes))
            elif x.is_constant and x.is_quantized and is_on_bytes:
                unsigned = self._unsigned(x)
                assert unsigned.grid
                names.append(scope.dequantized(scope.stored(unsigned), unsigned, unsigned.grid))
            elif x.is_constant and x.is_quantized and is_hybrid and not computed:
                names.append(scope.real(self._symmetric(x)))
            else:
                names.append(scope.real(x))
        return names

    def _unsigned(self, x: Tensor) -> Tensor:
        """Without VNNI, x86's products of signed weights saturate, and those of unsigned ones are exact."""
        if x.type.dtype != "int8":
            return x
        assert x.grid
        return self._variant(x, "uint8", 128, replace(x.grid, zero_point=x.grid.zero_point + 128))

    def _symmetric(self, x: Tensor) -> Tensor:
        if x.element != "uint8":
            return x
        assert x.grid
        return self._variant(x, "int8", 0, replace(x.grid, zero_point=np.zeros_like(x.grid.zero_point)))

    def _variant(self, x: Tensor, element: str, flipped_bits: int, grid: Grid) -> Tensor:
        source, dtype = x.value, np.dtype(element)
        assert source is not None
        value = weights.LazyArray(
            dtype,
            source.shape,
            lambda: np.asarray(weights.read(source).view("uint8") ^ flipped_bits).view(dtype),
        )
        variant = Tensor(x.name, element, replace(x.type, dtype=dtype), grid, value)
        return self._variants.setdefault((x, element), variant)


def _grid_of_bias(step: Step, position: int, bias: Tensor) -> Grid | None:
    """A layer adds an integer bias to its integer sums, so the bias has their scale."""
    if bias.element not in ("int32", "int64"):
        return None
    if step.type not in _LAYERS:
        return bias.grid if step.type.endswith(("LSTM", "SVDF")) else None
    if position != _LAYERS[step.type][2]:
        return None
    x, kernel = (step.inputs[index] for index in _LAYERS[step.type][:2])
    if not (x and x.grid and kernel and kernel.grid):
        return None
    if x.grid.scale.ndim:
        raise Damaged(f"the input {x.name!r} of {step.type} has several scales")
    scale = np.asarray(x.grid.scale * kernel.grid.scale)
    return Grid(scale, np.zeros(scale.shape, "int64"), -1)
