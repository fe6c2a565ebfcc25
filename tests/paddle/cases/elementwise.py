import numpy as np
import paddle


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
