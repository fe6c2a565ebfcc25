import numpy as np
import paddle


def _regular(d, *batch, order=3, dtype="float32", symmetric=False):
    def make(shape):
        noise = np.round(d.random.uniform(-1, 1, shape) * 64) / 64
        return (noise + noise.swapaxes(-1, -2) if symmetric else noise) + 8 * np.eye(shape[-1])

    return d.tensor(make, *batch, order, order, dtype=dtype)


def inverse(d):
    d.tolerance = 1e-11
    return paddle.linalg.inv(_regular(d, *d.each((), (d.size(), 2)), order=d.size(), dtype="float64"))


def cholesky(d):
    x = _regular(d, *d.each((2, 1), (d.size(),)), order=d.size(2, 4), symmetric=True)
    return paddle.linalg.cholesky(x), paddle.linalg.cholesky(x, upper=True)


def triangular_solve(d):
    a, b = _regular(d, d.size(), 1), d.floats(2, 3, d.size())
    flags = [(upper, transpose, d.flag()) for upper in (False, True) for transpose in (False, True)]
    return [paddle.linalg.triangular_solve(a, b, *own) for own in flags]


def cholesky_solve(d):
    factor, b = _regular(d), d.floats(d.size(), 3, 2)
    return [paddle.linalg.cholesky_solve(b, factor, upper) for upper in (False, True)]


def solve(d):
    count = d.size()
    a = _regular(d, count)
    return [paddle.linalg.solve(a, d.floats(*shape)) for shape in [(3,), (count, 3), (count, 3, 2), (3, 2)]]
