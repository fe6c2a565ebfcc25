"""What all layers have in common."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.ir.building import builder, scopes
from graphferry.ir.operator import CORE, Role
from graphferry.ir.variable import Variable

P = ParamSpec("P")
Result = TypeVar("Result")


def layer(function: Callable[P, Variable], role: Role | None = None) -> Callable[P, Variable]:
    """Run a layer in a scope of its own, and give its output the `name` that it was called with."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def build(*args: P.args, **kwargs: P.kwargs) -> Variable:
        scope, given = scopes.current(), signature.bind_partial(*args, **kwargs).arguments
        defaults = {key: value for key, value in scope.attributes.items() if key in signature.parameters}
        arguments: dict[str, Any] = {**defaults, **given}
        with builder.program_of(list(given.values())) as program, scopes.role_scope(role or scope.role):
            # Default attributes are for the layer, not for the operators that it is made of.
            with scopes.name_scope(function.__name__), scopes.changed(attributes={}):
                arguments |= {k: builder.constant(v) for k, v in given.items() if isinstance(v, np.ndarray)}
                output = function(**arguments)  # type: ignore[call-arg]
            if arguments.get("name") is None:
                return output
            return builder.emit(program, CORE, "copy", [output], [output.type], name=arguments["name"])[0]

    return build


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
