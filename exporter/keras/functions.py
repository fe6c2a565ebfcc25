"""What the rules share for the functions that stand among the layers: those of `keras.ops` and TensorFlow."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from graphferry.exporter.composites.tensor import movement
from graphferry.exporter.keras.dialect import keras
from graphferry.exporter.keras.masks import with_mask
from graphferry.exporter.keras.precision import each_tensor
from graphferry.exporter.lowering import Complex, Emitter, Unsupported, Value
from graphferry.exporter.lowering.rules import Function
from graphferry.exporter.tensorflow.definitions import definition
from graphferry.exporter.tensorflow.raw_ops import raw_op
from graphferry.exporter.tensorflow.tensors import numpy_dtype
from graphferry.ir.types import DType, as_dtype

Axes = int | Sequence[int]


def function(types: str, /, *, ignores: str = "", **spelling: str) -> Callable[[Function], Function]:
    """Like `keras.rule`. The results are new tensors in Keras, so they have no masks."""

    def register(compute: Function) -> Function:
        @functools.wraps(compute)
        def rule(*arguments: Any, **settings: Any) -> Any:
            return each_tensor(lambda y: with_mask(y, None), compute(*arguments, **settings))

        keras.rule(types, ignores=ignores, **spelling)(rule)
        return compute

    return register


def listed(axes: Any) -> list[Any]:
    return list(axes) if isinstance(axes, list | tuple | np.ndarray) else [axes]


def _dtype_in(nest: Any) -> DType | None:
    """Return the dtype of the first real tensor."""
    if isinstance(nest, list | tuple):
        return next((dtype for dtype in map(_dtype_in, nest) if dtype is not None), None)
    return nest.dtype if isinstance(nest, Value) else None


def tensor(op: Emitter, x: Any, dtype: DType | str | None = None) -> Value:
    """Convert as TensorFlow does: Python's numbers have 32 bits, and a list may hold tensors."""
    if isinstance(x, Complex):
        raise Unsupported("takes a complex tensor, which its rule does not handle")
    if isinstance(x, Value):
        return x if dtype is None else op.cast(x, dtype)
    if (inner := _dtype_in(x)) is not None:
        return movement.stack(op, [tensor(op, item, inner if dtype is None else dtype) for item in x], 0)
    array = np.asarray(x)
    if array.dtype.kind in "OSU":
        return op.constant(x)
    if dtype is None and not isinstance(x, np.ndarray):
        is_narrow = array.dtype.kind == "i" and np.array_equal(array, array.astype("int32"))
        dtype = "float32" if array.dtype.kind == "f" else "int32" if is_narrow else None
    with np.errstate(over="ignore", invalid="ignore"):
        return op.constant(array if dtype is None else array.astype(as_dtype(dtype)))


def alike(op: Emitter, *operands: Any) -> list[Value]:
    """As in TensorFlow's functions, numbers take the dtype of the tensor beside them."""
    dtype = _dtype_in(operands)
    return [x if isinstance(x, Value) else tensor(op, x, dtype) for x in operands]


def applied(op: Emitter, op_type: str, /, *operands: Any, **attributes: Any) -> Any:
    """Like `raw_op`, but numbers take the dtype to which the operator's definition ties them."""
    known = definition(op_type)
    if known is None:
        raise Unsupported(f"needs TensorFlow's {op_type!r:.60}, which has no rule")
    pairs = list(zip(known.inputs, operands, strict=True))
    dtypes = {name: numpy_dtype(value) for name, value in attributes.items() if isinstance(value, str)}
    dtypes |= {a.type_attr: dtype for a, x in pairs if a.type_attr and (dtype := _dtype_in(x)) is not None}

    def converted(x: Any, argument: Any) -> Any:
        if isinstance(x, Value | Complex):
            return x
        fixed = numpy_dtype(known.ports([argument], {argument.number_attr: 1})[0].dtype)
        return tensor(op, x, dtypes.get(argument.type_attr, fixed))

    typed = ([converted(item, a) for item in x] if a.number_attr else converted(x, a) for a, x in pairs)
    return raw_op(op, op_type, *typed, **attributes)


def wrappers(table: Mapping[str, str], *, ignores: str = "") -> None:
    """Register functions that only call an operator of TensorFlow's.

    An entry reads "Cumsum x axis=0; exclusive reverse": the operator, its operands under the function's
    names and with their defaults, then its attributes.
    """
    for types, entry in table.items():
        positional, _, keywords = entry.partition(";")
        op_type, *operands = positional.split()
        function(types, ignores=ignores)(_wrapper(op_type, operands, keywords.split()))


def _wrapper(op_type: str, operands: Sequence[str], attributes: Sequence[str]) -> Callable[..., Any]:
    def call(op: Emitter, *given: Any, **settings: Any) -> Any:
        return applied(op, op_type, *given, **{name: v for name, v in settings.items() if v is not None})

    parameter = inspect.Parameter
    call.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            parameter(
                name, parameter.POSITIONAL_OR_KEYWORD, default=int(number) if number else parameter.empty
            )
            for name, _, number in (operand.partition("=") for operand in ("op", *operands))
        ]
        + [parameter(name, parameter.KEYWORD_ONLY, default=None) for name in attributes]
    )
    return call
