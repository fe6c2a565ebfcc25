import numpy as np
import tensorflow as tf

raw = tf.raw_ops


def _axes(d):
    axes = np.array(d.pick([], 0, [-1], [0, 2], [-1, 1], [0, 1, 2]), d.pick("int32", "int64"))
    return d.fed(axes, axes.dtype.name) if d.flag() else axes


def _reduce(d, names, x):
    return [getattr(raw, name)(input=x, axis=_axes(d), keep_dims=d.flag()) for name in names.split()]


def _without_rank(d, x):
    return tf.reshape(x, tf.shape(x)[: d.fed(3, "int32")])


def floats(d):
    x = d.floats(d.size(), 2, 3, dtype=d.each("float32", "float64"))
    return _reduce(d, "Sum Mean Prod Max Min EuclideanNorm", x) + _reduce(d, "Max Min", tf.sqrt(x + 3.5))


def integers(d):
    dtype = d.each("int64", "int32", "uint8", "int16", "uint64", "int8", "uint32")
    limits = np.iinfo(dtype)
    x = d.tensor(lambda s: d.random.integers(limits.min, limits.max, s, dtype), d.size(), 2, 3, dtype=dtype)
    small = d.ints(2, 2, 3, low=max(limits.min, -3), high=3, dtype=dtype)
    return (
        _reduce(d, "Sum Mean Prod Max Min", x)
        + _reduce(d, "EuclideanNorm Mean", small)
        + _reduce(d, "All Any", small > 0)
    )


def of_nothing(d):
    x = d.ints(d.size(0, 1), d.size(0, 0), 3, dtype=d.each("float32", "int32", "int64"))
    return _reduce(d, "Sum Prod Max Min" + " Mean" * x.dtype.is_floating, x) + _reduce(d, "All Any", x > 0)


def of_complex(d):
    z = d.complex(d.size(), 2, 3)
    return (
        _reduce(d, "Sum Mean Prod EuclideanNorm", z),
        tf.cumsum(z, 1),
        tf.math.cumprod(z, -1, d.flag(), d.flag()),
    )


def of_unknown_rank(d):
    x = _without_rank(d, d.floats(d.size(), 2, 3))
    return _reduce(d, "Sum Mean Max Prod", x), tf.argmax(x, -2), tf.math.cumprod(x, 1), tf.cumsum(x, -1)


def _axis(d):
    axis = d.int(-3, 2)
    return d.fed(axis, d.pick("int32", "int64")) if d.flag() else axis


def positions(d):
    x = d.ints(d.size(), 2, 9, low=0, high=3, dtype=d.each("float32", "int64", "uint8", "bool", "float64"))
    return [
        f(x, _axis(d), output_type) for f in (tf.argmax, tf.argmin) for output_type in (tf.int32, tf.int64)
    ]


def running(d):
    n = d.ints(d.size(0, 5), 2, 3, low=-3, high=3, dtype=d.each("float32", "int64", "int8"))
    x = d.floats(d.size(0, 5), 2, 3, low=-99, high=99)
    pairs = (raw.Cumsum, n), (raw.Cumprod, n), (raw.CumulativeLogsumexp, x)
    return [f(x=y, axis=_axis(d), exclusive=d.flag(), reverse=d.flag()) for f, y in pairs]


integers.draws = 3
