"""Whether a model's answers are the expected ones."""

from collections.abc import Mapping

import numpy as np

from graphferry.samples.file import Array, storable


def difference(
    expected: Mapping[str, Array], actual: Mapping[str, Array], rtol: float, atol: float
) -> str | None:
    """Describe the first expected output that differs. Floats get both tolerances, and levels get `atol`."""
    for name, array in expected.items():
        if name not in actual:
            return f"there is no output {name!r}"
        if problem := _difference(storable(array), storable(actual[name]), rtol, atol):
            return f"output {name!r} {problem}"
    return None


def may_be_levels(array: Array) -> bool:
    """Integers of 8 or 16 bits are how a quantized model gives its results. Labels and indices are wider."""
    return array.dtype.kind in "iu" and array.dtype.itemsize <= 2


def _difference(expected: Array, actual: Array, rtol: float, atol: float) -> str | None:
    if actual.shape != expected.shape:
        return f"has shape {list(actual.shape)}; expected {list(expected.shape)}"
    if _type_name(actual) != _type_name(expected):
        return f"is {_type_name(actual)}; expected {_type_name(expected)}"
    if expected.dtype.kind == "f":  # in float16, the tolerances themselves would round
        same = np.isclose(actual.astype(np.float64), expected.astype(np.float64), rtol, atol, equal_nan=True)
    elif may_be_levels(expected):
        same = np.abs(actual.astype(np.int32) - expected) <= atol
    else:
        same = actual == expected
    if np.all(same):
        return None
    first = tuple(map(int, np.unravel_index(np.argmin(same), expected.shape)))
    return (
        f"differs in {expected.size - np.count_nonzero(same)} of {expected.size} elements: "
        f"at {list(first)} it is {actual[first].item()!r:.80}; expected {expected[first].item()!r:.80}"
    )


def _type_name(array: Array) -> str:
    return "text" if array.dtype.kind == "U" else array.dtype.name
