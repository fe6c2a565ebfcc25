"""The files through which graphferry gives a runner its job, and takes the answers."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np


def write(file: Path, arrays: Mapping[str, Any]) -> None:
    """Strings go as hexadecimal, since NumPy stores arbitrary bytes only as a pickle."""

    def plain(value: Any) -> Any:
        array = np.array(value, object) if isinstance(value, (bytes, str)) else np.asarray(value)
        if array.dtype != object:
            return array.astype("float32") if array.dtype.name == "bfloat16" else array
        texts = [(item if isinstance(item, bytes) else item.encode()).hex() for item in array.flat]
        return np.array(texts, str).reshape(array.shape)

    np.savez(file, np.array(list(arrays), str), *map(plain, arrays.values()))


def read(file: Path) -> dict[str, Any]:
    def restored(array: Any) -> Any:
        if array.dtype.kind != "U":
            return array
        return np.array([bytes.fromhex(text) for text in array.flat], object).reshape(array.shape)

    with np.load(file) as archive:
        names, *arrays = archive.values()
    return {str(name): restored(arrays[i]) for i, name in enumerate(names)}


def job() -> dict[str, Any]:
    return {"folder": Path(sys.argv[1]), **json.loads(Path(sys.argv[1], "job.json").read_text())}


def work(task: Mapping[str, Any], framework: str, run: Callable[[dict[str, Any]], Mapping[str, Any]]) -> None:
    """Run the job's inputs in turn, until enough of them have been answered."""
    folder, done, errors = task["folder"], [], []
    for number in range(task["runs"]):
        try:
            write(folder / f"out{number}.npz", run(read(folder / f"in{number}.npz")))
            done.append(number)
        except Exception as error:  # Each framework has its own, and all mean that it refuses these inputs.
            errors.append(" ".join(str(error.__context__ or error).split())[-500:])
        if len(done) == task["enough"]:
            break
    (folder / "report.json").write_text(json.dumps({"framework": framework, "done": done, "errors": errors}))
