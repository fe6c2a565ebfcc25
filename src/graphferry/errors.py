"""The errors that graphferry raises on purpose."""

import difflib
import functools
import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
Result = TypeVar("Result")


class GraphferryError(Exception):
    """A model, program or request was refused. The message names the cause."""


def with_causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield an error, and then each one that it rewords."""
    while error is not None:
        yield error
        error = error.__context__


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence, with a leading space, that lists the names nearest to a misspelt one."""
    nearest = difflib.get_close_matches(name, list(known), n=3)
    return f" Did you mean {' or '.join(map(repr, nearest))}?" if nearest else ""


def refusing_other_arguments(function: Callable[P, Result]) -> Callable[P, Result]:
    """List the right arguments, for a function that other libraries have under other keywords, as `dim`."""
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
