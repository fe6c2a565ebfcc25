"""Add steps to a random program, and work out each one's values as it is added.

A program runs twice, on other inputs and sizes. Each run is followed three times: plainly, and with every
rounded result nudged one way and then the other. A value that the nudges move far has no single right answer,
as after a comparison of two numbers that are nearly equal, so nothing more is built on it.
"""

import contextlib
import itertools

import numpy as np

from support.random_programs import reference
from support.random_programs.program import Block, Step, Variable, live, reads, run_step

_APPLIERS = [reference.applier(nudge) for nudge in (0, reference.NUDGE, -reference.NUDGE)]
# A nudge is over ten times what rounding does, so rounding stays under half of the testers' 1e-4.
_STABLE = 5e-4
_LARGEST_NUMBER = 1e4
_MOST_ELEMENTS = 20_000
_RESULT_COUNTS = {
    "split": lambda x, count, axis: count,
    "unstack": lambda x, count, axis: count,
    "cond": lambda flag, then, otherwise: len(then.results),
    "switch": lambda *_: 1,
    "call": lambda *_: 1,
    "loop": lambda count, states, *_: len(states),
    "scan": lambda *_: 2,
}


class Unfit(Exception):
    """The random choices do not fit together."""


def require(condition):
    if not condition:
        raise Unfit


def _forward(operator):
    return lambda x, *others: x.builder.apply(operator, x, *others)


def _reflected(operator):
    return lambda x, other: x.builder.apply(operator, other, x)


class Value(Variable):
    """A variable with its six arrays: both runs plainly, then both with each nudge."""

    def __init__(self, builder, arrays=()):
        super().__init__(f"v{next(builder.numbers)}")
        self.builder, self.arrays = builder, list(arrays)

    def __str__(self):
        sizes = (str(a) if a == b else f"{a}|{b}" for a, b in self.sizes)
        return f"{self.dtype}[{', '.join(sizes)}]"

    @property
    def dtype(self):
        return self.arrays[0].dtype.name

    @property
    def kind(self):
        return self.arrays[0].dtype.kind

    @property
    def rank(self):
        return self.arrays[0].ndim

    @property
    def sizes(self):
        """For each axis, its size in both runs."""
        return list(zip(self.arrays[0].shape, self.arrays[1].shape, strict=True))

    @property
    def shape(self):
        return [a if a == b else None for a, b in self.sizes]

    def is_stable(self):
        for plain, nudged in zip(self.arrays[:2] * 2, self.arrays[2:], strict=True):
            if plain.shape != nudged.shape or not (abs(plain) <= _LARGEST_NUMBER).all():
                return False
            if self.kind == "f" and not (abs(nudged - plain) <= _STABLE * (1 + abs(plain))).all():
                return False
            if self.kind != "f" and (nudged != plain).any():
                return False
        return True

    __add__, __sub__, __mul__, __truediv__ = map(_forward, ["add", "sub", "mul", "truediv"])
    __radd__, __rsub__, __rmul__, __rtruediv__ = map(_reflected, ["add", "sub", "mul", "truediv"])
    __floordiv__, __mod__, __pow__, __neg__ = map(_forward, ["floordiv", "mod", "pow", "neg"])
    __lt__, __le__, __gt__, __ge__, __getitem__ = map(_forward, ["lt", "le", "gt", "ge", "getitem"])
    __iter__ = None


class Builder:
    """`g.relu(x)` adds an operator of reference.py. `d` makes the random choices."""

    def __init__(self, d, channels_first):
        self.d, self.channels_first = d, channels_first
        self.has_unknown_sizes = d.number % 4 != 0
        self.allows_empty = self.chance(0.2)
        self.index_dtype = d.pick("int32", "int32", "int64")
        self.numbers = itertools.count()
        self.inputs, self.weights = [], []
        self.steps = []  # of the block that is being built
        self.pool = []  # the values that later steps may read, oldest first
        self.depth = 0

    def __getattr__(self, operator):
        if operator not in reference.OPERATORS:
            raise AttributeError(operator)
        return lambda *arguments: self.apply(operator, *arguments)

    def apply(self, operator, *arguments):
        count = _RESULT_COUNTS[operator](*arguments) if operator in _RESULT_COUNTS else 1
        step = Step(operator, arguments, [Value(self) for _ in range(count)])
        operands = reads(arguments)
        for world in range(6):
            values = {x: x.arrays[world] for x in operands}
            try:
                results = run_step(step, _APPLIERS[world // 2], values)
            except (ValueError, IndexError, FloatingPointError):
                raise Unfit from None
            for y, array in zip(step.results, results, strict=True):
                require(
                    array.size <= _MOST_ELEMENTS and array.ndim <= 6 and (array.size or self.allows_empty)
                )
                y.arrays.append(array)
        self.steps.append(step)
        if operator != "constant":
            self.pool += [y for y in step.results if y.is_stable()]
        return step.results if operator in _RESULT_COUNTS else step.results[0]

    def attempt(self, build, fits=lambda: True):
        """Return the value that `build` adds, or undo its steps and return None."""
        steps, pool = len(self.steps), len(self.pool)
        with contextlib.suppress(Unfit), np.errstate(all="ignore", divide="raise", invalid="raise"):
            y = build(self)
            if y in self.pool[pool:] and fits():
                return y
        del self.steps[steps:], self.pool[pool:]
        return None

    def block(self, build, *starts):
        """Return the block that `build(*parameters)` makes, given the parameters' first values."""
        parameters = [Value(self, x.arrays) for x in starts]
        outer = self.steps, self.pool, self.depth
        self.steps, self.pool, self.depth = [], self.pool + parameters, self.depth + 1
        try:
            results = build(*parameters)
            return Block(parameters, live(self.steps, results), results)
        finally:
            self.steps, self.pool, self.depth = outer

    def chance(self, probability):
        return self.d.random.random() < probability

    def choose(self, kinds="f", ranks=range(7), where=lambda x: True):
        """Return a value of the pool, most often the newest that fits."""
        fitting = [x for x in self.pool if x.kind in kinds and x.rank in ranks and where(x)]
        require(fitting)
        return fitting[-1] if self.chance(0.7) else self.d.pick(*fitting)

    def axis(self, x):
        require(x.rank)
        return self.d.int(-x.rank, x.rank - 1)

    def axes(self, x):
        require(x.rank)
        chosen = sorted(self.d.random.permutation(x.rank)[: self.d.pick(1, 1, 2, x.rank)].tolist())
        return [axis - x.rank for axis in chosen] if self.d.flag() else chosen

    def size_of(self, x, axis):
        """A number if it is the same in both runs, and otherwise, or now and then, a computed one."""
        if x.shape[axis] is None or self.chance(0.1):
            return self.size(x, axis, self.index_dtype)
        return x.shape[axis]

    def numbers_of(self, shape, dtype, low=-2, high=2):
        if dtype == "bool":
            return np.asarray(self.d.random.integers(0, 2, shape), dtype)
        if dtype.startswith("int"):
            return np.asarray(self.d.random.integers(np.ceil(low * 3), high * 3 + 1, shape), dtype)
        return np.asarray(np.round(self.d.random.uniform(low, high, shape) * 64) / 64, dtype)

    def fed(self, arrays):
        self.inputs.append(Value(self, list(arrays) * 3))
        return self.inputs[-1]

    def input(self, sizes, dtype):
        return self.fed([self.numbers_of([pair[run] for pair in sizes], dtype) for run in (0, 1)])

    def weight(self, shape, dtype, low=-1, high=1, fan_in=1):
        """Weights shrink with their fan-in, by a power of two, so that results stay near 1."""
        require(None not in shape and 0 < np.prod(shape) <= _MOST_ELEMENTS)
        array = self.numbers_of(shape, dtype, low, high)
        if fan_in > 1:
            array = array / 2 ** int(np.log2(fan_in) / 2)
        if not dtype.startswith("float") or not shape:
            return self.constant(array)
        self.weights.append(Value(self, [array] * 6))
        return self.weights[-1]

    def scalar(self, number, like):
        """A Python number, or a constant of one element, which may have more axes than `like`."""
        number = float(number) if like.kind == "f" else int(number)
        if self.chance(0.65):
            return number
        return self.constant(
            np.full([1] * self.d.pick(0, 0, 1, 1, like.rank, like.rank + 1), number, like.dtype)
        )
