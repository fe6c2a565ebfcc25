import itertools

import paddle

from support.draws import pir_only


def bessel(d):
    dtype = d.each("float32", "float64")
    d.tolerance = 2e-6 if dtype == "float32" else 1e-11
    x = d.floats(d.size(8, 9), 4, low=-25, high=25, dtype=dtype)
    return paddle.i0(x), paddle.i0e(x), paddle.i1(x), paddle.i1e(x), paddle.i1(d.fed([0, 1e-9], dtype))


def erfinv(d):
    dtype = d.each("float32", "float64")
    d.tolerance = 2e-6 if dtype == "float32" else 1e-9
    return paddle.erfinv(d.floats(d.size(8, 9), 4, low=-1, high=1, dtype=dtype)), paddle.erfinv(
        d.fed([0, 1, -1, 0.99, 2, -2], dtype)
    )


def gamma(d):
    dtype = d.each("float32", "float64")
    d.tolerance = 1e-5 if dtype == "float32" else 1e-10
    inputs = d.floats(d.size(8, 9), 4, low=-6, high=30, dtype=dtype), d.fed([0, -2, 1, 2, 1e-6, 1e9], dtype)
    return [function(x) for x in inputs for function in (paddle.lgamma, paddle.digamma)]


def atan2(d):
    corners = [0, -0.0, 1, -2, float("inf"), -float("inf")]
    y, x = (d.fed([[v[i] for v in itertools.product(corners, corners)]], "float32") for i in (0, 1))
    rows = d.size()
    return paddle.atan2(y, x), paddle.atan2(d.floats(rows, 4), d.floats(rows, 4))


def polygamma(d):
    dtype = d.each("float64", "float32")
    d.tolerance = 1e-4 if dtype == "float32" else 1e-9
    x = d.floats(d.size(3, 4), 4, low=-3, high=20, dtype=dtype) + 0.004
    return paddle.polygamma(x, 1), paddle.polygamma(x, d.int(2, 5))


@pir_only
def incomplete_gamma(d):
    dtype, rows = d.each("float64", "float32"), d.size(3, 4)
    d.tolerance = 1e-4 if dtype == "float32" else 1e-11
    a, x = (d.floats(rows, 4, low=0, high=d.pick(2, 30), dtype=dtype) for _ in range(2))
    return paddle._C_ops.gammaincc(a, x), paddle.gammaln(a)
