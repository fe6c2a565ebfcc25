import numpy as np
import tensorflow as tf

raw = tf.raw_ops


def _dtype(d):
    dtype = d.each("float64", "float32")
    d.tolerance = 1e-4 if dtype == "float32" else 1e-10
    return dtype


def _apply(names, d, corners, low, high):
    dtype = _dtype(d)
    near, far = (
        d.floats(d.size(6, 8), low=low / shrink, high=high / shrink, dtype=dtype) for shrink in (6, 1)
    )
    x = tf.concat([near, far, d.fed(corners, dtype)], 0)
    return [getattr(raw, name)(x=x) for name in names.split()]


def first_kind(d):
    return _apply("BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1", d, [0, 1e-9, np.nan], -40, 40)


def second_kind(d):
    """At 0, TensorFlow's float32 Y1 is NaN where its float64 one, like ours, is -inf."""
    results = _apply("BesselK0 BesselK0e BesselK1 BesselK1e BesselY0", d, [0, 1e-9, -1, np.nan], 0, 40)
    return *results, raw.BesselY1(x=d.floats(9, low=0.02, high=12, dtype=results[0].dtype.name))


def integrals(d):
    return _apply("Dawsn Expint FresnelCos FresnelSin Spence", d, [0, 1, 1e-9, 45, np.nan], -9, 15)


def gamma(d):
    return _apply("Lgamma Digamma", d, [0, -0.0, -2, 1, 1e-6, 1e9, np.inf, np.nan], -6, 30)


def error_function(d):
    inverses = _apply("Erfinv Ndtri", d, [0, 1, -1, 0.5, 1e-30, 0.999, 2, np.nan], -1, 1)
    x = d.floats(9, low=-9, high=9, dtype=inverses[0].dtype.name)
    return *inverses, tf.math.log(raw.Erfc(x=x))


def zeta(d):
    dtype = _dtype(d)
    x = tf.concat(
        [d.floats(d.size(3, 4), 1, low=0, high=12, dtype=dtype) + 0.1, d.fed([[0], [-2], [-1.25]], dtype)], 0
    )
    return raw.Zeta(x=d.fed([0.5, 1, 1.5, 2, 3, 8], dtype), q=x), raw.Polygamma(
        a=d.fed([0, 1, 2, 5, 1.5, -1], dtype), x=x
    )


def incomplete(d):
    dtype, high = _dtype(d), d.pick(2, 30)

    def values(corners, high):
        return tf.concat([d.floats(9, low=0, high=high, dtype=dtype), d.fed(corners, dtype)], 0)

    a, b = values([0, 0, 1, -1, 2, 2, 2, 0, 0, 1, 1], high), values([0, 1, 0, 1, -1, 3, 3, 1, 1, 0, 0], high)
    x = values([0.5, 0.5, 0.5, 0.5, 0.5, 1, 1.5, 0, 1, 0, 1], 1)
    return raw.Igamma(a=a, x=b), raw.Igammac(a=a, x=b), raw.Betainc(a=a, b=b, x=x)


first_kind.draws = second_kind.draws = integrals.draws = 1
