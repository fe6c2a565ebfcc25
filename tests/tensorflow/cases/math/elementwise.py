import numpy as np
import tensorflow as tf

raw = tf.raw_ops
_INTEGERS = "int32 int64 uint8 int16 int8 uint16 uint32 uint64".split()


def _apply(names, x, y):
    return [getattr(raw, name)(x=x, y=y) for name in names.split()]


def _shapes(d):
    rows = d.size()
    return d.pick(
        [(rows, 1, 3), (2, 3)], [(3,), (rows, 3)], [(), (rows, 3)], [(rows, 3), (rows, 3)], [(0, 3), (1,)]
    )


def _corners(d, dtype):
    values = [0, -0.0, 1, -2.5, 3, np.inf, -np.inf, np.nan]
    return d.fed(np.repeat(values, len(values)), dtype), d.fed(values * len(values), dtype)


_COMMON = "AddV2 Sub Mul Div TruncateDiv FloorDiv FloorMod Maximum Minimum"
_COMMON += " Less LessEqual Greater GreaterEqual Equal NotEqual"
_OF_FLOATS = (
    f"{_COMMON} Add RealDiv Mod TruncateMod Pow SquaredDifference DivNoNan MulNoNan Xdivy Xlogy Xlog1py Atan2"
)


def floats(d):
    dtype = d.each("float32", "float64")
    x, y = (d.floats(*shape, dtype=dtype) for shape in _shapes(d))
    near = raw.ApproximateEqual(x=x, y=tf.round(x), tolerance=0.25)
    return (
        *_apply(_OF_FLOATS, x, y),
        near,
        tf.add_n([x, x * x, x]),
        raw.AccumulateNV2(inputs=[y, y], shape=y.shape),
    )


def corners(d):
    return _apply(_OF_FLOATS, *_corners(d, d.each("float32", "float64")))


def next_after(d):
    d.tolerance, (x, y) = 0, _corners(d, d.each("float32", "float64"))
    return raw.NextAfter(x1=x, x2=y)


def integers(d):
    dtype = d.each(*_INTEGERS)
    limits, shapes = np.iinfo(dtype), _shapes(d)
    x = d.tensor(lambda s: d.random.integers(limits.min + 1, limits.max, s, dtype), *shapes[0], dtype=dtype)
    y = d.tensor(lambda s: d.random.choice([-7, -1, 1, 3, 9, 70], s), *shapes[1], dtype=dtype)
    names = f"{_COMMON} BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift"
    return _apply(
        f"{names} Mod TruncateMod SquaredDifference" if dtype in ("int32", "int64") else names, x, y
    )


def integer_power(d):
    dtype = d.each("int64", "int32")
    x = d.ints(d.size(), 3, dtype=dtype)
    return x**2, x**0, x**19, x ** d.ints(3, low=0, high=70, dtype=dtype)


def complex_arithmetic(d):
    x, y = (
        d.complex(*shape, dtype="float64") * tf.cast(d.bools(*shape), tf.complex128) for shape in _shapes(d)
    )
    safe = _apply("AddV2 Sub Mul SquaredDifference DivNoNan MulNoNan Equal NotEqual", x, y)
    others = _apply("RealDiv Xdivy Xlogy Xlog1py Pow", x, y + (0.004 + 0.004j))
    return *safe, *others, tf.add_n([x, x]), tf.where(d.bools(3), x, y), tf.ones_like(x), tf.zeros_like(y)


def logic(d):
    x, y = (d.bools(*shape) for shape in _shapes(d))
    words = d.strings(d.size(), 2, choices=["", "a", "é"]), d.strings(2, choices=["", "a"])
    unlike = raw.NotEqual(x=d.floats(2), y=d.floats(3), incompatible_shape_error=False)
    return *_apply("LogicalAnd LogicalOr Equal NotEqual", x, y), ~x, *_apply("Add Equal", *words), unlike


def select(d):
    rows, dtype = d.size(), d.each("float32", "bool", "int64", "int16")
    x, y = (d.ints(rows, 3, 3, low=-1, high=1, dtype=dtype) for _ in range(2))
    conditions = d.bools(), d.bools(rows), d.bools(rows, 3, 3), tf.constant(d.flag())
    anything = tf.reshape(x, tf.shape(x)[: d.fed(3, "int32")])
    return (
        *(raw.Select(condition=c, x=x, y=y) for c in conditions),
        raw.Select(condition=conditions[1], x=anything, y=y),
        tf.where(d.bools(3), x, y[0]),
    )


def clip(d):
    x = d.ints(d.size(), 3, dtype=d.each("float32", "int64", "int32"))
    return [
        raw.ClipByValue(t=x, clip_value_min=low, clip_value_max=high)
        for low, high in ((-2, 3), (x - 1, -x), (4, 1))
    ]


def bias(d):
    x, bias = d.floats(d.size(), *[3] * d.each(3, 2, 4)), d.floats(3)
    formats = "NHWC", "NCHW"
    gradients = [raw.BiasAddGrad(out_backprop=x, data_format=name) for name in formats]
    return (
        *(raw.BiasAdd(value=x, bias=bias, data_format=name) for name in formats),
        raw.BiasAddV1(value=x, bias=bias),
        *gradients,
    )


integers.draws = 4
