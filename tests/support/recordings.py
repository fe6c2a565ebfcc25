"""The programs and answers that tests/paddle/record.py took from Paddle."""

import functools
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

IN_REPOSITORY = Path(__file__).parents[1] / "paddle" / "recorded"
FOLDER = Path(os.environ.get("PADDLE_RECORDINGS", IN_REPOSITORY))


@functools.cache
def _archive(file):
    return np.load(file)


@dataclass(frozen=True)
class Recording:
    file: Path
    name: str

    def __str__(self):
        return f"{self.file.stem}-{self.name}"

    def entries(self, kind):
        archive, prefix = _archive(self.file), f"{self.name}/{kind}"
        return {key.removeprefix(prefix): archive[key] for key in archive.files if key.startswith(prefix)}

    @property
    def may_refuse(self):
        return str(self.entries("may_refuse")[""])

    def unpack(self, folder):
        """Write the model's files as Paddle saved them."""
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in self.entries("file:").items():
            data.tofile(folder / name)
        return folder

    def check(self, run_model):
        """`run_model` maps feeds to a list of outputs, which must be Paddle's."""
        tolerance = float(self.entries("tolerance")[""])
        assert self.entries("out0:")
        for run in (0, 1):
            if expected := list(self.entries(f"out{run}:").values()):
                for got, want in zip(run_model(self.entries(f"in{run}:")), expected, strict=True):
                    if want.dtype.kind == "f":
                        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance, strict=True)
                    else:
                        np.testing.assert_array_equal(got, want, strict=True)


def all_recordings(folder=FOLDER):
    files = sorted(folder.glob("*.npz"))
    return [
        Recording(f, name)
        for f in files
        for name in dict.fromkeys(k.split("/")[0] for k in _archive(f).files)
    ]


def recording(family, dialect, name):
    return Recording(IN_REPOSITORY / f"{family}-{dialect}.npz", name)
