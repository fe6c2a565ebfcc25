import paddle


def cumsum(d):
    x = d.ints(d.size(), 2, 3, dtype=d.each("float32", "int64"))
    axis, exclusive, reverse = d.int(-3, 2), d.flag(), d.flag()
    if d.pir:
        return x.cumsum(), paddle._C_ops.cumsum(x, axis, False, exclusive, reverse)
    attributes = {"axis": axis, "exclusive": exclusive, "reverse": reverse}
    return x.cumsum(), *d.legacy_op("cumsum", {"X": x}, {"Out": x.dtype}, **attributes)


def cumprod(d):
    x, axis = d.ints(d.size(1, 7), 5, low=-2, high=3, dtype=d.each("float32", "int64")), d.int(-2, 1)
    return [x.cumprod(axis)] + ([paddle._C_ops.cumprod(x, axis, d.flag(), d.flag())] if d.pir else [])


def running_extrema(d):
    x = d.ints(d.size(1, 9), 6, low=-1, high=6, dtype=d.each("float32", "float32", "int64"))
    x = x.sqrt() if x.dtype == paddle.float32 else x
    return *paddle.cummax(x, d.int(-2, 1)), *paddle.cummin(x, d.pick(0, None), "int32")


def log_cumsum_exp(d):
    x = d.floats(d.size(1, 7), 3, low=-99, high=99)
    return x.logcumsumexp(d.int(-2, 1)), x.logcumsumexp()


running_extrema.draws = 3
