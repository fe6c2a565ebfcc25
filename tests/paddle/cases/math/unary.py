import numpy as np
import paddle

from support.draws import pir_only


def real_functions(d):
    d.tolerance = 1e-5
    x = d.floats(d.size(), 4, low=-2, high=2)
    names = "acos acosh asin asinh atan atanh cos cosh erf exp expm1 log1p log2 log10 sin sinh tan tanh"
    return [getattr(paddle, name)(x) for name in names.split()] + [paddle.nn.functional.sigmoid(x)]


def small_arguments(d):
    x = d.fed([1e-12, -1e-7, 1e-3, 0], d.each("float32", "float64"))
    return paddle.log1p(x) / x, paddle.expm1(x) / x


def positive(d):
    x = d.floats(d.size(), 3, low=0.1, dtype=d.each("float32", "float64"))
    return [function(x) for function in (paddle.log, paddle.reciprocal, paddle.sqrt, paddle.rsqrt)]


def any_dtype(d):
    x = d.ints(d.size(), 3, dtype=d.each("int64", "int32", "float32"))
    return paddle.abs(x), paddle.square(x.astype("float32"))


def non_finite(d):
    x = d.fed([0, -1, np.nan, np.inf, -np.inf], d.each("float32", "float64"))
    return (
        paddle.isnan(x),
        paddle.isinf(x),
        paddle.isfinite(x),
        paddle.sign(x),
        paddle.log1p(x),
        x.clip(-1, 2),
    )


def rounding(d):
    x = d.ints(d.size(), 8, low=-20, high=20, dtype=d.each("float32", "float64")) / 4
    places = [paddle.round(x * 7, decimals) for decimals in (1, -1)] if d.pir else []
    return paddle.floor(x), paddle.ceil(x), paddle.trunc(x), paddle.round(x), *places


def clip(d):
    dtype = d.each("float32", "int64", "int32")
    x = d.ints(d.size(), 4, dtype=dtype)
    return (
        x.clip(-2, 3),
        x.clip(min=0),
        x.clip(max=1),
        x.clip(d.fed([-1], dtype.replace("int64", "int32")), 4),
    )


clip.draws = 3


def float64_functions(d):
    d.tolerance = 1e-12
    x = d.floats(d.size(), 4, low=-2, high=2, dtype="float64")
    return [getattr(paddle, name)(x) for name in "acos acosh asin asinh atan atanh cosh erf sinh tan".split()]


def of_complex(d):
    rows, names = d.size(), "abs acos acosh asin asinh atan atanh cos cosh exp expm1 sin sinh tan"
    names += " log log1p reciprocal sign sqrt square tanh" * d.pir
    z = paddle.complex(*(d.floats(rows, 3, low=-2, high=2) + 0.01 for _ in range(2)))
    results = [getattr(paddle, name)(z) for name in names.split()]
    return [paddle.as_real(y) if y.is_complex() else y for y in results]


@pir_only
def rint(d):
    return paddle._C_ops.rint(d.ints(d.size(), 8, dtype=d.each("float32", "float64")) / 2)
