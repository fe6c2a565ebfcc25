"""The `op` of every rule: it adds ONNX nodes, infers their types and folds constants."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy.typing as npt
import onnx_ir

from graphferry.custom_ops.catalog import OPS
from graphferry.ir import weights
from graphferry.ir.onnx import custom
from graphferry.ir.onnx.emit.errors import Unsupported
from graphferry.ir.onnx.emit.graph import GraphWriter
from graphferry.ir.onnx.emit.value import Origin, Value
from graphferry.ir.onnx.inference import SMALL, hashable, infer
from graphferry.ir.onnx.kernel_gaps import work_around
from graphferry.ir.onnx.schemas import Schema, schema_of
from graphferry.ir.types import Array, Type, as_array, as_dtype

MAX_DESCRIBED_BYTES = 2 << 30

# By the operator that ends a pattern: functions of its inputs and attributes that may return a faster form.
Fusions = Mapping[str, Sequence[Callable[["Emitter", Sequence[Any], Mapping[str, Any]], Value | None]]]


class Emitter:
    """`op.Add(x, 1)` emits ONNX's Add. A literal takes the dtype that the schema ties it to."""

    def __init__(
        self, graph: GraphWriter, source: Mapping[str, Any], fusions: Fusions, *, portable: bool
    ) -> None:
        self.graph = graph
        self.source = source  # the program's metadata, where a reader notes the framework's version
        self.portable = portable  # whether custom ops give way to their standard bodies
        self._fusions = fusions
        self._constants: dict[Hashable, Value] = {}

    def __getattr__(self, op_type: str) -> Callable[..., Value]:
        if not op_type[0].isupper():
            raise AttributeError(op_type)
        return functools.partial(self._single, op_type)

    def _single(self, op_type: str, /, *operands: Any, **attributes: Any) -> Value:
        return self.several(op_type, 1, *operands, **attributes)[0]

    def several(self, op_type: str, count: int, /, *operands: Any, **attributes: Any) -> list[Value]:
        """Emit an operator with `count` results."""
        schema = schema_of(op_type)
        attributes = schema.typed_attributes(attributes)
        inputs = self._inputs(schema, operands)
        if otherwise := work_around(self.several, schema, count, inputs, attributes):
            return otherwise
        types = infer(op_type, [None if x is None else x.type for x in inputs], attributes, count)
        if all(result.constant is not None for result in types):
            return [self.constant(result.constant) for result in types]
        if all(x is None or x.constant is not None for x in inputs):
            _check_size(types[0])
        for fuse in () if self.portable else self._fusions.get(op_type, ()):
            if (fused := fuse(self, inputs, attributes)) is not None:
                return [replace(fused, type=types[0])]
        handles = self.graph.shared_node(schema, _handles(inputs), attributes, count)
        return [
            Value(self, handles[i], types[i], Origin(op_type, inputs, attributes, i, count))
            for i in range(count)
        ]

    def _inputs(self, schema: Schema, operands: Sequence[Any]) -> list[Value | None]:
        operands = schema.with_arrays(operands, [x.dtype if isinstance(x, Value) else None for x in operands])
        return [x if x is None or isinstance(x, Value) else self.constant(x) for x in operands]

    def _values(self, handles: Sequence[onnx_ir.Value], types: Sequence[Type]) -> list[Value]:
        return [Value(self, handle, result) for handle, result in zip(handles, types, strict=True)]

    def with_graphs(
        self,
        op_type: str,
        inputs: Sequence[Value | None],
        graphs: Sequence[onnx_ir.Attr],
        types: Sequence[Type],
    ) -> list[Value]:
        """Emit an operator that holds subgraphs, whose result types the caller knows."""
        return self._values(self.graph.node("", op_type, _handles(inputs), graphs, len(types)), types)

    def custom(self, name: str, /, *inputs: Value, standard: bool = False, **attributes: Any) -> list[Value]:
        """Emit a custom op, with its standard body where it has one. With `standard`, only the body."""
        inline = standard or self.portable
        declaration, input_types = OPS[name], [x.type for x in inputs]
        attributes = custom.typed_attributes(declaration, attributes)
        types = custom.infer(declaration, input_types, attributes)
        body = custom.standard_body(declaration, input_types, attributes)
        if isinstance(body, str) and inline:
            raise Unsupported(
                f"has no form in standard ONNX: {body}", "Use the custom kernel: export without --portable"
            )
        outputs = self.graph.custom_node(name, [x.handle for x in inputs], attributes, types, body, inline)
        return self._values(outputs, types)

    def constant(self, value: Any, dtype: npt.DTypeLike | None = None) -> Value:
        array = as_array(value, None if dtype is None else as_dtype(dtype))
        key = hashable(array)
        if key not in self._constants:
            self._constants[key] = Value(self, self.graph.initializer("constant", array), Type.of(array))
        return self._constants[key]

    def weight(self, name: str, weight: weights.Weight) -> Value:
        """Return a stored value. Only a small one is read now, so that it can be folded."""
        value_type = Type(weight.dtype, weight.shape)
        if (value_type.element_count or 0) <= SMALL:
            weight = weights.read(weight)
            value_type = Type.of(weight)
        return Value(self, self.graph.initializer(name, weight), value_type)

    def known(self, x: Value) -> Array | None:
        """Return the value of a constant or a weight, whatever its size. This reads it from its file."""
        return weights.read(x.handle.meta["weight"]) if "weight" in x.handle.meta else x.constant

    def cast(self, x: Value, dtype: npt.DTypeLike) -> Value:
        return x if x.dtype == as_dtype(dtype) else self.Cast(x, to=dtype)

    def scalar(self, x: Value, dtype: npt.DTypeLike | None = None) -> Value:
        """Return a tensor of one element with rank 0."""
        x = x if x.type.shape == () else self.Reshape(x, [])
        return x if dtype is None else self.cast(x, dtype)

    def ints(self, *parts: Value | int | Sequence[int]) -> Value:
        """Join integers, lists and tensors into one int64 vector."""
        vectors = [self._vector(part) for part in parts or [[]]]
        return vectors[0] if len(vectors) == 1 else self.Concat(*vectors, axis=0)

    def _vector(self, part: Value | int | Sequence[int]) -> Value:
        if not isinstance(part, Value):
            return self.constant(as_array(part, as_dtype("int64")).ravel())
        part = self.cast(part, "int64")
        return part if part.type.shape is not None and part.rank == 1 else self.Reshape(part, [-1])

    def size(self, x: Value, axis: int) -> Value:
        """Return the size of one axis, as an int64 scalar."""
        return self.Gather(self.Shape(x), axis)


def _check_size(made: Type) -> None:
    if made.dtype is not None and (made.element_count or 0) * made.dtype.itemsize > MAX_DESCRIBED_BYTES:
        raise Unsupported(
            f"makes {made} out of a few numbers, and the limit for that is {MAX_DESCRIBED_BYTES >> 30} GiB",
            "If the file is not damaged, store that tensor as a weight",
        )


def _handles(values: Sequence[Value | None]) -> list[onnx_ir.Value | None]:
    return [None if value is None else value.handle for value in values]
