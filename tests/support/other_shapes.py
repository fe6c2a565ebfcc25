"""The inputs with which TensorFlow's answers to undeclared shapes were recorded."""

import itertools
import math

import numpy as np

SHAPES = [
    *[(), (0,), (1,), (2,), (3,), (4,), (6,), (12,), (16,)],
    *[(0, 3), (1, 1), (1, 3), (2, 0), (2, 1), (2, 2), (2, 3), (2, 4), (2, 6), (3, 1), (3, 3), (4, 3)],
    *[(1, 2, 3), (2, 1, 3), (2, 2, 1), (2, 2, 3), (2, 3, 3), (2, 4, 3), (2, 4, 2), (4, 4, 1), (4, 4, 2)],
    *[(0, 4, 4, 2), (1, 0, 4, 2), (1, 1, 1, 2), (1, 2, 2, 2), (1, 3, 5, 2), (1, 4, 4, 1), (1, 4, 4, 2)],
    *[(2, 4, 4, 2), (1, 4, 4, 4), (1, 5, 5, 2), (1, 6, 6, 2), (1, 2, 2, 3), (1, 1, 4, 4, 2)],
]
PAIRED = [
    (),
    (0,),
    (1,),
    (3,),
    (0, 2),
    (0, 3),
    (1, 3),
    (2, 1),
    (2, 3),
    (3, 2),
    (1, 2, 3),
    (2, 2, 1),
    (2, 4, 3),
]


def feeds(dtypes):
    """Yield the inputs of each run, for a signature whose inputs have these dtypes, by name."""
    for shapes in itertools.product(SHAPES if len(dtypes) == 1 else PAIRED, repeat=len(dtypes)):
        yield {name: _filled(shape, dtypes[name]) for name, shape in zip(sorted(dtypes), shapes, strict=True)}


def _filled(shape, dtype):
    numbers = np.arange(math.prod(shape)) * 3 % 5
    if dtype == "example":  # without features, so each has its default
        return np.full(shape, "", object)
    if dtype == "string":
        return numbers.astype(str).astype(object).reshape(shape)
    return (numbers / 8 + 0.125 if dtype == "float32" else numbers).astype(dtype).reshape(shape)
