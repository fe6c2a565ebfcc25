"""What the tests and the GPU check know about an op. This package needs nothing but NumPy."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

ODD_NUMBERS = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-30, 3e38]
ODD_INTEGERS = [0, -1, 1000, -(2**31), 2**31 - 1]


class Case(NamedTuple):
    inputs: list[np.ndarray]
    attributes: dict[str, int | float | str]


class Suite(NamedTuple):
    op: str
    reference: Callable[..., list[np.ndarray]]  # written the slow and obvious way
    draw: Callable[[np.random.Generator], Case]  # small, and crowding the corners of the definition
    large: list[Case]  # enough for several tiles, blocks and tasks
    empty: list[Case]
    tolerance: float = 0  # relative, and absolute for numbers below 1
    waits: int = 0  # how often the CUDA kernel may wait for its stream
    fixed_sizes: tuple[str, ...] = ()  # which the standard body must know
    cuda: bool = True  # whether it has a CUDA kernel

    def drawn(self, seed):
        return self.draw(np.random.default_rng(seed))

    def hostile(self, seed):
        """A draw in which some numbers of one input, or one attribute, are as odd as their type allows."""
        rng = np.random.default_rng(seed)
        inputs, attributes = self.draw(rng)
        numbers = [name for name, value in attributes.items() if not isinstance(value, str)]
        if numbers and rng.random() < 0.3:
            name = rng.choice(numbers).item()
            odd = ODD_NUMBERS[1:] if isinstance(attributes[name], float) else ODD_INTEGERS
            is_flag = attributes[name] in (0, 1) and odd is ODD_INTEGERS
            return Case(inputs, attributes if is_flag else attributes | choose(rng, **{name: odd}))
        x = inputs[rng.integers(len(inputs))]
        spoilt = rng.random(x.shape) < rng.choice([0.3, 1])
        x[spoilt] = rng.choice(ODD_NUMBERS if x.dtype.kind == "f" else ODD_INTEGERS, spoilt.sum())
        return Case(inputs, attributes)

    def expected(self, case):
        with np.errstate(all="ignore"):
            return self.reference(*case.inputs, **case.attributes)

    def assert_equal(self, outputs, expected, note=""):
        for output, wanted in zip(outputs, expected, strict=True):
            tolerance = self.tolerance * (1e-8 if wanted.dtype == np.float64 else wanted.dtype.kind == "f")
            assert (output.dtype, output.shape) == (wanted.dtype, wanted.shape), note
            np.testing.assert_allclose(output, wanted, tolerance, tolerance, err_msg=str(note))


def choose(rng, **choices):
    return {name: values[rng.integers(len(values))] for name, values in choices.items()}


def sometimes_spoil(rng, array, numbers=ODD_NUMBERS):
    if rng.random() < 0.2:
        spoilt = rng.random(array.shape) < 0.1
        array[spoilt] = rng.choice(numbers, spoilt.sum())
    return array.astype(np.float32)
