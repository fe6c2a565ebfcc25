"""Run one ONNX operator now, with the same handling of kernel gaps as in a graph."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx_ir

from graphferry.ir.onnx import runtime
from graphferry.ir.onnx.emit.emitter import Emitter
from graphferry.ir.onnx.emit.value import Value
from graphferry.ir.onnx.schemas import Schema, schema_of
from graphferry.ir.types import Type, as_array, as_dtype


def run(op_type: str, count: int, /, *operands: Any, **attributes: Any) -> list[Any]:
    return _EagerEmitter(keep_open=False).run(op_type, count, operands, attributes)


def fold(op_type: str, count: int, /, *operands: Any, **attributes: Any) -> list[Any]:
    """Do the same for small constants, where a model's layers ask for equal nodes again and again."""
    return _EagerEmitter(keep_open=True).run(op_type, count, operands, attributes)


def as_arrays(schema: Schema, operands: Sequence[Any]) -> list[Any]:
    """Return an array for each operand, or a list of arrays where the operator takes a tensor array."""

    def is_tensor_array(position: int, x: Any) -> bool:
        allowed = schema.allowed.get(schema.input_constraint(position), ["tensor"])
        return isinstance(x, list) and bool(x) and all(name.startswith("seq") for name in allowed)

    dtypes = [np.asarray(x[0]).dtype if is_tensor_array(i, x) else None for i, x in enumerate(operands)]
    return schema.with_arrays(operands, dtypes)


class _EagerEmitter(Emitter):
    """An emitter without a graph: each node runs in onnxruntime at once, so every value is known."""

    def __init__(self, *, keep_open: bool) -> None:
        self._data: dict[Value, Any] = {}
        self._keep_open = keep_open
        self.source = {}

    def run(
        self, op_type: str, count: int, operands: Sequence[Any], attributes: Mapping[str, Any]
    ) -> list[Any]:
        inputs = [None if x is None else self.wrap(x) for x in as_arrays(schema_of(op_type), operands)]
        return [self.unwrap(y) for y in self.several(op_type, count, *inputs, **attributes)]

    def wrap(self, data: Any) -> Value:
        """`data` is an array, a list of arrays, or None for an empty optional."""
        has_type = isinstance(data, np.ndarray) or bool(data)
        value = Value(self, onnx_ir.Value(), runtime.type_of(data) if has_type else Type())
        self._data[value] = data
        return value

    def unwrap(self, value: Value | None) -> Any:
        return None if value is None else self._data[value]

    def constant(self, value: Any, dtype: npt.DTypeLike | None = None) -> Value:
        return self.wrap(as_array(value, None if dtype is None else as_dtype(dtype)))

    def _node(
        self, schema: Schema, count: int, inputs: Sequence[Value | None], attributes: Mapping[str, Any]
    ) -> list[Value]:
        node = schema.node([x is not None for x in inputs], attributes, count)
        results = runtime.evaluate(node, [self.unwrap(x) for x in inputs], keep_open=self._keep_open)
        return [self.wrap(data) for data in results]
