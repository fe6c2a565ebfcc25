"""How a rule's annotations turn operands and attributes into its arguments.

    x: Value                   a tensor
    z: Complex                 a complex tensor; `Value | Complex` takes either
    xs: list[Value]            several tensors
    shape: Ints                an int64 vector, whether it came as numbers, a tensor or a list of tensors
    axes: Const[list[int]]     Python numbers; the operand must be constant

Any of them may be optional (`| None`). Any other annotation takes an attribute as it is.
"""

from __future__ import annotations

import inspect
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias, TypeVar

import numpy as np

from graphferry.exporter.lowering.complex import Complex
from graphferry.ir.onnx.emit.emitter import Emitter
from graphferry.ir.onnx.emit.errors import Unsupported
from graphferry.ir.onnx.emit.value import Composite, Value

T = TypeVar("T")
Const: TypeAlias = Annotated[T, "constant"]
Ints: TypeAlias = Annotated[Value, "integers"]

Converter = Callable[[Emitter, Any], Any]


def converter(name: str, annotation: Any) -> Converter:
    """Return the function that prepares an argument, other than None, for the parameter `name`."""
    kinds = typing.get_args(annotation) if isinstance(annotation, types.UnionType) else (annotation,)
    if Complex in kinds:
        return lambda op, given: _real_or_complex(name, given, annotation is Complex)
    if any(inspect.isclass(kind) and issubclass(kind, Composite) for kind in kinds):
        return lambda op, given: _one_of(name, given, kinds)
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        annotation = typing.get_args(annotation)[0]
    if annotation == Ints:
        return lambda op, given: op.ints(*given) if _holds_values(given) else op.ints(given)
    if annotation is Value:
        return lambda op, given: _tensor(op, name, given)
    if annotation == list[Value]:
        return lambda op, given: [
            _tensor(op, name, x) for x in (given if isinstance(given, list) else [given])
        ]
    if typing.get_origin(annotation) is Annotated:
        wanted = typing.get_args(annotation)[0]
        if typing.get_origin(wanted) is list:
            return lambda op, given: [typing.get_args(wanted)[0](n) for n in _numbers(name, given)]
        return lambda op, given: wanted(_only(name, _numbers(name, given)))
    return lambda op, given: given


def _holds_values(given: Any) -> bool:
    return isinstance(given, list | tuple) and any(isinstance(item, Value | Composite) for item in given)


def _tensor(op: Emitter, name: str, given: Any) -> Value:
    if _holds_values(given):
        given = _only(name, given)
    if isinstance(given, Complex):
        raise Unsupported("takes a complex tensor, which its rule does not handle")
    if isinstance(given, Composite):
        raise Unsupported(f"takes a {type(given).__name__} for `{name}`, which its rule does not handle")
    return given if isinstance(given, Value) else op.constant(np.asarray(given))  # a double stays a double


def _one_of(name: str, given: Any, kinds: tuple[type, ...]) -> Any:
    given = _only(name, given) if isinstance(given, list) else given
    if not isinstance(given, kinds):
        raise Unsupported(f"needs a {kinds[0].__name__} that the model itself makes, for `{name}`")
    return given


def _real_or_complex(name: str, given: Any, wants_complex: bool) -> Value | Complex:
    x: Value | Complex = _only(name, given) if isinstance(given, list) else given
    if isinstance(x, Value) and x.dtype.kind == "c":
        raise Unsupported("takes a complex input", "Keep it as two real tensors, and join those in the model")
    return Complex.of(x) if wants_complex else x


def _numbers(name: str, given: Any) -> list[Any]:
    if isinstance(given, list | tuple):
        return [number for item in given for number in _numbers(name, item)]
    if not isinstance(given, Value):
        return [given]
    if given.constant is None:
        raise Unsupported(
            f"needs a constant `{name}`",
            "Fix what it depends on:  --bind NAME=VALUE  or  --shape NAME=1,3,224,224",
        )
    return list(given.constant.ravel().tolist())


def _only(name: str, items: list[T]) -> T:
    if len(items) != 1:
        raise Unsupported(f"takes one value for `{name}`, not {len(items)}")
    return items[0]
