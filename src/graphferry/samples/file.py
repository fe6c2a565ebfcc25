"""`samples.npz`, which holds inputs and the answers to them, and plain .npz files of inputs."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from graphferry.errors import GraphferryError
from graphferry.samples.npz import NotPlainArrays, read_arrays

Array = npt.NDArray[Any]

FILE_NAME = "samples.npz"
FORMAT = 1
MAX_BYTES = 1 << 30  # once unpacked
MAX_STRINGS = 1 << 22  # each becomes an object, which may be ten times as large
_NUL = "\udc00"  # NumPy drops a real one at the end of a string
_HEADER = ("format", "rtol", "atol")
_KEY = re.compile("(0|[1-9][0-9]{0,8})/(in|out)/(.+)", re.DOTALL)


@dataclass(frozen=True)
class Run:
    inputs: Mapping[str, Array]
    outputs: Mapping[str, Array]  # a model's other outputs are not checked


@dataclass(frozen=True)
class Samples:
    runs: Sequence[Run]
    rtol: float
    atol: float


def write(file: Path, samples: Samples) -> None:
    """Replace `file` in one step, since a server may be watching it."""
    arrays = {"format": np.array(FORMAT), "rtol": np.array(samples.rtol), "atol": np.array(samples.atol)}
    for number, run in enumerate(samples.runs):
        for side, tensors in (("in", run.inputs), ("out", run.outputs)):
            arrays |= {f"{number}/{side}/{name}": storable(array) for name, array in tensors.items()}
    with tempfile.TemporaryDirectory(prefix=".", dir=file.parent) as folder:
        draft = Path(folder, FILE_NAME)
        np.savez_compressed(draft, allow_pickle=False, **arrays)
        read(draft)  # so that nothing is stored that a server would refuse
        draft.replace(file)


def read(file: Path) -> Samples:
    """Strings come back as `bytes`, as they do from a server."""
    try:
        return _parse(read_arrays(file, MAX_BYTES))
    except NotPlainArrays as error:
        raise GraphferryError(f"{file.name} is not an .npz file of plain arrays: {error}") from None
    except GraphferryError as error:
        raise GraphferryError(f"{file.name}: {error}") from None


def read_inputs(file: Path) -> dict[str, Array]:
    """Read what `numpy.savez` wrote: an array for each input, by its name. Strings become objects."""
    try:
        return {
            name: x.astype(object) if x.dtype.kind in "SU" else x for name, x in read_arrays(file).items()
        }
    except NotPlainArrays as error:
        raise GraphferryError(
            f"cannot read {file} as an .npz file of plain arrays: {error}. Write it with numpy.savez"
        ) from None


def storable(array: Array) -> Array:
    """Return the array in a type that NumPy stores without a pickle."""
    array = np.asarray(array)
    if array.dtype.name == "bfloat16":
        return array.astype(np.float32)
    if array.dtype.kind not in "OSTU":
        return array
    texts = (
        text.decode(errors="surrogateescape") if isinstance(text, bytes) else text for text in array.flat
    )
    return np.array([text.replace("\0", _NUL) for text in texts], str).reshape(array.shape)


def _as_bytes(key: str, array: Array) -> Array:
    items = (text.replace(_NUL, "\0").encode(errors="surrogateescape") for text in array.flat)
    try:
        return np.fromiter(items, object, array.size).reshape(array.shape)
    except (SystemError, ValueError):  # a surrogate, or a number beyond Unicode
        raise GraphferryError(f"{key!r:.200} holds a code point that is no character") from None


def _parse(arrays: dict[str, Array]) -> Samples:
    if (version := _number(arrays, "format")) != FORMAT:
        raise GraphferryError(f"it has format {version:g}, and this release reads only format {FORMAT}")
    if sum(array.size for array in arrays.values() if array.dtype.kind == "U") > MAX_STRINGS:
        raise GraphferryError(f"it holds more than {MAX_STRINGS} strings")
    runs: dict[int, dict[str, dict[str, Array]]] = {}
    for key, array in arrays.items():
        if match := _KEY.fullmatch(key):
            if array.dtype.kind not in "biufU":
                raise GraphferryError(
                    f"{key!r:.200} is {array.dtype!s:.200}; expected numbers or a unicode array"
                )
            run_number, side, name = match.groups()
            run = runs.setdefault(int(run_number), {"in": {}, "out": {}})
            run[side][name] = _as_bytes(key, array) if array.dtype.kind == "U" else array
        elif key not in _HEADER:
            raise GraphferryError(f"it has the key {key!r:.200}; expected RUN/in/NAME or RUN/out/NAME")
    for number in range(len(runs) or 1):
        if number not in runs or not runs[number]["out"]:
            raise GraphferryError(f"it has no output for run {number}")
    ordered = [Run(runs[number]["in"], runs[number]["out"]) for number in range(len(runs))]
    return Samples(ordered, _number(arrays, "rtol"), _number(arrays, "atol"))


def _number(arrays: dict[str, Array], key: str) -> float:
    array = arrays.get(key)
    if array is None or array.size != 1 or array.dtype.kind not in "iuf" or not 0 <= array.item() < np.inf:
        raise GraphferryError(f"{key!r} must be one finite number, and not negative")
    return float(array.item())
