import numpy as np
import paddle

from support.draws import legacy_only, pir_only


def _pair(d, dtype, low=-9):
    rows = d.size()
    shapes = d.pick([(rows, 1, 3), (2, 3)], [(3,), (rows, 3)], [(), (rows, 3)], [(rows, 3), (rows, 3)])
    return [d.ints(*shape, low=bound, dtype=dtype) for shape, bound in zip(shapes, (-9, low), strict=True)]


def arithmetic(d):
    x, y = _pair(d, d.each("float32", "int64", "int32", "float64"), low=1)
    functions = paddle.add, paddle.subtract, paddle.multiply, paddle.divide, paddle.maximum, paddle.minimum
    return [function(x, y) for function in functions] + [paddle.add_n([x, x, x])]


def large_integers(d):
    x, y = (d.ints(d.size(4, 4), 4, low=-(2**40), high=2**40) for _ in range(2))
    scaled = paddle.scale(x * 4096, 3.0, 1.0)
    return paddle.maximum(x, y), paddle.minimum(x, y), paddle.abs(x), x < y, scaled, (scaled + y).sum(1)


def comparisons(d):
    x, y = _pair(d, d.each("float32", "int64", "bool"))
    return x < y, x <= y, x > y, x >= y, x == y, x != y


def nearly_equal(d):
    dtype = d.each("float32", "float64")
    x = d.fed([0, 0, 1, np.inf, np.nan, -np.inf], dtype)
    y = d.fed([5e-9, 2e-8, 1, np.inf, np.nan, np.inf], dtype)
    return x == y, x != y


def logic(d):
    x, y = _pair(d, d.each("bool", "int32", "float32"))
    return paddle.logical_and(x, y), paddle.logical_or(x, y), paddle.logical_xor(x, y), paddle.logical_not(x)


@legacy_only
def legacy_axis(d):
    x, y, axis = d.floats(d.size(), 3, 3, 3), d.floats(*[3] * d.int(1, 2)), d.int(1, 2)
    operands = d.each({"X": x, "Y": y}, {"X": y, "Y": x})
    return d.legacy_op("elementwise_sub", operands, {"Out": "float32"}, axis=axis)


def scale(d):
    x = d.ints(d.size(), 3, dtype=d.each("float32", "int64", "float64", "int32"))
    factor = d.fed([2.5], "float32") if d.flag() else d.float(-3, 3)
    return [paddle.scale(x, factor, d.float(-3, 3), after) for after in (True, False)]


def increment(d):
    x = paddle.assign(d.ints(1, dtype=d.each("int64", "float32")))
    return paddle._C_ops.increment(x, 2.0) if d.pir else paddle.increment(x, 2.0)


def cast(d):
    x = d.floats(d.size(), 3)
    return [x.astype(dtype) for dtype in ("bool", "int32", "int64", "float64")] + [x.abs().astype("uint8")]


arithmetic.draws = scale.draws = 4
comparisons.draws = logic.draws = 3


def floor_and_remainder(d):
    dtype = d.each("int64", "float32", "int32", "float64")
    x, y = d.floats(d.size(), 6, low=-9, high=9, dtype=dtype), d.fed([-3, -2, -1, 1, 2, 3.5], dtype)
    return [paddle.remainder(x, y)] + [paddle.floor_divide(x, y)] * (d.pir or "int" in dtype)


def power(d):
    x = d.floats(d.size(), 3, dtype=d.each("float32", "float64"))
    return (
        x**2,
        x**3,
        x**0.5,
        x**-1,
        x**0,
        d.ints(3) ** 3,
        paddle.pow(x, 3),
        paddle.pow(x, 0.5),
        paddle.pow(x, x),
    )


def where(d):
    rows = d.size()
    return paddle.where(d.bools(rows, 3), *(d.ints(rows, 3, dtype="int32") for _ in range(2)))


floor_and_remainder.draws = 4


def _corners(d, dtype):
    values = [0, -0.0, 1, -2.5, np.inf, -np.inf, np.nan, 1e-30]
    return d.fed(np.repeat(values, len(values)), dtype), d.fed(values * len(values), dtype)


def corners(d):
    x, y = _corners(d, d.each("float32", "float64"))
    close = [paddle.isclose(x, y, equal_nan=equal_nan) for equal_nan in (False, True)]
    signed = [1 / paddle.copysign(x, y)] if d.pir else []
    return paddle.fmax(x, y), paddle.fmin(x, y), paddle.heaviside(x, y), *close, *signed


def next_after(d):
    d.tolerance = 0
    return paddle.nextafter(*_corners(d, d.each("float32", "float64")))


def more_arithmetic(d):
    x, y = _pair(d, d.each("int64", "float32", "int32"), low=1)
    newer = [paddle._C_ops.trunc_divide(x, y), paddle.copysign(y, x)] if d.pir else []
    return paddle.fmax(x, y), paddle.fmin(x, y), paddle.heaviside(x, y), paddle.pow(y, x), *newer


def lerp(d):
    x, y = _pair(d, d.each("float32", "float64"))
    return paddle.lerp(x, y, d.float(-1, 2)), paddle.lerp(
        x, y, d.floats(3, dtype=d.each("float64", "float32")).astype(x.dtype)
    )


def whole_tensors(d):
    x, y = (d.ints(d.size(1, 2), 1, low=0, high=1, dtype="float32") for _ in range(2))
    near = x + d.pick(0.001, 0.1)
    return (
        paddle.equal_all(x, y),
        paddle.equal_all(x, x.abs()),
        paddle.equal_all(x, x.flatten()),
        paddle.allclose(x, near, 0.01, 0.002),
        paddle.isclose(x, near, 0.01, 1e-4),
    )


def bitwise(d):
    x, y = _pair(d, d.each("int32", "bool", "uint8", "int64", "int8", "int16"))
    return paddle.bitwise_and(x, y), paddle.bitwise_or(x, y), paddle.bitwise_xor(x, y), paddle.bitwise_not(x)


@pir_only
def shifts(d):
    dtype = d.each("int32", "uint8", "int64", "int8", "int16")
    x, count = d.ints(d.size(), 8, low=-99, high=99, dtype=dtype), d.fed([-1, 0, 1, 7, 8, 31, 32, 70], dtype)
    shifts = paddle.bitwise_left_shift, paddle.bitwise_right_shift
    return [shift(x, count, is_arithmetic) for shift in shifts for is_arithmetic in (True, False)]


def complex_arithmetic(d):
    a, b = (paddle.complex(d.floats(2, 3), d.floats(2, 3)) for _ in range(2))
    results = [a / b, a.astype("complex128"), a.real().astype("complex64"), a.sum(0), a.cumprod(1)]
    results += [paddle.scale(a, 2.5, 1.0), paddle.full([2], 3, "complex64")]
    results += (
        [paddle.where(d.bools(2, 3), a, b), a**2, a**b, a.cumsum(1), a.mean(), paddle.ones_like(a)]
        if d.pir
        else []
    )
    return [*map(paddle.as_real, results), a.astype("float32")]


@legacy_only
def legacy_names(d):
    x, y = _corners(d, "float32") if d.number % 2 else (d.floats(3), d.floats(3))
    results = [d.legacy_op(name, {"X": x, "Y": y}, {"Out": "float32"})[0] for name in ("minus", "grad_add")]
    results += d.legacy_op("transfer_dtype", {"X": x}, {"Out": "float64"}, in_dtype=5, out_dtype=6)
    return results + [d.legacy_op(name, {"X": x}, {"Out": "bool"})[0] for name in ("isnan", "isinf")]
