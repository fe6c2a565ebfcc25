import paddle


def _axes(d):
    return d.pick(None, 0, -1, [0, 2], [-1, 1], [0, 1, 2])


def mean(d):
    x = d.floats(d.size(), 2, 3, dtype=d.each("float32", "float64"))
    return [x.mean(_axes(d), d.flag()) for _ in range(3)] + [d.floats().mean()]


def total(d):
    x = d.ints(d.size(), 2, 3, dtype=d.each("float32", "int32", "bool", "int64"))
    return x.sum(_axes(d), keepdim=d.flag()), x.sum(_axes(d), "float32", d.flag())


total.draws = 4


def extrema(d):
    x = d.ints(d.size(), 2, 9, low=-1, high=30, dtype=d.each("float32", "int64", "int32"))
    x = x.sqrt() if x.dtype == paddle.float32 and d.pir else x  # NaNs, which Paddle 2 may or may not see
    return x.max(_axes(d), d.flag()), x.min(_axes(d), d.flag())


def p_norm(d):
    x = d.ints(d.size(), 3, low=-2, high=2, dtype="float32")
    return [
        paddle.linalg.norm(x, p, d.int(-2, 1), d.flag())
        for p in (0, 1, 2, 3, 0.5, float("inf"), -float("inf"))
    ]


extrema.draws = 3


def others(d):
    x = d.ints(d.size(), 2, 3, low=-1, high=3, dtype=d.each("float32", "int64"))
    numbers = [f(x, _axes(d), keepdim=d.flag()) for f in (paddle.amax, paddle.amin, paddle.prod)]
    return numbers + [f(x > 0, _axes(d), d.flag()) for f in (paddle.all, paddle.any)]
