"""Run one ONNX operator now."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphferry.ir.onnx.kernel_gaps import work_around
from graphferry.ir.onnx.runtime import evaluate
from graphferry.ir.onnx.schemas import Schema, schema_of


def run(op_type: str, count: int, /, *operands: Any, **attributes: Any) -> list[Any]:
    schema = schema_of(op_type)
    inputs, typed = as_arrays(schema, operands), schema.typed_attributes(attributes)
    if otherwise := work_around(run, schema, count, inputs, typed):
        return otherwise
    return evaluate(schema.node([x is not None for x in inputs], typed, count), inputs)


def as_arrays(schema: Schema, operands: Sequence[Any]) -> list[Any]:
    """Return an array for each operand, or a list of arrays where the operator takes a tensor array."""

    def is_tensor_array(position: int, x: Any) -> bool:
        allowed = schema.allowed.get(schema.input_constraint(position), ["tensor"])
        return isinstance(x, list) and bool(x) and all(name.startswith("seq") for name in allowed)

    dtypes = [np.asarray(x[0]).dtype if is_tensor_array(i, x) else None for i, x in enumerate(operands)]
    return schema.with_arrays(operands, dtypes)
