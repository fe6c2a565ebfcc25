import paddle


def _axes(d):
    return d.pick(None, 0, -1, [0, 2], [-1, 1], [0, 1, 2])


def mean(d):
    x = d.floats(d.size(), 2, 3, dtype=d.each("float32", "float64"))
    return [x.mean(_axes(d), d.flag()) for _ in range(3)] + [d.floats().mean()]


def total(d):
    x = d.ints(d.size(), 2, 3, dtype=d.each("float32", "int32", "bool", "int64"))
    return x.sum(_axes(d), keepdim=d.flag()), x.sum(_axes(d), "float32", d.flag())


def cumsum(d):
    x = d.ints(d.size(), 2, 3, dtype=d.each("float32", "int64"))
    axis, exclusive, reverse = d.int(-3, 2), d.flag(), d.flag()
    if d.pir:
        return x.cumsum(), paddle._C_ops.cumsum(x, axis, False, exclusive, reverse)
    attributes = {"axis": axis, "exclusive": exclusive, "reverse": reverse}
    return x.cumsum(), *d.legacy_op("cumsum", {"X": x}, {"Out": x.dtype}, **attributes)


total.draws = 4


def extrema(d):
    x = d.ints(d.size(), 2, 9, low=-1, high=30, dtype=d.each("float32", "int64", "int32"))
    x = x.sqrt() if x.dtype == paddle.float32 else x  # some NaNs
    return x.max(_axes(d), d.flag()), x.min(_axes(d), d.flag())


def p_norm(d):
    x = d.ints(d.size(), 3, low=-2, high=2, dtype="float32")
    return [
        paddle.linalg.norm(x, p, d.int(-2, 1), d.flag())
        for p in (0, 1, 2, 3, 0.5, float("inf"), -float("inf"))
    ]


def cumprod(d):
    x, axis = d.ints(d.size(1, 7), 5, low=-2, high=3, dtype=d.each("float32", "int64")), d.int(-2, 1)
    return [x.cumprod(axis)] + ([paddle._C_ops.cumprod(x, axis, d.flag(), d.flag())] if d.pir else [])


def running_extrema(d):
    x = d.ints(d.size(1, 9), 6, low=-1, high=6, dtype=d.each("float32", "float32", "int64"))
    x = x.sqrt() if x.dtype == paddle.float32 else x
    return *paddle.cummax(x, d.int(-2, 1)), *paddle.cummin(x, d.pick(0, None), "int32")


extrema.draws = running_extrema.draws = 3
