"""The tensors that onnxruntime's Python binding does not take or give as arrays.

It passes strings only as UTF-8 text, and bfloat16 not at all. Both can travel in an `OrtValue`.
"""

import contextlib
import ctypes
from collections.abc import Iterable
from typing import Any

import numpy as np
import numpy.typing as npt
from onnxruntime import OrtValue

from graphferry.custom_ops import has_library
from graphferry.custom_ops.binary_strings import elements_of, string_tensor
from graphferry.runtime.errors import NeedsLibrary

Array = npt.NDArray[Any]

# As onnxruntime spells them.
STRING = "tensor(string)"
BFLOAT16 = "tensor(bfloat16)"

_ONNX_BFLOAT16 = 16
_LARGE_FILE_BYTES = 1 << 20
_MOST_LARGE_FILES = 256


def to_feed(name: str, value: Any) -> Any:
    """Return an input as `InferenceSession.run` takes it. Strings may be `str` or `bytes`."""
    if not isinstance(value, np.ndarray):  # such as a list, for a sequence
        return value
    if value.dtype == object:
        if _holds_a_large_file(value) and has_library():  # as text it would be copied once more
            return string_tensor(value)
        with contextlib.suppress(UnicodeDecodeError):  # which holds a copy, so it has to go first
            return _like(value, (x.decode() if isinstance(x, bytes) else x for x in value.flat))
        require_library(f"input {name!r} has an element that is not UTF-8 text")
        return string_tensor(value)
    if _is_bfloat16(value):
        return to_ort_value(value)
    return value


def to_ort_value(value: Any) -> Any:
    """Return an input as `InferenceSession.run_with_ort_values` takes it."""
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype == object:
        return string_tensor(value)
    array = np.asarray(value, order="C")
    if _is_bfloat16(array):
        return OrtValue.ortvalue_from_numpy_with_onnx_type(array.view(np.uint16), _ONNX_BFLOAT16)
    return OrtValue.ortvalue_from_numpy(array)


def from_ort_value(value: OrtValue, strings_as_bytes: bool) -> Array:
    """Return a copy of an output, since the value owns its memory."""
    if value.data_type() == BFLOAT16:
        return _read_bfloat16(value)
    if value.data_type() != STRING:
        return np.array(value.numpy())
    if strings_as_bytes and has_library():
        return elements_of(value)
    try:
        text: Array = value.numpy()
    except UnicodeDecodeError:
        require_library("an output is not UTF-8 text")
        return elements_of(value)
    return encode_strings(text) if strings_as_bytes else text


def encode_strings(array: Array) -> Array:
    """Return an array of `str` as one of `bytes`, and any other array as it is."""
    return _like(array, map(str.encode, array.flat)) if array.dtype == object else array


def require_library(cause: str) -> None:
    if not has_library():
        raise NeedsLibrary.because(cause) from None


def _holds_a_large_file(strings: Array) -> bool:
    first = strings.flat[:_MOST_LARGE_FILES]
    return any(isinstance(x, bytes) and len(x) > _LARGE_FILE_BYTES for x in first)


def _like(array: Array, strings: Iterable[str | bytes]) -> Array:
    return np.fromiter(strings, object, array.size).reshape(array.shape)


def _is_bfloat16(array: Array) -> bool:
    return array.dtype.type.__name__ == "bfloat16"


def _read_bfloat16(value: OrtValue) -> Array:
    import ml_dtypes  # slow, and seldom needed

    array = np.empty(value.shape(), ml_dtypes.bfloat16)
    if array.size:
        ctypes.memmove(array.ctypes.data, value.data_ptr(), array.nbytes)
    return array
