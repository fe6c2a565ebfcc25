"""What all layers have in common."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ParamSpec, TypeVar

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.ir.building import builder, scopes
from graphferry.ir.operator import CORE, Role
from graphferry.ir.types import Shape
from graphferry.ir.variable import Variable

P = ParamSpec("P")
Result = TypeVar("Result")


def layer(
    function: Callable[P, Result], role: Role | None = None, scope_name: str = ""
) -> Callable[P, Result]:
    """Run a layer in a scope of its own, and give its first output the `name` that it was called with."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def build(*args: P.args, **kwargs: P.kwargs) -> Any:
        scope, given = scopes.current(), signature.bind_partial(*args, **kwargs).arguments
        defaults = {key: value for key, value in scope.attributes.items() if key in signature.parameters}
        with builder.program_of(list(given.values())), scopes.role_scope(role or scope.role):
            # Default attributes are for the layer, not for the operators that it is made of.
            with scopes.name_scope(scope_name or function.__name__), scopes.changed(attributes={}):
                arguments = defaults | {key: _with_constants(value) for key, value in given.items()}
                result = function(**arguments)  # type: ignore[call-arg]
            return result if arguments.get("name") is None else _named(result, arguments["name"])

    return build


def _with_constants(argument: Any) -> Any:
    if isinstance(argument, list | tuple):
        return tuple(map(_with_constants, argument))
    return builder.constant(argument) if isinstance(argument, np.ndarray) else argument


def _named(result: Any, name: str) -> Any:
    if isinstance(result, tuple):
        return (_named(result[0], name), *result[1:])
    return builder.emit(result.program, CORE, "copy", [result], [result.type], name=name)[0]


def layer_like(other: Callable[..., Any]) -> Callable[[Callable[P, Result]], Callable[P, Result]]:
    """Make a layer whose weights have the names of another's, so that `shared` finds them for both."""
    return lambda function: layer(function, scope_name=other.__name__)


def loss(function: Callable[P, Variable]) -> Callable[P, Variable]:
    return layer(function, Role.LOSS)


def shared(function: Callable[P, Result], name: str) -> Callable[P, Result]:
    """Return `function`, a layer or any function of layers, with one set of weights for all its calls.

    They lie in the name scope `name`, wherever it is called from. The calls may differ in shape.
    """
    if not isinstance(name, str) or not name or not callable(function):
        raise GraphferryError("shared takes a function and a name, as in shared(linear, 'head')")
    path = scopes.current().qualify(name)

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> Result:
        with builder.program_of([*args, *kwargs.values()]), scopes.sharing(path):
            return function(*args, **kwargs)

    return call


def known_size(x: Variable, axis: int) -> int:
    """Return a size that a weight's shape depends on."""
    size = (x.shape or ())[axis] if -x.rank <= axis < x.rank else None
    if not isinstance(size, int):
        raise GraphferryError(
            f"this layer needs to know the size of axis {axis} of {x.name!r}, which is {x.type}"
        )
    return size


def with_shape(x: Variable, shape: Shape) -> Variable:
    """State the shape of a layer's new variable, where inference loses sizes that the next layer needs."""
    x.type = replace(x.type, shape=shape)
    return x
