"""Made-up inputs, for a model whose user has given none."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphferry.samples.file import Array

_PHRASES = ("", "a", "Two words", "import this", "déjà vu, 42", "the quick brown fox jumps over the lazy dog")


def concrete_shape(declared: Sequence[int | str | None], *, rows: int, size: int) -> list[int]:
    """Give a free first axis `rows`, and any other free axis `size`. A name, None and -1 are all free."""
    shape = []
    for axis, dim in enumerate(declared):
        if isinstance(dim, int) and dim >= 0:
            shape.append(dim)
        elif axis == 0:
            shape.append(rows)
        else:
            shape.append(size)
    return shape


def generate_input(
    dtype: np.dtype[Any], shape: Sequence[int], random: np.random.Generator | None = None
) -> Array:
    """Return an input. Strings have the dtype `object`.

    Without `random` it is all ones, which is a valid size, divisor and, nearly always, index. With it,
    floats lie in (0, 1] and integers are 0 or 1, which suits most images, scales, ids and masks.
    """
    is_string = dtype.kind == "O"
    if random is None:
        return np.full(shape, b"1" if is_string else 1, dtype)
    if is_string:
        return np.array(random.choice(_PHRASES, shape), dtype)
    if "float" in dtype.name:
        return np.asarray(1 - random.random(shape)).astype(dtype)
    end = 256 if dtype == np.uint8 else 2  # uint8 is for pixels
    return random.integers(0, end, shape).astype(dtype)
