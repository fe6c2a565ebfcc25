"""Refuse a call whose arguments do not fit, with the signature that they should have had."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from graphferry.errors import GraphferryError

P = ParamSpec("P")
Result = TypeVar("Result")


def refusing_other_arguments(function: Callable[P, Result]) -> Callable[P, Result]:
    """For a function that other libraries have too, under other keywords such as `dim`."""
    signature = inspect.signature(function)
    names = ", ".join(name for name in signature.parameters if name != "self")

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> Result:
        try:
            signature.bind(*args, **kwargs)
        except TypeError as error:
            raise GraphferryError(f"{function.__name__}({names}): {error}") from None
        return function(*args, **kwargs)

    return call
