"""The programs and answers that the record.py scripts took from Paddle and TensorFlow."""

import functools
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from support import case_sources

IN_REPOSITORY = Path(__file__).parents[1] / "paddle" / "recorded"
FOLDER = Path(os.environ.get("PADDLE_RECORDINGS", IN_REPOSITORY))


def storable(value):
    """Strings go as hexadecimal text: NumPy's own would lose their final zeros, and objects need a pickle."""
    array = np.array(value, object if isinstance(value, bytes) else None)
    if array.dtype != object:
        return array
    return np.array([_as_bytes(item).hex() for item in array.flat], str).reshape(array.shape)


def _as_bytes(string):
    return string if isinstance(string, bytes) else string.encode()


def _text_if_valid(data):
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def _restored(array):
    if array.dtype.kind != "U":
        return array
    return np.array([_text_if_valid(bytes.fromhex(item)) for item in array.flat], object).reshape(array.shape)


@functools.cache
def _archive(file):
    return np.load(file)


@functools.cache
def _keys_by_draw(file):
    keys = {}
    for key in _archive(file).files:
        if key != case_sources.KEY:
            keys.setdefault(key.partition("/")[0], []).append(key)
    return keys


@dataclass(frozen=True)
class Recording:
    file: Path
    name: str

    def __str__(self):
        return f"{self.file.stem}-{self.name}"

    def entries(self, kind):
        archive, prefix = _archive(self.file), f"{self.name}/{kind}"
        keys = _keys_by_draw(self.file).get(self.name, [])
        return {key.removeprefix(prefix): archive[key] for key in keys if key.startswith(prefix)}

    @property
    def may_refuse(self):
        return str(self.entries("may_refuse")[""])

    def unpack(self, folder):
        """Write the model's files as the framework saved them."""
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in self.entries("file:").items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            data.tofile(folder / name)
        return folder

    def arguments(self, folder):
        """Unpack the model, and return the arguments that export it."""
        options = json.loads(str(self.entries("options").get("", "{}")))
        return options | {"source": self.unpack(folder) / options.get("source", "")}

    def runs(self, answers="out"):
        """Yield the feeds of each run, and its outputs as they are stored."""
        for run in (0, 1):
            if expected := list(self.entries(f"{answers}{run}:").values()):
                yield {name: _restored(array) for name, array in self.entries(f"in{run}:").items()}, expected

    def check(self, run_model, answers="out"):
        """`run_model` maps feeds to a list of outputs, which must be the framework's, or "numpy"'s."""
        tolerance = float(self.entries("tolerance")[""])
        assert self.entries(f"{answers}0:")
        for feeds, expected in self.runs(answers):
            for got, want in zip(run_model(feeds), expected, strict=True):
                if want.dtype.kind == "U":
                    assert got.dtype == object
                    assert _restored(storable(got)).tolist() == _restored(want).tolist()
                    assert got.shape == want.shape
                elif want.dtype.kind == "f":
                    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance, strict=True)
                else:
                    np.testing.assert_array_equal(got, want, strict=True)


def all_recordings(folder=FOLDER):
    return [Recording(file, name) for file in sorted(folder.glob("*.npz")) for name in _keys_by_draw(file)]


def main_draws(recordings):
    """Leave out a case's other draws if it has a second, which is the one with unknown sizes."""
    known = set(recordings)
    seconds = {each: Recording(each.file, re.sub(r"-\d+$", "-1", each.name)) for each in recordings}
    return [each for each, second in seconds.items() if second == each or second not in known]


def as_parameters(recordings):
    """`make test` replays each case's main draw. Its others are marked slow."""
    import pytest  # The recorders import this module too, in the frameworks' environments.

    main = set(main_draws(recordings))
    return [
        pytest.param(each, id=str(each), marks=[] if each in main else [pytest.mark.slow])
        for each in recordings
    ]


def recording(family, dialect, name):
    return Recording(IN_REPOSITORY / f"{family}-{dialect}.npz", name)
