"""List an HDF5 file as JSON. It is a script, since a damaged file can crash the HDF5 library, or hang it.

    python hdf5_listing.py FILE SPILL

Each dataset is given as an offset into FILE, or into SPILL if it is not stored in one plain piece.
"""

from __future__ import annotations

import json
import math
import resource
import sys
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np

MAX_OBJECTS = 1_000_000
MAX_GROWTH = 100  # times the file's own size, that its compressed datasets may unpack to,
SMALLEST_LIMIT = 1 << 28  # or this many bytes, if that is more
_NOT_READ = ("optimizer", "optimizer_weights", "metrics")
_FILTERS = (h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_FLETCHER32, h5py.h5z.FILTER_LZF)
_ATTRIBUTES = ("model_config", "keras_version", "backend", "dtype", "weight_names")


class Refusal(Exception):
    pass


def limit_for(size: int) -> int:
    return max(size * MAX_GROWTH, SMALLEST_LIMIT)


def listing(path: Path, spill: IO[bytes]) -> dict[str, Any]:
    """Return the `attributes` of each group and dataset, and the `datasets`, by their paths."""
    attributes, datasets = {}, {}
    size = path.stat().st_size
    # Given a name, the library would open the other files that this one names.
    with path.open("rb") as stream, h5py.File(stream, "r") as file:
        pending, seen = [("", file["/"])], set()
        while pending:
            name, item = pending.pop()
            attributes[name] = {
                key: _text(item.attrs[key]) for key in item.attrs if key.startswith(_ATTRIBUTES)
            }
            if len(attributes) > MAX_OBJECTS:
                raise Refusal(f"it has more than {MAX_OBJECTS:,} groups and datasets, the limit")
            if isinstance(item, h5py.Dataset):
                datasets[name] = _dataset(name, item, size, spill)
            elif isinstance(item, h5py.Group) and item.id not in seen:
                seen.add(item.id)
                for key in (key for key in item if name or key not in _NOT_READ):
                    inner = f"{name}/{key}".lstrip("/")
                    if not isinstance(item.get(key, getlink=True), h5py.HardLink):
                        raise Refusal(f"{inner!r:.80} is a link, which could lead to another file")
                    pending.append((inner, item[key]))
    return {"attributes": attributes, "datasets": datasets}


def _dataset(name: str, dataset: h5py.Dataset, file_size: int, spill: IO[bytes]) -> dict[str, Any]:
    if dataset.external or dataset.is_virtual:
        raise Refusal(f"{name!r:.80} takes its values from other files")
    creation = dataset.id.get_create_plist()
    if any(creation.get_filter(i)[0] not in _FILTERS for i in range(creation.get_nfilters())):
        raise Refusal(f"{name!r:.80} is compressed by a plugin of HDF5's")
    dtype, shape, offset = dataset.dtype, dataset.shape or (), dataset.id.get_offset()
    size = math.prod(shape) * dtype.itemsize
    is_plain = dtype.kind in "biufV" and dtype.isnative and dataset.id.get_type() == h5py.h5t.py_create(dtype)
    if is_plain and offset is not None and offset + size <= file_size:
        return {"dtype": dtype.str, "shape": shape, "offset": offset, "is_spilled": False}
    if spill.tell() + size > limit_for(file_size):
        raise Refusal(f"{name!r:.80} declares {size:,} bytes; the limit is {limit_for(file_size):,} in all")
    if size and not dataset.id.get_storage_size():
        raise Refusal(f"{name!r:.80} was never written")
    if h5py.check_string_dtype(dtype):
        return {"strings": _text(np.asarray(dataset[()]).ravel()), "shape": shape}
    if dtype.kind not in "biufV" or dtype.hasobject:
        raise Refusal(f"{name!r:.80} holds {dtype}, which is no weight")
    array, offset = np.asarray(dataset[()], dtype.newbyteorder("=")), spill.tell()
    spill.write(array.tobytes())
    return {"dtype": array.dtype.str, "shape": shape, "offset": offset, "is_spilled": True}


def _text(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [_text(item) for item in value.ravel()]
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else str(value)


def answer(path: Path, spill: Path) -> dict[str, Any]:
    """Return the listing, or a `refusal`."""
    try:
        with spill.open("wb") as stream:
            return listing(path, stream)
    except Refusal as refusal:
        return {"refusal": f"is refused: {refusal}"}
    except Exception as error:  # h5py raises every kind.
        return {"refusal": f"is cut off or damaged ({error!s:.120}). Copy or download it again"}


def _limit(kind: int, most: int) -> None:
    _, allowed = resource.getrlimit(kind)
    most = most if allowed == resource.RLIM_INFINITY else min(most, allowed)
    resource.setrlimit(kind, (most, most))


if __name__ == "__main__":
    _file, _spill = map(Path, sys.argv[1:])
    _size = _file.stat().st_size
    _limit(resource.RLIMIT_CPU, 10 + _size // 5_000_000)
    _limit(resource.RLIMIT_DATA, (1 << 30) + 3 * limit_for(_size))
    json.dump(answer(_file, _spill), sys.stdout)
