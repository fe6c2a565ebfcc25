"""The `op` of every rule, rewrite, kernel gap and standard body."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy.typing as npt
import onnx_ir

from graphferry.custom_ops.catalog import OPS
from graphferry.custom_ops.declaration import CustomOp
from graphferry.errors import GraphferryError, suggest
from graphferry.ir import weights
from graphferry.ir.onnx import custom
from graphferry.ir.onnx.emit.body import emit_body
from graphferry.ir.onnx.emit.errors import Unsupported
from graphferry.ir.onnx.emit.value import Value, type_of, weight_of
from graphferry.ir.onnx.kernel_gaps import work_around
from graphferry.ir.onnx.kernel_gaps.operands import in_stated_shapes
from graphferry.ir.onnx.schemas import Schema, schema_of
from graphferry.ir.types import Array, Type, as_array, as_dtype

if TYPE_CHECKING:
    from graphferry.ir.onnx.emit.graph import GraphWriter


class Emitter:
    """`op.Add(x, 1)` emits ONNX's Add at the writer's insertion point, and returns its typed result.

    A literal takes the dtype that the schema ties it to. An operator on small constants is computed at once,
    and one for which onnxruntime has no correct kernel is written in other operators.
    """

    def __init__(self, graph: GraphWriter, *, portable: bool = False, libraries: Sequence[Path] = ()) -> None:
        self.graph = graph
        self.portable = portable  # whether custom ops give way to their standard bodies
        self.libraries = libraries  # of kernels, which know the types of their own ops
        self.source: Mapping[str, Any] = {}  # facts about the program, such as the release that saved it

    # Standard operators

    def __getattr__(self, op_type: str) -> Callable[..., Value]:
        if not op_type[0].isupper():
            raise AttributeError(op_type)
        return functools.partial(self.apply, op_type)

    def apply(self, op_type: str, /, *operands: Any, **attributes: Any) -> Value:
        """Emit an operator with one result."""
        return self.several(op_type, 1, *operands, **attributes)[0]

    def several(self, op_type: str, count: int, /, *operands: Any, **attributes: Any) -> list[Value]:
        """Emit an operator with `count` results."""
        schema = schema_of(op_type)
        attributes = schema.typed_attributes(attributes)
        inputs = in_stated_shapes(self, op_type, self.inputs_for(schema, operands), attributes)
        if results := work_around(self, schema, count, inputs, attributes):
            return results
        return self._node(schema, count, inputs, attributes)

    def inputs_for(self, schema: Schema, operands: Sequence[Any]) -> list[Value | None]:
        """Return a value for each operand: a literal becomes a constant, and None stays absent."""
        operands = [self.value(x) if isinstance(x, onnx_ir.Value) else x for x in operands]
        dtypes = [x.dtype if isinstance(x, Value) else None for x in operands]
        operands = schema.with_arrays(operands, dtypes)
        return [x if x is None or isinstance(x, Value) else self.constant(x) for x in operands]

    def _node(
        self, schema: Schema, count: int, inputs: Sequence[Value | None], attributes: Mapping[str, Any]
    ) -> list[Value]:
        results = self.graph.standard_node(schema, count, inputs, attributes)
        is_empty_array = schema.name == "SequenceEmpty"
        return [Value(self, handle, result, is_empty_array) for handle, result in results]

    def with_types(
        self,
        op_type: str,
        inputs: Sequence[Value | None],
        attributes: Sequence[onnx_ir.Attr],
        types: Sequence[Type],
        *,
        domain: str = "",
        overload: str = "",
    ) -> list[Value]:
        """Emit an operator whose result types the caller knows: one with subgraphs, or of another domain."""
        handles = [None if x is None else x.handle for x in inputs]
        outputs = self.graph.node(op_type, handles, attributes, types, domain=domain, overload=overload)
        return [self.value(handle) for handle in outputs]

    # Custom ops

    def custom(self, name: str, /, *inputs: Any, standard: bool = False, **attributes: Any) -> list[Value]:
        """Emit a custom op, with its standard body where it has one. With `standard`, only the body."""
        if name not in OPS:
            raise GraphferryError(f"no custom op named {name!r} is registered.{suggest(name, OPS)}")
        declaration = OPS[name]
        values = [
            x if isinstance(x, Value) else self.constant(custom.as_input(declaration, position, x))
            for position, x in enumerate(inputs)
        ]
        attributes = custom.typed_attributes(declaration, attributes)
        input_types = [x.type for x in values]
        types = custom.infer(declaration, input_types, attributes)
        if standard or self.portable:
            return self._inlined(declaration, values, attributes, types)
        overload = self._overload(declaration, input_types, attributes)
        protos = custom.attribute_protos(declaration, attributes)
        typed = [onnx_ir.serde.deserialize_attribute(proto) for proto in protos]
        return self.with_types(name, values, typed, types, domain=declaration.domain, overload=overload)

    def _inlined(
        self, op: CustomOp, inputs: Sequence[Value], attributes: Mapping[str, Any], types: Sequence[Type]
    ) -> list[Value]:
        results = emit_body(self, op, inputs, attributes)
        if isinstance(results, str):
            raise Unsupported(
                f"has no form in standard ONNX: {results}", "Use the custom kernel: export without --portable"
            )
        # The declaration knows sizes that inference loses in the body's loops.
        pairs = zip(results, types, strict=True)
        return [y if y.constant is not None else replace(y, type=declared) for y, declared in pairs]

    def _overload(self, op: CustomOp, inputs: Sequence[Type], attributes: Mapping[str, Any]) -> str:
        """Return the name of the model's function that holds this use's body, or "" if it has no body."""
        parameters = custom.parameter_types(op, inputs)
        key = (op.name, *map(str, parameters), repr(attributes))
        if key not in self.graph.overloads:
            body = self.standard_body(op, parameters, attributes)
            self.graph.overloads[key] = "" if isinstance(body, str) else self.graph.add_function(body)
        return self.graph.overloads[key]

    def standard_body(
        self, op: CustomOp, inputs: Sequence[Type], attributes: Mapping[str, Any]
    ) -> onnx_ir.Function | str:
        """Return the op as a function of standard operators, or a phrase that says why it has none."""
        inner = Emitter(self.graph.for_function(op))
        parameters = [
            Value(inner, onnx_ir.Value(name=name), parameter)
            for name, parameter in zip(op.inputs, custom.parameter_types(op, inputs), strict=True)
        ]
        results = emit_body(inner, op, parameters, attributes)
        if isinstance(results, str):
            return results
        return inner.graph.function(op, [x.handle for x in parameters], [y.handle for y in results])

    # Values and constants

    def value(self, handle: onnx_ir.Value) -> Value:
        """Return a value that is already in the graph, to compute with."""
        return Value(self, handle, type_of(handle))

    def placeholder(self, name: str, given: Type) -> Value:
        """Return an input of a graph that is emitted only for its types.

        As for an export's inputs, a name lets inference follow an unknown size.
        """
        shape = given.shape and tuple(
            f"placeholder {name}.{i}" if dim is None else dim for i, dim in enumerate(given.shape)
        )
        return Value(self, onnx_ir.Value(name=name), replace(given, shape=shape))

    def constant(self, value: Any, dtype: npt.DTypeLike | None = None) -> Value:
        array = as_array(value, None if dtype is None else as_dtype(dtype))
        return Value(self, self.graph.constant(array), Type.of(array))

    def weight(self, name: str, weight: weights.Weight) -> Value:
        """Return a stored value. Only a small one is read now, so that it can be folded."""
        return self.value(self.graph.weight(name, weight))

    def known(self, x: Value) -> Array | None:
        """Return the value of a constant or a weight, whatever its size. This reads it from its file."""
        weight = weight_of(x.handle)
        return x.constant if weight is None else weights.read(weight)

    # Short forms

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

    def reshape(self, x: Value, *sizes: Value | int | Sequence[int]) -> Value:
        """Reshape to sizes that are meant as they stand: 0 is an empty axis, not a copy of the old one."""
        return self.Reshape(x, self.ints(*sizes), allowzero=1)
