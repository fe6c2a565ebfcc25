import numpy as np
import tensorflow as tf

COMPARISONS = "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL".split()


def functions(d):
    x, positive = d.floats(d.size(), 9), d.floats(d.size(), 3, low=0.1)
    halves = d.fed([-2.5, -1.5, -0.5, 0, 0.5, 1.5, 2.5], "float32")
    return [
        *(d.builtin(name, x) for name in "ABS CEIL COS EXP FLOOR NEG ROUND SIGN SIN SQUARE".split()),
        *(d.builtin(name, positive) for name in "LOG RSQRT SQRT".split()),
        *(d.builtin(name, halves) for name in "ROUND SIGN".split()),
    ]


def float_arithmetic(d):
    rows = d.size()
    x, y, positive = d.floats(rows, 1, 5), d.floats(3, 5), d.floats(rows, 3, 1, low=0.1)
    names = "ADD SUB MUL MAXIMUM MINIMUM SQUARED_DIFFERENCE".split()
    return [
        *(d.builtin(name, x, y) for name in names),
        *(d.builtin(name, x, positive) for name in "DIV FLOOR_DIV FLOOR_MOD".split()),
        *(d.builtin(name, x, [-0.7]) for name in "DIV FLOOR_DIV FLOOR_MOD".split()),
        *(d.builtin(name, d.fed([1, 3, -1, 0.7], "float32"), 0.1) for name in ("FLOOR_DIV", "FLOOR_MOD")),
        *(d.builtin(name, x, y, out="bool") for name in COMPARISONS),
        d.builtin("POW", positive, y),
        d.builtin("POW", x, 3.0),
        d.builtin("ATAN2", y, d.floats(3, 5)),
        d.builtin("ADD_N", y, d.floats(3, 5), y),
    ]


def integer_arithmetic(d):
    dtype = ("int32", "int64", "int16", "int8")[d.number // 2 % 4 if d.number > 1 else d.number]
    x, y = d.ints(d.size(), 1, 4, dtype=dtype), d.ints(3, 4, dtype=dtype)
    divisor = d.fed([3, -2, 1, -7], dtype)
    with_kernels = {
        "int32": "ADD SUB MUL MAXIMUM MINIMUM SQUARED_DIFFERENCE",
        "int64": "ADD SUB MUL MAXIMUM MINIMUM",
    }
    results = [d.builtin(name, x, y) for name in with_kernels.get(dtype, "MAXIMUM MINIMUM").split()]
    results.append(d.builtin("FLOOR_MOD", x, divisor))
    if dtype != "int64":
        results.append(d.builtin("FLOOR_DIV", x, divisor))
    if dtype in with_kernels:
        results += [d.builtin("NEG", x), *(d.builtin(name, x, y, out="bool") for name in COMPARISONS)]
    if dtype == "int32":
        results += [d.builtin("DIV", x, divisor), d.builtin("POW", x, d.fed([0, 1, 2, 9], dtype))]
        results += [d.builtin("ABS", x), d.builtin("SIGN", x), d.builtin("ADD_N", y, y, y)]
    return results


integer_arithmetic.draws = 7


def fused_activations(d):
    x, whole = d.floats(d.size(), 4, low=-8, high=8), d.ints(d.size(), 4, dtype="int32")
    return [
        d.builtin(name.upper(), a, b, options=f"{name}Options", fused_activation_function=activation)
        for name, activation in (("Add", "RELU"), ("Sub", "RELU6"), ("Mul", "RELU_N1_TO_1"), ("Div", "RELU6"))
        for a, b in ((x, 0.7), (whole, -2))
    ]


def logic(d):
    rows = d.size()
    p, q, words = d.bools(rows, 1), d.bools(3), d.strings(rows, choices=["a", "", "ab"])
    dtype = d.each("float32", "int32", "int64", "int16", "uint8", "bool")
    x, y = d.ints(rows, 3, low=0, dtype=dtype), d.ints(rows, 3, low=0, dtype=dtype)
    return [
        *(d.builtin(name, p, q) for name in "LOGICAL_AND LOGICAL_OR EQUAL NOT_EQUAL".split()),
        d.builtin("LOGICAL_NOT", p),
        d.builtin("NOT_EQUAL", words, d.strings(rows, choices=["a", "ab"]), out="bool"),
        *(d.builtin("SELECT", d.bools(*shape), x, y, out=dtype) for shape in ((), (rows,), (rows, 3))),
        d.builtin("SELECT_V2", q, x, d.ints(2, 1, 1, low=0, dtype=dtype), out=dtype),
    ]


def bits(d):
    results = []
    for dtype in ("int8", "uint8", "int16", "uint16", "int32", "uint32"):
        limits = np.iinfo(dtype)
        x = d.ints(d.size(), 4, low=limits.min, high=limits.max, dtype=dtype)
        counts = d.ints(4, low=max(limits.min, -1), high=limits.bits + 1, dtype=dtype)
        results += [d.builtin("BITWISE_XOR", x, counts), d.builtin("RIGHT_SHIFT", x, counts)]
    return results


def stablehlo_arithmetic(d):
    rows, names = d.size(), "ADD MULTIPLY MAXIMUM MINIMUM".split()
    floats, wholes = ([d.ints(rows, 3, dtype=dtype) for _ in range(2)] for dtype in ("float32", "int32"))
    return [
        *(d.builtin(f"STABLEHLO_{name}", *pair) for name in names for pair in (floats, wholes)),
        d.builtin("STABLEHLO_AND", *wholes),
        d.builtin("STABLEHLO_AND", d.bools(rows), d.bools(rows)),
        d.builtin("STABLEHLO_SHIFT_LEFT", wholes[0], d.ints(rows, 3, low=0, high=31, dtype="int32")),
    ]


def casts(d):
    x, whole = d.floats(d.size(), 5, low=-100, high=100), d.ints(d.size(), 5, low=-999, high=999)
    beyond = d.fed([-1e30, -3e9, -4e4, -129.5, -0.9, 127.5, 255.5, 300, 7e4, 2**31, 2**63, np.nan], "float32")
    integers = "int8 uint8 int16 uint16 int32 uint32 int64".split()
    return [
        *(d.builtin("CAST", source, out=dtype) for dtype in integers for source in (beyond, whole)),
        *(d.builtin("CAST", x, out=dtype) for dtype in ("int32", "bool", "float16", "float64")),
        d.builtin("CAST", d.bools(3), out="float32"),
        d.builtin("CAST", d.floats(3, dtype="float16"), out="int32"),
        d.builtin("CAST", whole, out="float32", options="CastOptions", in_data_type="INT64"),
        *(d.builtin("BITCAST", x, out=dtype) for dtype in ("int32", "uint8")),
        d.builtin("BITCAST", d.ints(d.size(), 2, dtype="int16"), out="uint32"),
    ]


def levels(d):
    x, limits = d.floats(d.size(), 9), {"min": d.float(-3, 0.5), "max": d.float(1, 3)}
    buckets = {"out": "int32", "options": "BucketizeOptions", "boundaries": [-2.0, 0.0, 0.0, 1.5, 3.0]}
    return [
        d.builtin("FAKE_QUANT", x, options="FakeQuantOptions", num_bits=d.pick(4, 8), **limits),
        *(d.builtin("BUCKETIZE", y, **buckets) for y in (x, d.ints(d.size(), 6, low=-3, high=3))),
    ]


def converted_arithmetic(d):
    x, whole = d.floats(d.size(), 4), d.ints(d.size(), 4, dtype="int32")
    return [
        tf.clip_by_value(x * 2 - 1, -1.0, 1.0),
        tf.where(x > 0, tf.math.log1p(tf.abs(x)), tf.math.softplus(x)),
        tf.cast(whole // 3 + whole % -4, tf.float32) / 2,
        tf.cast(tf.round(x * 3), tf.int32),
    ]
