"""Decompositions: QR and SVD against LAPACK, and LU against the textbook."""

import numpy as np

from support.op_suites.suite import Case, Suite, choose


def lu(x):
    factors, (count, rows, columns) = x.copy(), x.shape
    swaps, orders = np.tile(np.arange(rows, dtype=np.int32), (2, count, 1))
    for m, swap, order in zip(factors, swaps, orders, strict=True):
        for k in range(min(rows, columns)):
            swap[k] = best = k + abs(m[k:, k]).argmax()
            m[[k, best]], order[[k, best]] = m[[best, k]], order[[best, k]]
            if m[k, k] != 0:
                m[k + 1 :, k] /= m[k, k]
                m[k + 1 :, k + 1 :] -= np.outer(m[k + 1 :, k], m[k, k + 1 :])
    return [factors, swaps, orders]


def qr(x, *, full):
    return list(np.linalg.qr(x, "complete" if full else "reduced"))


def svd(x):
    vectors, values, _ = np.linalg.svd(x)
    if vectors.size:
        vectors *= np.sign(np.take_along_axis(vectors, abs(vectors).argmax(1, keepdims=True), 1))
    return [np.pad(values, [(0, 0), (0, x.shape[1] - values.shape[1])]), vectors]


def matrices(*shape, rng=None, **attributes):
    return Case([(rng or np.random.default_rng(0)).standard_normal(shape)], attributes)


def draw_with_zeros(rng, **choices):
    """A column of zeros has no pivot and needs no reflection, nor does any column of a triangle."""
    (x,), attributes = matrices(*rng.integers(1, [4, 9, 9]), rng=rng, **choose(rng, **choices))
    x[0, :, rng.integers(x.shape[2])] *= rng.random() < 0.7
    return Case([np.triu(x) + 0.0 if rng.random() < 0.2 else x + 0.0], attributes)


def draw_svd(rng):
    """One row too many leaves one value at zero, whose vector is still unique."""
    count, rows = rng.integers(1, [4, 9])
    (x,), _ = matrices(count, rows, max(rows + rng.integers(-1, 5), 1), rng=rng)
    return Case([x * rng.choice([1, 1e-200])], {})


LARGE, EMPTY = [(2, 19, 23), (1, 31, 30)], [(0, 3, 2), (2, 0, 3), (2, 3, 0)]


def suite(op, reference, draw, **attributes):
    large, empty = ([matrices(*shape, **attributes) for shape in shapes] for shapes in (LARGE, EMPTY))
    return Suite(op, reference, draw, large, empty, tolerance=1e-3, cuda=False)


SUITES = [
    suite("Lu", lu, draw_with_zeros),
    suite("Qr", qr, lambda rng: draw_with_zeros(rng, full=[0, 1]), full=1),
    suite("Svd", svd, draw_svd),
]
