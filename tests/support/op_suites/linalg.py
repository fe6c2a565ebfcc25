"""Linear algebra, against LAPACK in double precision."""

import contextlib

import numpy as np

from support.op_suites.suite import Case, Suite, choose


def each_or_nan(function, matrices):
    results = np.full_like(matrices, np.nan)
    for result, matrix in zip(results, matrices.astype(float), strict=True):
        with contextlib.suppress(np.linalg.LinAlgError):
            result[:] = function(matrix)
    return [results]


def inverse(x):
    return each_or_nan(np.linalg.inv, x)


def cholesky(x, *, upper):
    return each_or_nan(lambda m: np.linalg.cholesky(m.T).T if upper else np.linalg.cholesky(m), x)


def triangular_solve(a, b, *, upper, unitriangular):
    triangle = (np.triu if upper else np.tril)(a.astype(float))
    if unitriangular:
        triangle = np.where(np.eye(a.shape[1]), 1, triangle)
    return [np.linalg.solve(triangle, b).astype(b.dtype)]


def well_conditioned(rng, matrices, order, dtype):
    noise = rng.uniform(-1, 1, (matrices, order, order)) / np.sqrt(max(order, 1))
    return (noise + 3 * np.eye(order)).astype(dtype)


def with_unused_triangle_spoilt(x, upper):
    used = np.tri(x.shape[1], dtype=bool)
    return np.where(used.T if upper else used, x, np.nan)


def invertible(matrices, order, dtype="float32", rng=None):
    """Shuffled rows, some negated, and many zeros, leave no way round pivoting."""
    rng = rng or np.random.default_rng(0)
    x = well_conditioned(rng, matrices, order, dtype)
    x[abs(x) < 0.1] = 0
    x[:, ::2] *= -1
    for matrix in x:
        rng.shuffle(matrix)
    return Case([x], {})


def positive(matrices, order, dtype="float32", rng=None, upper=0):
    x = well_conditioned(rng or np.random.default_rng(0), matrices, order, dtype)
    return Case([with_unused_triangle_spoilt(x, upper)], {"upper": upper})


def system(matrices, order, dtype="float32", rng=None, columns=3, upper=0, unitriangular=0):
    rng = rng or np.random.default_rng(0)
    (a,), _ = positive(matrices, order, dtype, rng, upper)
    b = rng.standard_normal((matrices, order, columns)).astype(dtype)
    return Case([a, b], {"upper": upper, "unitriangular": unitriangular})


def drawing(make, *, spoil, **choices):
    def draw(rng):
        sizes = rng.integers(1, [4, 12])
        drawn = make(*sizes, rng.choice(["float32", "float64"]), rng, **choose(rng, **choices))
        if spoil and rng.random() < 0.3:
            row = rng.integers(sizes[1])
            drawn.inputs[0][0, row] *= 0
        return drawn

    return draw


EMPTY = [(0, 3), (2, 0)]
SUITES = [
    Suite(
        "Inverse",
        inverse,
        drawing(invertible, spoil=True),
        large=[invertible(2, 19), invertible(1, 40, "float64")],
        empty=[invertible(*sizes) for sizes in EMPTY],
        tolerance=1e-5,
    ),
    Suite(
        "Cholesky",
        cholesky,
        drawing(positive, spoil=True, upper=[0, 1]),
        large=[positive(2, 19), positive(1, 40, "float64", upper=1)],
        empty=[positive(*sizes) for sizes in EMPTY],
        tolerance=1e-5,
    ),
    Suite(
        "TriangularSolve",
        triangular_solve,
        drawing(system, spoil=False, columns=[1, 2, 9], upper=[0, 1], unitriangular=[0, 1]),
        large=[system(2, 19, columns=40), system(1, 40, "float64", upper=1, unitriangular=1)],
        empty=[*(system(*sizes) for sizes in EMPTY), system(2, 3, columns=0)],
        tolerance=1e-5,
    ),
]
