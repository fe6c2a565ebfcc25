"""Operands that onnxruntime's kernels take, but that ONNX's inference refuses once it knows their shapes.

Other tools' files have them, since onnxruntime's own inference often knows less than ours.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from graphferry.ir.onnx.emit.value import Value

if TYPE_CHECKING:
    from graphferry.ir.onnx.emit.emitter import Emitter


def in_stated_shapes(
    op: Emitter, op_type: str, inputs: Sequence[Value | None], attributes: Mapping[str, Any]
) -> list[Value | None]:
    """Return the operands, reshaped where the operator's schema asks for that."""
    match op_type, inputs:
        case "Range", _:
            return [x if x is None or not x.type.shape else op.scalar(x) for x in inputs]
        case "STFT", [Value() as signal, *others] if len(signal.type.shape or ()) == 2:
            return [op.Unsqueeze(signal, [2]), *others]
        case "Resize", [Value() as x, region, scales, Value() as sizes] if sizes.type.element_count is None:
            if count := len(attributes.get("axes") or x.type.shape or ()):
                return [x, region, scales, op.Reshape(sizes, [count])]
    return list(inputs)
