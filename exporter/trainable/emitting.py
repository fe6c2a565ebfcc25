"""An emitter for graphs that gradients must pass through."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphferry.exporter.rewrites.matching import made_by, operands
from graphferry.ir.onnx.emit.emitter import Emitter
from graphferry.ir.onnx.emit.value import Value

# Keys of a value's `meta`.
STOPS_GRADIENT = "graphferry.stops_gradient"
IN_INFERENCE = "graphferry.in_inference"  # an equal value, which takes less to compute

# Custom ops that lie between layers. Their standard bodies have gradients.
_INLINED = ("CropAndResize", "DeformableAttention", "ProjectiveTransform", "YoloBox")
# Those that choose the regions for a detector's second stage. No framework differentiates them.
_CHOOSING = ("DistributeFpnProposals", "GenerateProposals")


class TrainingEmitter(Emitter):
    def custom(self, name: str, /, *inputs: Value, standard: bool = False, **attributes: Any) -> list[Value]:
        results = super().custom(name, *inputs, standard=standard or name in _INLINED, **attributes)
        for result in results if name in _CHOOSING else ():
            result.handle.meta[STOPS_GRADIENT] = True
        return results

    def several(self, op_type: str, count: int, /, *operands: Any, **attributes: Any) -> list[Value]:
        results = super().several(op_type, count, *operands, **attributes)
        return [self._straight_through(results[0])] if op_type == "DequantizeLinear" else results

    def _straight_through(self, y: Value) -> Value:
        """Add a zero to what was quantized and restored, which carries the gradient past the integers."""
        restoring = made_by(y.handle, "DequantizeLinear")
        rounding = restoring and made_by(restoring.inputs[0], "QuantizeLinear")
        if rounding is None:
            return y
        x, steps = self.value(operands(rounding)[0]), self.value(rounding.outputs[0])
        if x.dtype != y.dtype or steps.dtype.kind not in "iu":
            return y
        limits, wide = np.iinfo(steps.dtype), self.cast(steps, "int32")
        (held,) = self.with_types("Identity", [x], (), [x.type])
        held.handle.meta[STOPS_GRADIENT] = True
        result = y + self.Where((wide > limits.min) & (wide < limits.max), x - held, 0)
        result.handle.meta[IN_INFERENCE] = y.handle
        return result
