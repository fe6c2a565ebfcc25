"""The weights of a training program: pickles, read as arrays only."""

from __future__ import annotations

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.ir.types import Array

_NAME_MAP = "StructuredToParameterName@@"
_PIECES = "UnpackBigParamInfor@@"


class _Described:
    """What the pickle says of a dtype or an array. NumPy's constructors never see the file's objects."""

    arguments: tuple[Any, ...] = ()
    state: tuple[Any, ...] = ()

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.state = state


class _DType(_Described):
    def build(self) -> np.dtype[Any]:
        code, byte_order = self.arguments[0], self.state[1]
        if not (isinstance(code, str) and code[0] in "biufc" and code[1:].isdigit()):
            raise pickle.UnpicklingError(f"it holds an array of {code!r:.20}, not of numbers")
        return np.dtype(code).newbyteorder(byte_order)


class _Array(_Described):
    def build(self) -> Array:
        _, shape, dtype, is_fortran, data = self.state
        array = np.frombuffer(data, _DType.build(dtype)).reshape(shape, order="F" if is_fortran else "C")
        return array.astype(array.dtype.newbyteorder("="), copy=False)


def _latin1(text: str, encoding: str) -> bytes:
    return text.encode("latin1")  # how protocol 2 spells bytes


_ALLOWED = {
    ("numpy", "dtype"): _DType,
    ("numpy", "ndarray"): _Array,
    ("numpy.core.multiarray", "_reconstruct"): _Array,
    ("numpy._core.multiarray", "_reconstruct"): _Array,
    ("collections", "OrderedDict"): dict,
    ("_codecs", "encode"): _latin1,
}


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it holds a pickled {module}.{name}, and only arrays are read")
        return _ALLOWED[module, name]


def read_pickle(path: Path) -> dict[str, Array]:
    """Return the arrays by variable name."""
    try:
        with path.open("rb") as file:
            return _arrays(_ArraysOnly(file).load())
    except (pickle.UnpicklingError, EOFError) as error:
        raise GraphferryError(f"cannot read {path}: {error}") from None
    except (ArithmeticError, AttributeError, LookupError, MemoryError, TypeError, ValueError):
        raise GraphferryError(
            f"cannot read {path}: it is damaged, or is not a dictionary of arrays"
        ) from None


def _arrays(saved: dict[str, Any]) -> dict[str, Array]:
    arrays = {}
    for key, entry in saved.items():
        entry = entry[1] if isinstance(entry, tuple) else entry  # a (name, array) pair
        if isinstance(entry, _Array):
            arrays[key] = entry.build()
    for key, whole in saved.get(_PIECES, {}).items():
        pieces = np.concatenate([arrays.pop(piece) for piece in whole["slices"]])
        arrays[key] = pieces.reshape(whole["OriginShape"])
    names = saved.get(_NAME_MAP, {})
    return {names.get(key, key): array for key, array in arrays.items()}
