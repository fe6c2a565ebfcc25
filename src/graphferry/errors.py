"""The errors that graphferry raises on purpose."""

import difflib
from collections.abc import Iterable, Iterator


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
