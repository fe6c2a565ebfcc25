import numpy as np
import paddle
from translation import gpu_op

from support.draws import legacy_only, pir_only


def _distinct(d, *shape, dtype="float32"):
    """Paddle leaves the order of equal values open."""
    return d.tensor(lambda s: d.random.permutation(int(np.prod(s))) - 1, *shape, dtype=dtype)


def arg_best(d):
    x = d.ints(d.size(), 5, low=0, high=3, dtype=d.each("float32", "int64"))
    return [
        f(x, d.pick(None, 0, -1), d.flag(), d.pick("int32", "int64")) for f in (paddle.argmax, paddle.argmin)
    ]


def arg_best_of_nan(d):
    x = d.tensor(lambda s: d.random.choice([np.nan, 1, 2, 3], s), d.size(3, 6), 3, dtype="float32")
    return x.argmax(1), x.argmin(0), x.argmax()


@legacy_only
def old_top_k(d):
    return d.legacy_op(
        "top_k", {"X": _distinct(d, d.size(), 5)}, {"Out": "float32", "Indices": "int64"}, k=d.int(1, 5)
    )


def nan_and_infinity(d):
    x = d.tensor(lambda _: d.random.permutation([np.nan, np.inf, -np.inf, 0, 3e38]), 5, dtype="float32")
    distinct = [paddle.concat([x, x]).unique()] if d.pir else []  # Paddle 2's answer depends on the order.
    return x.argsort(), x.argsort(descending=True), x.topk(2)[1], *distinct


def nan_median(d):
    d.keeps_extras = not d.pir  # Paddle 2.6 crashes without the output that its saving drops.
    x = _distinct(d, d.size(1, 4), 2, d.size(1, 3), dtype=d.each("float32", "float64"))
    x = (x - d.int(0, 8)).sqrt()
    lower = x.nanmedian(d.pick(0, -1), d.flag(), mode="min") if d.pir else ()
    return x.nanmedian(d.pick(None, 0, -1, [0, 2]), d.flag()), *lower


@pir_only
def median_of_only_nan(d):
    tensors = [[np.nan] * 2] * 2, [[np.nan] * 2, [np.nan, 1]]
    return [y for x in tensors for y in d.fed(x, "float32").nanmedian(1, mode="min")]


def top_k(d):
    x = _distinct(d, d.size(3, 5), 4).sqrt()  # one NaN
    return *x.topk(d.int(1, 3), d.int(-2, 1), d.flag()), *_distinct(d, 5, dtype="int64").topk(
        d.fed([2], "int32")
    )


@pir_only
def best_with_index(d):
    x, axis, keeps, results = _distinct(d, d.size(), 4), d.int(-2, 1), d.flag(), []
    for name in ("max", "min"):
        expected = {"values": getattr(x, name)(axis, keeps), "indices": getattr(x, f"arg{name}")(axis, keeps)}
        results += gpu_op(d, f"{name}_with_index", {"x": x}, expected, dim=axis, keepdim=keeps, flatten=False)
    return results


def number_count(d):
    x = d.ints(d.size(), 3, low=-1, high=3)
    expected = (x.reshape([-1, 1]) == paddle.arange(4)).astype("int64").sum(0)
    return gpu_op(d, "number_count", {"numbers": x}, {"Out": expected}, upper_range=4)


def kth_value(d):
    return paddle.kthvalue(_distinct(d, d.size(3, 5), 4), d.int(1, 3), d.int(-2, 1), d.flag())


@pir_only
def median(d):
    x = _distinct(d, d.size(1, 4), d.size(1, 5), dtype=d.each("float32", "float32", "int64"))
    x = x.sqrt() if d.flag() and x.dtype == paddle.float32 else x
    return x.median(d.pick(None, 0, -1), d.flag()), *x.median(d.pick(0, 1), d.flag(), mode="min")


def search_sorted(d):
    def rising(*shape):
        return d.tensor(
            lambda s: np.sort(d.random.integers(-4, 5, s)), *shape, dtype=d.pick("float32", "int64")
        )

    values = d.fed([[-5, -1, 0, 0.5, 4], [2, 9, np.inf, -np.inf, np.nan]], "float32")
    return [
        paddle.searchsorted(rows, values, d.flag(), d.flag())
        for rows in (rising(d.size(1, 9)), rising(2, d.size(1, 9)))
    ]


def unique_consecutive(d):
    x = d.ints(d.size(1, 8), 2, low=0, high=1, dtype=d.pick("float32", "int64"))
    return paddle.unique_consecutive(x, True, True, d.each(None, 0, -1), d.pick("int32", "int64"))


def bincount(d):
    count = d.size(1, 8)
    x, weights = (
        d.ints(count, low=0, high=5),
        d.ints(count, dtype=d.each("float32", "int64", "float64", "int32")),
    )
    return paddle.bincount(x, minlength=d.int(0, 8)), paddle.bincount(x, weights)


def histogram(d):
    rows, dtype = d.size(1, 6), d.each("float32", "int64", "float32")
    x = d.floats(rows, 3, dtype=dtype)
    plain = [paddle.histogram(x, d.int(1, 5), *span) for span in ((0, 0), (-2, 3))]
    weighed = [paddle.histogram(x, 4, -3, 3, d.ints(rows, 3, low=1, dtype=dtype), d.flag())] if d.pir else []
    return plain + weighed


median.draws = unique_consecutive.draws = histogram.draws = 3
bincount.draws = 4


def sort(d):
    x = _distinct(d, d.size(), 4, dtype=d.each("float32", "int64"))
    return x.argsort(d.int(-2, 1), d.flag()), x.sort(d.int(-2, 1), d.flag())


def mode(d):
    return paddle.mode(
        d.ints(d.size(1, 7), 5, low=0, high=3, dtype=d.each("float32", "int64")), d.int(-2, 1), d.flag()
    )


def unique(d):
    x = d.ints(d.size(1, 8), 2, low=0, high=2, dtype=d.pick("float32", "int64", "int32"))
    return paddle.unique(x, True, True, True, d.each(None, 0, 1), d.pick("int32", "int64"))


unique.draws = 3


@legacy_only
def unique_in_order(d):
    x, outputs = {"X": d.ints(d.size(1, 8), low=0, high=3)}, {"Out": "int64", "Index": "int32"}
    counted = d.legacy_op("unique_with_counts", x, outputs | {"Count": "int32"}, dtype=2)
    return counted + d.legacy_op("unique", x, outputs, dtype=2)
