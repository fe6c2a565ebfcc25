"""Emit a custom op's standard body. `custom_ops/body.py` documents what a body may call."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt
import onnx
import onnx_ir

from graphferry.custom_ops.declaration import CustomOp
from graphferry.errors import GraphferryError
from graphferry.ir.onnx import custom
from graphferry.ir.onnx.emit import control_flow
from graphferry.ir.onnx.emit.value import Value
from graphferry.ir.onnx.schemas import type_from_proto
from graphferry.ir.types import Type, static

if TYPE_CHECKING:
    from graphferry.ir.onnx.emit.emitter import Emitter


def emit_body(
    op: Emitter, declaration: CustomOp, inputs: Sequence[Value], attributes: Mapping[str, Any]
) -> list[Value] | str:
    """Return the op's outputs, computed by standard operators, or a phrase that says why they cannot be."""
    if declaration.body is None:
        return f"{declaration.name} is declared without a body"
    shapes = custom.input_shapes(declaration, [x.type for x in inputs])
    inputs = [replace(x, type=replace(x.type, shape=shape)) for x, shape in zip(inputs, shapes, strict=True)]
    returned = declaration.body(BodyEmitter(op, declaration, inputs), *inputs, **attributes)
    if isinstance(returned, str):
        return returned
    declared = custom.infer(declaration, [x.type for x in inputs], attributes)
    outputs = _outputs(op, declaration, returned, declared)
    if [y.dtype for y in outputs] != [wanted.dtype for wanted in declared]:
        got = ", ".join(str(y.type) for y in outputs)
        raise GraphferryError(
            f"{declaration.name}'s body returns {got}, but it declares {', '.join(map(str, declared))}"
        )
    return outputs


def _outputs(op: Emitter, declaration: CustomOp, returned: Any, declared: Sequence[Type]) -> list[Value]:
    """Return what a body returned as a value for each output. A literal takes the declared dtype."""
    is_single = isinstance(returned, Value | np.ndarray) or not isinstance(returned, Iterable)
    results = [returned] if is_single else list(returned)
    if len(results) != len(declared) or any(y is None for y in results):
        raise GraphferryError(f"{declaration.name}'s body must return {', '.join(declaration.outputs)}")
    pairs = zip(results, declared, strict=True)
    return [y if isinstance(y, Value) else op.constant(y, wanted.dtype) for y, wanted in pairs]


class BodyEmitter:
    """The emitter, plus the sizes that a declaration names."""

    def __init__(self, op: Emitter, declaration: CustomOp, inputs: Sequence[Value]) -> None:
        self._op = op
        self._sizes = declaration.sizes([x.shape for x in inputs])
        self._axes = [axis for tensor in declaration.input_tensors for axis in tensor.axes]
        self._checked_sizes: Value | None = None
        if any(static(x.shape) is None for x in inputs):
            self._checked_sizes = self._check_sizes(inputs, declaration.layout)

    def _check_sizes(self, inputs: Sequence[Value], layout: str) -> Value:
        """Return the sizes of all inputs' axes. Whatever uses them fails if they break the declaration."""
        op = self._op
        actual = op.Concat(*map(op.Shape, inputs), axis=0)
        is_fixed = np.array([axis.isdigit() for axis in self._axes])
        fixed = [int(axis) if axis.isdigit() else 0 for axis in self._axes]
        first_of_each_name = actual[[self._axes.index(axis) for axis in self._axes]]
        declared = op.Where(is_fixed, fixed, first_of_each_name)
        return self.require(self.all(op.Equal(actual, declared)), actual, otherwise=f"expected {layout}")

    # Operators

    def __getattr__(self, op_type: str) -> Callable[..., Value]:
        if op_type in ("several", "ints", "scalar"):  # so that a rule's lines work here too
            short_form: Callable[..., Value] = getattr(self._op, op_type)
            return short_form
        if not onnx.defs.has(op_type):
            raise AttributeError(f"ONNX has no op {op_type}")
        return functools.partial(self._single, op_type)

    def _single(self, op_type: str, /, *inputs: Any, **attributes: Any) -> Value:
        return self.node(op_type, *inputs, **attributes)[0]

    def node(self, op_type: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> list[Value]:
        """Attributes may be given as `onnx.helper.make_node` takes them, with the node's `name`."""
        name = attributes.pop("name", None)
        with self._op.graph.naming(name) if name else contextlib.nullcontext():
            if any(isinstance(value, onnx.GraphProto) for value in attributes.values()):
                return self._with_subgraphs(op_type, inputs, outputs, attributes)
            for key, value in attributes.items():
                if isinstance(value, onnx.TensorProto):
                    attributes[key] = onnx.numpy_helper.to_array(value)
            return self._op.several(op_type, outputs, *inputs, **attributes)

    def _with_subgraphs(
        self, op_type: str, inputs: Sequence[Any], count: int, attributes: Mapping[str, Any]
    ) -> list[Value]:
        """Emit If, Loop or Scan around finished graphs, whose last outputs give the results' dtypes."""
        graph = next(value for value in attributes.values() if isinstance(value, onnx.GraphProto))
        types = [Type(type_from_proto(output.type).dtype) for output in graph.output[-count:]]
        protos = [onnx.helper.make_attribute(key, value) for key, value in attributes.items()]
        typed = [onnx_ir.serde.deserialize_attribute(proto) for proto in protos]
        return self._op.with_types(op_type, [self._value(x) for x in inputs], typed, types)

    def constant(self, value: Any, dtype: npt.DTypeLike | None = None) -> Value:
        return self._op.constant(value, dtype)

    def _value(self, operand: Any) -> Value:
        return operand if isinstance(operand, Value) else self._op.constant(operand)

    # Sizes

    def fixed_size(self, name: str) -> int | None:
        size = self._sizes[name]
        return size if isinstance(size, int) else None

    def size(self, name: str) -> Value:
        if self._checked_sizes is None:
            return self._op.constant(self._sizes[name])
        return self._checked_sizes[self._axes.index(name)]

    def shape(self, *sizes: str | int | Value) -> Value:
        return self._op.ints(*(self.size(size) if isinstance(size, str) else size for size in sizes))

    def reshape(self, x: Value, *sizes: str | int | Value) -> Value:
        return self._op.reshape(x, self.shape(*sizes))

    # Short forms

    def cast(self, x: Value, dtype: str) -> Value:
        return self._op.cast(self._value(x), dtype)

    def unstack(self, x: Value, count: int, axis: int) -> list[Value]:
        parts = self._op.several("Split", count, x, num_outputs=count, axis=axis)
        return [self._op.Squeeze(part, [axis]) for part in parts]

    def filled(self, shape: Value, element: float) -> Value:
        dtype = "float32" if isinstance(element, float | np.floating) else "int64"
        return self._op.ConstantOfShape(shape, value=np.array([element], dtype))

    def all(self, mask: Value) -> Value:
        op = self._op
        return op.Equal(op.Size(op.NonZero(~mask)), 0)

    def require(self, condition: Value, value: Value, otherwise: str) -> Value:
        faults = self._op.scalar(~condition, "int64")
        return control_flow.fail_unless_zero(self._op, faults, value, otherwise)

    # Control flow

    def branch(self, condition: Value, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
        (result,) = control_flow.branch(
            self._op,
            self._value(condition),
            lambda: [self._value(then())],
            lambda: [self._value(otherwise())],
        )
        return self._value(result)

    def loop(
        self, limit: Any, start: Value, step: Callable[..., Sequence[Value]], *state: Any
    ) -> list[Value]:
        return self._loop(limit, start, lambda _turn, *carried: step(*carried), state)

    def repeat(self, count: Any, step: Callable[..., Sequence[Value]], *state: Any) -> list[Value]:
        return self._loop(count, True, lambda turn, *carried: [True, *step(turn, *carried)], state)

    def _loop(
        self, limit: Any, start: Any, step: Callable[..., Sequence[Any]], state: Sequence[Any]
    ) -> list[Value]:
        def body(turn: Value, carried: Sequence[Value]) -> list[Value]:
            return [self._value(result) for result in step(turn, *carried)]

        first = [self._value(x) for x in state]
        return control_flow.counted_loop(self._op, self._value(limit), self._value(start), first, body)
