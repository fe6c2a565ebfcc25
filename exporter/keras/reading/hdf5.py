"""An HDF5 file's attributes, and its datasets as weights that stay in the file."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.ir.types import as_dtype
from graphferry.ir.weights import StoredArray, TemporaryFolder, Weight, WeightFile

_SCRIPT = Path(__file__).with_name("hdf5_listing.py")


class Contents(NamedTuple):
    attributes: Mapping[str, Mapping[str, Any]]  # by the path of their group, which is "" for the root
    datasets: Mapping[str, Weight]


def read(path: Path) -> Contents:
    scratch = TemporaryFolder()
    file, spill = WeightFile(path), scratch.path / "spill"
    listing = list_in_a_child(path, spill)
    if "refusal" in listing:
        raise GraphferryError(f"{path} {listing['refusal']}")
    attributes, spilled = listing["attributes"], WeightFile(spill)
    datasets: dict[str, Weight] = {}
    for name, entry in listing["datasets"].items():
        shape = tuple(entry["shape"])
        if "strings" in entry:
            datasets[name] = np.array(entry["strings"], object).reshape(shape)
            continue
        is_bfloat16 = entry["dtype"] == "|V2" and attributes[name].get("dtype") == "bfloat16"
        dtype = as_dtype("bfloat16") if is_bfloat16 else np.dtype(entry["dtype"])
        if not is_bfloat16 and (dtype.kind == "V" or dtype.itemsize > 8):
            raise GraphferryError(f"{path} has {name!r:.80} in an unknown dtype of {dtype.itemsize} bytes")
        datasets[name] = StoredArray(spilled if entry["is_spilled"] else file, entry["offset"], dtype, shape)
    return Contents(attributes, datasets)


def list_in_a_child(path: Path, spill: Path) -> dict[str, Any]:
    done = subprocess.run(
        [sys.executable, "-P", _SCRIPT, path, spill],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
    )
    if done.returncode < 0:
        return {"refusal": "is damaged: the HDF5 library crashes or hangs on it. Copy or download it again"}
    if done.returncode:
        return {"refusal": f"cannot be read: {done.stderr.decode(errors='replace').strip()[-200:]}"}
    listing: dict[str, Any] = json.loads(done.stdout)
    return listing
