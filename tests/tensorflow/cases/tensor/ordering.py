import numpy as np
import tensorflow as tf

ops = tf.raw_ops


def _drawn_from(d, choices, *shape, dtype="float32"):
    return d.tensor(lambda s: d.random.choice(choices, s), *shape, dtype=dtype)


def top_k(d):
    x = d.ints(
        d.size(0, 3), d.size(4, 6), low=0, high=4, dtype=d.each("float32", "int64", "uint8", "float16")
    )
    return (
        [
            ops.TopKV2(input=x, k=k, index_type=d.pick(tf.int32, tf.int64))
            for k in (d.int(0, 4), tf.shape(x)[1])
        ],
        [ops.NthElement(input=x, n=d.fed(d.int(0, 3), "int32"), reverse=flag) for flag in (False, True)],
    )


def unsorted_top_k(d):
    size = d.int(3, 20)
    short, long = d.ints(d.size(0, 3), size, dtype=d.each("float32", "int64")), d.floats(70)
    in_any_order = tf.sort(ops.TopKV2(input=long, k=3, sorted=False).values)
    return [ops.TopKV2(input=short, k=k, sorted=False) for k in (1, d.int(2, size - 1), size)], in_any_order


def in_top_k(d):
    rows = d.size(5, 8)
    scores = _drawn_from(d, [0, 1, 2, 3] * 8 + [np.nan, np.inf, -np.inf], rows, 4)
    targets = d.ints(rows, low=-1, high=4, dtype=d.each("int32", "int64"))
    k = tf.constant(d.int(0, 4), targets.dtype)
    return ops.InTopKV2(predictions=scores, targets=targets, k=k), ops.InTopK(
        predictions=scores, targets=targets, k=2
    )


def _with_repeats(d, *shape):
    kind = d.each("float32", "string", "int32", "int64", "float64", "uint8")
    if kind == "string":
        return d.strings(*shape, choices=["", "a", "ab"])
    return _drawn_from(d, [0, 1, 1, 2] + [np.nan, -0.0] * ("float" in kind), *shape, dtype=kind)


def unique(d):
    x, wide, axis = _with_repeats(d, d.size(0, 7), 2), d.pick(tf.int32, tf.int64), d.int(-2, 1)
    flat = tf.reshape(x, [-1])
    return (
        ops.Unique(x=flat, out_idx=wide),
        ops.UniqueWithCounts(x=flat, out_idx=wide),
        ops.UniqueV2(x=flat, axis=tf.zeros([0], tf.int32)),
        ops.UniqueWithCountsV2(x=x, axis=[axis], out_idx=wide),
        ops.ListDiff(x=flat, y=flat[: d.int(0, 2)], out_idx=wide),
    )


def bounds(d):
    dtype = d.each("float32", "int64", "int32", "float64")
    rows = d.tensor(lambda s: np.sort(d.random.integers(-3, 4, s)), 2, d.size(0, 9), dtype=dtype)
    values = _drawn_from(
        d, [*range(-4, 5)] + [np.nan, np.inf, -np.inf] * ("float" in dtype), 2, 6, dtype=dtype
    )
    wide = d.pick(tf.int32, tf.int64)
    return (
        [f(sorted_inputs=rows, values=values, out_type=wide) for f in (ops.LowerBound, ops.UpperBound)],
        [
            ops.Bucketize(input=values, boundaries=sorted(d.int(-8, 8) / 2 for _ in range(n)))
            for n in (0, 4, 40)
        ],
    )


def nearest_neighbors(d):
    return ops.NearestNeighbors(points=d.floats(d.size(), 3), centers=d.floats(4, 3), k=d.int(1, 5))


unique.draws = 3
