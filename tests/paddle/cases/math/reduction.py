import paddle

from support.draws import pir_only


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


def integers(d):
    x = d.ints(d.size(), 2, 9, low=-99, high=99, dtype=d.each("int64", "int32"))
    small = [x.astype(dtype).sum(1) for dtype in ("int16", "uint8")] + [x.mean(_axes(d))] if d.pir else []
    return x.prod(-1), *small


def fed_axes(d):
    x, axes = d.floats(d.size(), 2, 3), d.fed(d.pick([1], [0, 2], [-1, 1]))
    keepdim = d.flag()
    return [f(x, axes, keepdim=keepdim) for f in (paddle.sum, paddle.max, paddle.min, paddle.prod)]


@pir_only
def of_nothing(d):
    x = d.floats(d.size(0, 0), 3)
    return x.sum(0), x.mean(0), x.prod(0), x.logsumexp(0), (x > 0).all(0), (x > 0).any(0), x.mean(1)


def statistics(d):
    x = d.floats(d.size(2, 4), 2, 3, low=-99, high=99, dtype=d.each("float32", "float64"))
    spreads = [f(x, _axes(d), d.flag(), d.flag()) for f in (paddle.var, paddle.std)]
    return x.logsumexp(_axes(d), d.flag()), paddle.nansum(x.sqrt(), _axes(d), keepdim=d.flag()), *spreads


def without_functions(d):
    x, out = d.floats(d.size(), 2, 3), {"Out": "float32"}
    axis, limit = d.int(-2, 2), d.float(1, 12)
    if not d.pir:
        return [
            *(d.legacy_op(name, {"X": x}, out)[0] for name in ("mean", "l1_norm", "squared_l2_norm")),
            d.legacy_op("norm", {"X": x}, out | {"Norm": "float32"}, axis=axis, epsilon=0.1)[0],
            *d.legacy_op("clip_by_norm", {"X": x}, out, max_norm=limit),
        ]
    ops = paddle._C_ops
    return [
        *(f(x) for f in (ops.mean_all, ops.l1_norm, ops.squared_l2_norm)),
        ops.norm(x, axis, 0.1, True)[0],
        ops.clip_by_norm(x, limit),
        ops.nansum(x.sqrt(), [axis], paddle.float64, d.flag()),
        ops.std(x, [axis], d.flag(), True, d.pick(0, 1)),
        ops.variance(x, [axis], d.flag()),
        ops.var(x, [axis], False, d.flag(), d.pick(0, 0.5, 1, 5)),
        paddle.reduce_as(x, d.floats(*d.pick([2, 1], [3], [1, 1, 3]))),
    ]


def matrix_norms(d):
    x, y = d.floats(d.size(), 2, 3), d.floats(2, 1)
    distances = [paddle.dist(x, y, p) for p in (0, 1, 2, 2.5, float("inf"), -float("inf"))]
    renormed = paddle.renorm(x, d.pick(1, 2, 3), d.int(-2, 2), d.float(3, 9))
    return paddle.linalg.norm(x, "fro", d.pick([0, 1], [-2, -1]), d.flag()), renormed, *distances


def infinite_logits(d):
    low = -float("inf")
    return d.fed([[low, low], [low, 1], [-low, 1]], d.each("float32", "float64")).logsumexp(1)
