import numpy as np
import paddle

from support.draws import pir_only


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


@pir_only
def complex_inverse(d):
    order = d.size()
    z = paddle.linalg.inv(paddle.complex(_regular(d, 2, order=order), d.floats(2, order, order)))
    return paddle.real(z), paddle.imag(z)


def _matrices(d, rows=None, columns=None):
    """Numbers without ties, since a tie between pivots could go either way."""
    shape = *d.each((), (d.size(1, 2),), (2, 1)), rows or d.size(1, 5), columns or d.size(1, 5)
    return d.tensor(d.random.standard_normal, *shape, dtype=d.pick("float32", "float64"))


def _squares(d):
    order = d.size(1, 5)
    return _matrices(d, order, order)


def matrix_power(d):
    x = _regular(d, *d.each((), (2,))) / 8
    return [paddle.linalg.matrix_power(x, n) for n in (0, 1, d.int(2, 13), d.int(-6, -1))]


def determinants(d):
    singular = d.fed([[[1, 2], [2, 4]], [[0, 0], [0, 1]]], "float32")
    functions = [paddle.linalg.det, paddle.linalg.slogdet]
    x = _squares(d)
    return [f(m) for f in functions for m in (x, singular)] + list(
        paddle._C_ops.slogdet_v2(x) if d.pir else []
    )


def lu(d):
    factors, pivots, infos = paddle.linalg.lu(_matrices(d), get_infos=True)
    singular = paddle.linalg.lu(d.fed([[[1, 2, 3], [2, 4, 6], [1, 2, 5]]], "float32"), get_infos=True)
    return factors, pivots, infos, *paddle.linalg.lu_unpack(factors, pivots), *singular


@pir_only
def lu_solve(d):
    factors, pivots = _regular(d, 2), d.ints(2, 3, low=1, high=3, dtype="int32")
    b = d.floats(*d.pick((), (2,)), 3, 2)
    return [paddle.linalg.lu_solve(b, factors, pivots, trans) for trans in "NTC"]


def qr(d):
    x = _matrices(d)
    return *paddle.linalg.qr(x), *paddle.linalg.qr(x, "complete"), paddle.linalg.qr(x, "r")


def svd(d):
    """The signs of vectors are free, and so are the vectors that complete a basis."""
    x = _matrices(d)
    u, s, vh = paddle.linalg.svd(x)
    full_u, _, full_vh = paddle.linalg.svd(x, full_matrices=True)
    products = (u * s.unsqueeze(-2)) @ vh, *(paddle.matmul(m, m, True) for m in (full_u, full_vh))
    return s, u.abs(), vh.abs(), *products, *([paddle.linalg.svdvals(x)] if d.pir else [])


def eigh(d):
    x, triangle = _squares(d), d.each("L", "U")
    values, vectors = paddle.linalg.eigh(x, triangle)
    rebuilt = paddle.matmul(vectors * values.unsqueeze(-2), vectors, transpose_y=True)
    return values, vectors.abs(), rebuilt, paddle.linalg.eigvalsh(x, d.pick("L", "U"))


def _of_low_rank(d, count, rows, columns):
    def make(shape):
        inner = d.int(1, 3)
        return d.random.integers(-2, 3, (*shape[:-1], inner)) @ d.random.integers(-2, 3, (inner, shape[-1]))

    return d.tensor(make, count, rows, columns, dtype="float32")


def matrix_rank(d):
    count, hermitian = d.size(), d.each(False, True)
    x, rank = _of_low_rank(d, count, 4, 4 if hermitian else d.size(2, 5)), paddle.linalg.matrix_rank
    tolerances = [None, 2.7, d.floats(count, low=0.1, high=5) + 0.001]
    results = [rank(x, tolerance, hermitian) for tolerance in tolerances]
    if d.pir:
        pairs = [(0.0, None), (1.3, None), (None, 0.37), (tolerances[2], 0.21)]
        results += [rank(x, hermitian=hermitian, atol=atol, rtol=rtol) for atol, rtol in pairs]
    return results


def lstsq(d):
    d.tolerance, driver = 1e-3, d.each("gelsd", "gelsy", "gels", "gelss")
    batch, rows, columns = d.pick((), (1,), (2,)), *d.pick((6, 3), (2, 5), (4, 4), (d.size(5, 7), 2))
    a = d.tensor(d.random.standard_normal, *batch, rows, columns, dtype="float64")
    results = paddle.linalg.lstsq(a, d.floats(*batch, rows, 2, dtype="float64"), d.pick(None, 1e-9), driver)
    return results[: {"gels": 2, "gelsy": 3}.get(driver)]


def lstsq_of_low_rank(d):
    return paddle.linalg.lstsq(_of_low_rank(d, 2, 5, 4), d.floats(2, 5, 1), 1e-4, "gelsd")


lstsq.draws = 4


def functions_built_on_decompositions(d):
    d.tolerance, x, square = (
        1e-3,
        d.tensor(d.random.standard_normal, 2, 4, 3, dtype="float32"),
        _regular(d, 2),
    )
    conditions = [paddle.linalg.cond(square, p) for p in (2, "nuc", 1)]
    return paddle.linalg.pinv(x), paddle.linalg.pinv(square, hermitian=True), *conditions


functions_built_on_decompositions.draws = 1
