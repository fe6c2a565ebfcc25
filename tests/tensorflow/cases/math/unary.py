import numpy as np
import tensorflow as tf

raw = tf.raw_ops
_ANALYTIC = "Acos Acosh Asin Asinh Atan Atanh Cos Cosh Exp Expm1 Inv Log Log1p Neg Reciprocal"
_ANALYTIC += " Rsqrt Sigmoid Sign Sin Sinh Sqrt Square Tan Tanh"
_CORNERS = [0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 1e-9, 30, np.inf, -np.inf, np.nan]


def _apply(names, x):
    return [getattr(raw, name)(x=x) for name in names.split()]


def real_functions(d):
    dtype = d.each("float32", "float64")
    d.tolerance = 1e-5 if dtype == "float32" else 1e-12
    x = tf.concat([d.floats(d.size(4, 9), dtype=dtype), d.fed(_CORNERS, dtype)], 0)
    finite = tf.clip_by_value(x, -1e30, 1e30)  # TensorFlow's float64 erf of an infinity is NaN; ours is ±1
    return *_apply(f"{_ANALYTIC} Abs Ceil Floor IsFinite IsInf IsNan Rint Round", x), raw.Erf(x=finite)


def small_arguments(d):
    x = d.fed([1e-12, -1e-7, 1e-3], d.each("float32", "float64"))
    return [y / x for y in _apply("Asin Asinh Atan Atanh Erf Expm1 Log1p Sinh Tanh", x)]


def half_precision(d):
    dtype = d.each(tf.float16, tf.bfloat16)
    d.tolerance = 2e-3 if dtype == tf.float16 else 2e-2
    x, y = (tf.cast(d.floats(2, 3), dtype) for _ in range(2))
    results = _apply(
        "Abs Ceil Cos Erf Erfc Exp Expm1 Floor Log Log1p Neg Round Rsqrt Sigmoid Sign Square Tanh", x
    )
    results += [
        x + y,
        x * y,
        x / y,
        x % y,
        tf.maximum(x, y),
        tf.where(x < y, x, y),
        tf.zeros_like(x),
        tf.argmax(x),
    ]
    results += [
        tf.nn.relu6(x),
        tf.nn.softmax(x),
        tf.reduce_mean(x, 1),
        tf.reduce_max(x),
        tf.cumsum(x),
        x == y,
    ]
    return [tf.cast(result, tf.float32) for result in results]


def integers(d):
    x = d.ints(d.size(), 4, low=-99, high=99, dtype=d.each("int32", "int64", "int8", "int16"))
    return _apply("Abs Neg Sign Square Invert PopulationCount", x) + _apply("Round" * (x.dtype.size > 2), x)


def complex_functions(d):
    z = d.complex(d.size(), 3, dtype=d.each("float32", "float64")) + (0.004 + 0.004j)
    names = " ".join(name for name in _ANALYTIC.split() if name not in ("Acos", "Asin", "Atan"))
    part = {"Tout": z.dtype.real_dtype}
    return [*_apply(names, z), raw.Conj(input=z), raw.ComplexAbs(x=z, **part), raw.Angle(input=z, **part)]


def cast(d):
    x, n = d.floats(d.size(), 3, low=-99, high=99) / 7, d.ints(4, low=-(2**40), high=2**40)
    integers = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64".split()
    d.tolerance = 0
    return [
        *(tf.cast(n, dtype) for dtype in [*integers, "float32", "float64"]),
        *(tf.cast(abs(x) if "u" in dtype else x, dtype) for dtype in [*integers, "float16", "complex128"]),
        *(tf.cast(d.complex(2), dtype) for dtype in ("float64", "complex128")),
        tf.cast(d.bools(3), tf.float32),
    ]


def truncating_cast(d):
    d.tolerance, x = 0, d.floats(d.size(), 3, dtype=d.each("float32", "float64")) / 7
    narrower = [
        raw.Cast(x=x, DstT=dtype, Truncate=cuts)
        for dtype in (tf.float16, tf.bfloat16, tf.float32)
        for cuts in (False, True)
    ]
    return [tf.cast(y, tf.float64) for y in narrower]


def bitcast_floats(d):
    dtype, d.tolerance = d.each("float32", "float64", "float16"), 0
    facts = np.finfo(dtype)
    x = d.fed(
        [[0, -0.0, 1, -0.1], [np.inf, np.nan, facts.max, -facts.smallest_subnormal], [facts.tiny, 2, 3, 7]],
        dtype,
    )
    return (
        tf.bitcast(x, tf.uint8),
        tf.bitcast(x, f"int{facts.bits}"),
        tf.bitcast(x[:, : 64 // facts.bits] if facts.bits < 64 else x, tf.int64),
    )


def bitcast_integers(d):
    d.tolerance, n = 0, d.ints(d.size(), 2, low=-(2**31), high=2**31 - 1, dtype="int32")
    wider = [
        tf.bitcast(n, dtype)
        for dtype in (tf.float32, tf.float64, tf.float16, tf.int8, tf.uint64, tf.complex64)
    ]
    return *wider, tf.bitcast(d.complex(2), tf.int32), tf.bitcast(d.complex(2), tf.int64)


bitcast_floats.draws = 3
