"""The variables that stand for a subgraph's tensors, in one call of it.

A quantized tensor has two: its levels, as the file stores them, and the real numbers that those mean. Rules
compute with real numbers, and the variable with the tensor's own name holds those.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from graphferry.exporter.tflite.dialect import tflite
from graphferry.exporter.tflite.reading.flatbuffer import Damaged
from graphferry.exporter.tflite.reading.model_file import Grid, Tensor
from graphferry.exporter.tflite.reading.writer import Writer
from graphferry.ir.operator import CORE
from graphferry.ir.types import Type

ROUNDING = "ROUND_TO_LEVELS"  # our own operator, from real numbers to those that have a level
FLOAT32 = np.dtype("float32")


def real_type(tensor: Tensor) -> Type:
    return replace(tensor.type, dtype=FLOAT32) if tensor.is_quantized else tensor.type


def attributes_of(grid: Grid, element: str) -> dict[str, Any]:
    return {"scale": grid.scale, "zero_point": grid.zero_point, "axis": grid.axis, "levels": element}


@dataclass
class Scope:
    writer: Writer
    lasting: dict[Tensor, str] = field(default_factory=dict)  # constants and state, which all calls share
    handles: dict[Tensor, Sequence[str]] = field(default_factory=dict)  # the weights behind each resource
    stored_as: dict[Tensor, str] = field(default_factory=dict)
    real_as: dict[Tensor, str] = field(default_factory=dict)

    def for_call(self) -> Scope:
        return Scope(self.writer, self.lasting)

    # Reading

    def stored(self, tensor: Tensor) -> str:
        """Return the tensor in the dtype that the file declares."""
        if tensor in self.stored_as:
            return self.stored_as[tensor]
        if tensor.is_constant:
            return self._lasting(tensor)
        if tensor.grid is None or not tensor.is_quantized:
            return self.real(tensor)
        return self.quantized(self.real(tensor), tensor, tensor.grid)

    def real(self, tensor: Tensor) -> str:
        if tensor in self.real_as:
            return self.real_as[tensor]
        if tensor.value is None:
            raise Damaged(f"nothing computes {tensor.name!r} before it is read")
        if tensor.is_constant and tensor.grid and tensor.is_quantized:
            return self.dequantized(self._lasting(tensor), tensor, tensor.grid, at_loading=True)
        return self._lasting(tensor)

    def handle(self, tensor: Tensor | None, parts: int) -> Sequence[str]:
        behind = self.handles.get(tensor, ()) if tensor else ()
        if len(behind) != parts:
            raise Damaged(
                f"an operator is not given the {'variable' if parts == 1 else 'table'} that it needs"
            )
        return behind

    def _lasting(self, tensor: Tensor) -> str:
        assert tensor.value is not None
        if tensor not in self.lasting and tensor.is_variable:
            zeros = np.zeros(tensor.value.shape, real_type(tensor).dtype)
            self.lasting[tensor] = self.writer.state(tensor.name, real_type(tensor), zeros)
        elif tensor not in self.lasting:
            self.lasting[tensor] = self.writer.constant(tensor.name, tensor.value)
        return self.lasting[tensor]

    # Writing

    def new_real(self, tensor: Tensor) -> str:
        """Return the variable for an operator to write a tensor's real numbers to."""
        self.stored_as.pop(tensor, None)
        if tensor.is_variable:
            return self._lasting(tensor)
        self.real_as[tensor] = self.writer.temporary(tensor.name, real_type(tensor))
        return self.real_as[tensor]

    def new_stored(self, tensor: Tensor) -> str:
        """Return a variable of the tensor's own dtype. Once it is written, give it to `take`."""
        is_final = not tensor.is_quantized and not tensor.is_variable
        return self.writer.temporary(tensor.name if is_final else f"{tensor.name}/levels", tensor.type)

    def take(self, tensor: Tensor, stored: str) -> None:
        """Make a variable the tensor's value, as the file would store it."""
        if tensor.grid and tensor.is_quantized:
            self.round(self.dequantized(stored, tensor, tensor.grid), tensor)
        elif tensor.is_variable:
            self.writer.add(CORE, "copy", [stored], [self.new_real(tensor)])
        else:
            self.real_as[tensor] = stored
        if not tensor.is_variable:
            self.stored_as[tensor] = stored

    def round(self, exact: str, tensor: Tensor) -> None:
        """Give a quantized tensor the nearest values that it can hold."""
        assert tensor.grid
        attributes = attributes_of(tensor.grid, tensor.element)
        self.writer.add(tflite.name, ROUNDING, [exact], [self.new_real(tensor)], attributes)

    # Between levels and real numbers

    def quantized(self, real: str, tensor: Tensor, grid: Grid) -> str:
        levels = self.writer.temporary(f"{tensor.name}/levels", tensor.type)
        self.writer.add(tflite.name, "QUANTIZE", [real], [levels], attributes_of(grid, tensor.element))
        return levels

    def dequantized(self, levels: str, tensor: Tensor, grid: Grid, *, at_loading: bool = False) -> str:
        real = self.writer.temporary(f"{tensor.name}/real", replace(tensor.type, dtype=FLOAT32))
        attributes = attributes_of(grid, tensor.element) | {"at_loading": at_loading}
        self.writer.add(tflite.name, "DEQUANTIZE", [levels], [real], attributes)
        return real
