"""A tokenizer's model travels in an attribute of its node, and is parsed once."""

import functools
from collections.abc import Callable
from typing import TypeVar

Parsed = TypeVar("Parsed")

_MOST_MODELS = 64  # of one kind, that a process keeps parsed


def parsed_once(parse: Callable[[str], Parsed]) -> Callable[[str], Parsed]:
    """Cache `parse`. A node's attribute is always the same object, which spares comparing megabytes."""
    by_value = functools.lru_cache(_MOST_MODELS)(parse)

    @functools.lru_cache(_MOST_MODELS)
    def by_identity(identity: int, model: str) -> Parsed:
        return by_value(model)

    return functools.wraps(parse)(lambda model: by_identity(id(model), model))
