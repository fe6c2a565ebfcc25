"""What the differential testers of Paddle and TensorFlow share: random choices, and the command.

A case is a public function that takes a `Draw`, builds operators on its inputs, and returns their results.
"""

import argparse
import runpy
import sys
import zlib
from pathlib import Path

import numpy as np

from support import case_sources
from support.isolation import isolated


def legacy_only(case):
    """Mark a Paddle case that only Paddle 2 can record."""
    case.left_out_of = "-pir"
    return case


def pir_only(case):
    """Mark a Paddle case that only Paddle 3 can record."""
    case.left_out_of = "-legacy"
    return case


def keras_2_only(case):
    case.left_out_of = "-3"
    return case


def keras_3_only(case):
    case.left_out_of = "-2"
    return case


class Skip(Exception):
    """This draw is not one that the case wants."""


class Size(tuple):
    """A size that the program does not know: its value in each run."""


class Draw:
    """The random choices of one program. Every second draw has unknown sizes, and runs twice."""

    def __init__(self, seed, number):
        self.random, self.number = np.random.default_rng([seed, number]), number
        self.inputs, self.runs = [], [[] for _ in range(1 + number % 2)]
        self.tolerance = 1e-4
        self.may_refuse = ""  # a phrase of the refusal that would be a right answer too
        self.listing = ""  # a random program, as text
        self.expected = []  # NumPy's answers to it in each run, kept where the framework's differ
        self._turns = 0

    def skip_if(self, condition):
        if condition:
            raise Skip

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def each(self, *choices):
        """Like `pick`, but successive draws go through all the choices."""
        self._turns += 1
        return choices[(self.number + (self._turns - 1) * (self.number // len(choices) + 1)) % len(choices)]

    def flag(self):
        return self.pick(False, True)

    def int(self, low, high):
        return int(self.random.integers(low, high + 1))

    def float(self, low, high):
        return round(float(self.random.uniform(low, high)), 2)

    def size(self, low=1, high=4):
        """A size for `tensor` and its like, which may be unknown to the program and differ between runs."""
        return Size([self.int(low, high), self.int(low, high)]) if len(self.runs) > 1 else self.int(low, high)

    def tensor(self, make, *shape, dtype):
        """Declare an input, whose value `make(shape)` gives."""
        for run, feeds in enumerate(self.runs):
            sizes = tuple(size[run] if isinstance(size, Size) else size for size in shape)
            feeds.append(np.asarray(make(sizes)).astype(dtype).reshape(sizes))
        declared = [None if isinstance(size, Size) else size for size in shape]
        self.inputs.append(self.declare(f"x{len(self.inputs)}", declared, dtype))
        return self.inputs[-1]

    def declare(self, name, shape, dtype):
        """Return the framework's placeholder."""
        raise NotImplementedError

    def floats(self, *shape, low=-4, high=4, dtype="float32"):
        """Multiples of 1/64, which compress well."""
        return self.tensor(
            lambda s: np.round(self.random.uniform(low, high, s) * 64) / 64, *shape, dtype=dtype
        )

    def ints(self, *shape, low=-9, high=9, dtype="int64"):
        return self.tensor(lambda s: self.random.integers(low, high + 1, s), *shape, dtype=dtype)

    def bools(self, *shape):
        return self.ints(*shape, low=0, high=1, dtype="bool")

    def fed(self, value, dtype="int64"):
        """An input that always has this value, which the exporter does not know."""
        return self.tensor(lambda _: value, *np.shape(value), dtype=dtype)


def _is_as_expected(draw, recorded):
    for run, arrays in enumerate(draw.expected):
        for i, want in enumerate(arrays):
            got = recorded[f"out{run}:{i}"]
            if got.shape != want.shape or not np.allclose(got, want, draw.tolerance, draw.tolerance):
                return False
    return True


def _record_draw(record, case, seed, number):
    """Return a draw's entries, or why it has none."""
    try:
        draw, recorded = record(case, seed, number)
    except Skip:
        return {}
    except Exception as error:  # Random attributes need not make sense together.
        words = " ".join(str(error).split())
        return f"The framework refuses it: {words[:150]} ... {words[150:][-200:]}"
    if not _is_as_expected(draw, recorded):
        for run, arrays in enumerate(draw.expected):
            recorded |= {f"numpy{run}:{i}": array for i, array in enumerate(arrays)}
    if draw.listing:
        recorded["listing"] = np.array(draw.listing.encode())
    return recorded | {"tolerance": np.array(draw.tolerance), "may_refuse": np.array(draw.may_refuse)}


def record_family(file, folder, arguments, record, suffix):
    """Return the entries of a family's archive, or none if no case was recorded."""
    source = case_sources.Source(file, folder)
    module = runpy.run_path(str(file))
    wanted = [
        (name, number)
        for name in source.functions()
        if getattr(module[name], "left_out_of", None) != suffix.partition(".")[0]
        and name in (arguments.only or [name])
        for number in range(arguments.draws or getattr(module[name], "draws", 2))
    ]

    def record_one(draw):
        name, number = draw
        return _record_draw(record, module[name], arguments.seed + zlib.crc32(name.encode()), number)

    entries, names = {}, {}
    for (name, number), recorded in zip(wanted, isolated(record_one, wanted), strict=True):
        if not isinstance(recorded, dict):
            print(f"{name}-{number} is left out. {recorded}", file=sys.stderr)
        elif recorded:
            entries |= {f"{name}-{number}/{key}": value for key, value in recorded.items()}
            names[name] = None
    return entries | case_sources.entry({name: source.hash(name) for name in names}) if entries else {}


def main(folder, description, record, suffix=""):
    """`record(case, seed, number)` returns the draw, and the arrays to keep of it."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("families", nargs="*", help="modules in cases/, such as activation; by default all")
    parser.add_argument("--only", nargs="+", help="these cases only; needs --out")
    parser.add_argument("--draws", type=int, help="for each case; by default its `draws` attribute, or 2")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=folder / "recorded")
    arguments = parser.parse_args()
    if arguments.only and arguments.out == folder / "recorded":
        parser.error("--only would drop the family's other cases from the repository: give --out")
    for file in sorted((folder / "cases").rglob("*.py")):
        is_wanted = file.stem in arguments.families or not arguments.families
        if is_wanted and (entries := record_family(file, folder, arguments, record, suffix)):
            arguments.out.mkdir(parents=True, exist_ok=True)
            np.savez_compressed(arguments.out / f"{file.stem}{suffix}.npz", **entries)
