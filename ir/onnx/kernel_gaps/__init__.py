"""Other ways to compute what onnxruntime's CPU provider has no kernel for, or gets wrong.

The emitter applies them to every node, so an exported graph and a direct call agree.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from graphferry.ir.onnx.emit.value import Value
from graphferry.ir.onnx.kernel_gaps import float64, integers, movement, recurrent, windows
from graphferry.ir.onnx.kernel_gaps.widening import wider_dtype
from graphferry.ir.onnx.schemas import Schema
from graphferry.ir.types import Kind, dtype_name

if TYPE_CHECKING:
    from graphferry.ir.onnx.emit.emitter import Emitter

_TABLE = float64.TABLE | integers.TABLE | movement.TABLE | windows.TABLE
_DATA_POSITION = {"Where": 1, "OneHot": 2}  # the input whose dtype picks the kernel, if not the first


def work_around(
    op: Emitter, schema: Schema, count: int, inputs: Sequence[Value | None], attributes: Mapping[str, Any]
) -> list[Value] | None:
    """Return the operator's results, computed another way, or None if its own kernel will do."""
    if schema.name in ("GRU", "LSTM", "RNN"):
        return recurrent.another_way(op, schema.name, count, inputs, attributes)
    if schema.name == "TopK" and (nothing := movement.top_zero(op, *inputs, **attributes)):
        return nothing
    if schema.name == "Slice" and (nothing := movement.backward_slice(op, *inputs)):
        return nothing
    if schema.name == "Resize" and (resized := movement.resize_to_inferred_size(op, *inputs, **attributes)):
        return resized
    if schema.name.endswith("Pool") and (
        pooled := windows.with_stated_pads(op, schema, count, inputs, attributes)
    ):
        return pooled
    rounds_up = attributes.get("ceil_mode")
    if rounds_up and (pooled := windows.without_idle_tail(op, schema, count, inputs, attributes)):
        return pooled
    position = _DATA_POSITION.get(schema.name, 0)
    data = inputs[position] if position < len(inputs) else None
    if data is None or data.type.kind not in (Kind.DENSE, Kind.STRING) or data.dtype == "float32":
        return None
    constraint = schema.input_constraint(position)
    for i, x in enumerate(inputs):
        if x is not None and schema.input_constraint(i) == constraint and x.dtype != data.dtype:
            return None  # for inference to refuse

    if (compute := _TABLE.get((schema.name, dtype_name(data.dtype)))) is not None:
        results = compute(op, *inputs, **attributes)
        if results is not None:
            return results if isinstance(results, list) else [results]

    wider = wider_dtype(schema.name, dtype_name(data.dtype), attributes)
    if wider is None:
        return None
    widened = list(inputs)
    for i, x in enumerate(inputs):
        if x is not None and (schema.input_constraint(i) == constraint or schema.name == "Pow"):
            widened[i] = op.cast(x, wider)
    wide_results = op.several(schema.name, count, *widened, **attributes)
    return [
        op.cast(y, data.dtype) if schema.output_constraint(i) == constraint else y
        for i, y in enumerate(wide_results)
    ]
