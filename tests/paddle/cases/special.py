import paddle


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
