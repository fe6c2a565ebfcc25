"""Every work-around for a missing or faulty kernel, against NumPy or against the float32 kernel."""

import math

import numpy as np
import pytest

from graphferry import ir
from graphferry.ir.onnx.emit import eager

INTEGERS = "int8 uint8 int16 uint16 int32 uint32 int64 uint64".split()
random = np.random.default_rng(0)


def run(op_type, *inputs, **attributes):
    return eager.run(op_type, 1, *inputs, **attributes)[0]


def any_values(dtype, *shape):
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_are_exact_over_their_whole_range(dtype):
    x, y = any_values(dtype, 4, 17), any_values(dtype, 4, 17)
    y[0] = x[0] ^ np.array(1, dtype) << x.itemsize * 4 - 1  # the same high half, and another low one
    low, high = np.sort(any_values(dtype, 2))
    pairs = {
        "Max": (run("Max", x, y), np.maximum(x, y)),
        "Min": (run("Min", x, y), np.minimum(x, y)),
        "Clip": (run("Clip", x, low, high), np.clip(x, low, high)),
        "Relu": (run("Relu", x), np.maximum(x, 0)),
        "Neg": (run("Neg", x), -x),
        "Abs": (run("Abs", x), abs(x)),
        "Sign": (run("Sign", x), np.sign(x)),
        "Mod": (run("Mod", x, y | 1), x % (y | 1)),
        "Where": (run("Where", x < y, x, y), np.minimum(x, y)),
        "ArgMax": (run("ArgMax", x, axis=1, keepdims=0), x.argmax(1)),
        "ArgMin": (run("ArgMin", x, axis=0, keepdims=0), x.argmin(0)),
        "ReduceMax": (run("ReduceMax", x, [1], keepdims=0), x.max(1)),
        "ReduceMin": (run("ReduceMin", x, [0], keepdims=0), x.min(0)),
        "ReduceSum": (run("ReduceSum", x, [1], keepdims=0), x.sum(1, dtype)),
        "TopK": (eager.run("TopK", 2, x, [3], largest=0)[0], np.sort(x)[:, :3]),
        "CumSum": (run("CumSum", x, 1), x.cumsum(1, dtype)),
        "MatMul": (run("MatMul", x, y.T), x @ y.T),
        "Einsum": (run("Einsum", x, y, equation="ij,kj->ik"), x @ y.T),
        "Trilu": (run("Trilu", x), np.triu(x)),
        "Pad": (run("Pad", x, [1, 1, 1, 1]), np.pad(x, 1)),
        "NonZero": (run("NonZero", x & 1), np.stack(np.nonzero(x & 1))),
        "OneHot": (run("OneHot", [1, 0], 2, x[0, :2]), x[0, [[0, 1], [1, 0]]]),
        "Resize": (run("Resize", x, None, None, [8, 17]), x.repeat(2, 0)),
    }
    wrong = [name for name, (got, want) in pairs.items() if got.dtype != want.dtype or (got != want).any()]
    assert wrong == []


SIZES = [
    0,
    1e-300,
    1e-20,
    1e-8,
    0.01,
    0.24,
    0.26,
    0.6,
    1 - 1e-12,
    1,
    1 + 1e-12,
    1.5,
    3,
    6,
    40,
    710,
    1e10,
    1e200,
]
POINTS = np.array([*SIZES, math.inf, math.nan]) * [[1], [-1]]
erfc = np.vectorize(math.erfc)
FUNCTIONS = {
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "Cosh": np.cosh,
    "Erf": np.vectorize(math.erf),
    "Gelu": lambda x: x * erfc(-x / math.sqrt(2)) / 2,
    "Mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "Selu": lambda x: 1.0507009873554805 * np.where(x < 0, 1.6732632423543772 * np.expm1(x), x),
    "Sinh": np.sinh,
    "Softplus": lambda x: np.logaddexp(0, x),
    "Softsign": lambda x: x / (1 + abs(x)),
    "Tan": np.tan,
}


@pytest.mark.parametrize("op_type", FUNCTIONS)
def test_float64_functions_have_float64_accuracy(op_type):
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[op_type](POINTS)
    np.testing.assert_allclose(run(op_type, POINTS), expected, rtol=1e-13, atol=1e-305, strict=True)


IMAGE, WINDOW = (2, 4, 7, 6), {"kernel_shape": [3, 2], "strides": [2, 3]}
LAYERS = [
    ("Conv", [IMAGE, (6, 2, 3, 2), (6,)], {"group": 2, "pads": [1, 0, 2, 1], "dilations": [2, 1], **WINDOW}),
    ("Conv", [(1, 2, 8), (3, 2, 4)], {"auto_pad": "SAME_LOWER", "strides": [3]}),
    ("Conv", [(1, 2, 4, 3, 4), (3, 2, 2, 2, 2)], {"auto_pad": "SAME_UPPER"}),
    ("ConvTranspose", [IMAGE, (4, 3, 3, 2), (6,)], {"group": 2, "output_padding": [1, 2], **WINDOW}),
    ("ConvTranspose", [IMAGE, (4, 1, 3, 2)], {"pads": [1, 0, 2, 1], "dilations": [2, 2], **WINDOW}),
    ("AveragePool", [IMAGE], {"pads": [1, 0, 0, 1], "ceil_mode": 1, **WINDOW}),
    ("AveragePool", [IMAGE], {"pads": [1, 1, 0, 1], "ceil_mode": 1, "count_include_pad": 1, **WINDOW}),
    ("LpPool", [IMAGE], {"p": 3, **WINDOW}),
    ("GlobalMaxPool", [IMAGE], {}),
    ("InstanceNormalization", [IMAGE, (4,), (4,)], {"epsilon": 0.1}),
    ("LRN", [IMAGE], {"size": 3, "alpha": 0.5}),
    ("Gelu", [IMAGE], {"approximate": "tanh"}),
    ("ThresholdedRelu", [IMAGE], {"alpha": 0.5}),
    ("Hardmax", [IMAGE], {"axis": 1}),
    ("Mean", [IMAGE, IMAGE], {}),
]


@pytest.mark.parametrize(("op_type", "shapes", "attributes"), LAYERS)
def test_float64_layers_agree_with_float32(op_type, shapes, attributes):
    inputs = [random.normal(size=shape) for shape in shapes]
    expected = run(op_type, *(x.astype("float32") for x in inputs), **attributes).astype("float64")
    np.testing.assert_allclose(run(op_type, *inputs, **attributes), expected, atol=1e-5, strict=True)


def test_float64_convolution_has_float64_accuracy():
    x, weight = random.normal(size=9), random.normal(size=3)
    y = run("Conv", x[None, None], weight[None, None])
    np.testing.assert_allclose(y[0, 0], np.correlate(x, weight), rtol=1e-13)


@pytest.mark.parametrize(
    ("op_type", "attributes"), [("DepthToSpace", {}), ("DepthToSpace", {"mode": "CRD"}), ("SpaceToDepth", {})]
)
def test_blocks_of_integers_move_as_floats_do(op_type, attributes):
    x = np.arange(2 * 8 * 4 * 6).reshape(2, 8, 4, 6)
    expected = run(op_type, x.astype("float32"), blocksize=2, **attributes).astype("int64")
    np.testing.assert_array_equal(run(op_type, x, blocksize=2, **attributes), expected, strict=True)


def test_strings_move_as_numbers_do():
    x = np.arange(1, 25).reshape(1, 4, 3, 2)
    names = np.array(["", *map(str, x.flat)], object)
    for op_type, others, attributes in [
        ("Gather", [[2, 0]], {"axis": 1}),
        ("Pad", [[1, 2], None, [-2]], {}),
        ("Pad", [[0, 0, 1, 0, 0, 0, 0, 1]], {"mode": "reflect"}),
        ("Trilu", [], {"upper": 0}),
        ("DepthToSpace", [], {"blocksize": 2}),
    ]:
        expected = names[run(op_type, x, *others, **attributes)]
        assert run(op_type, names[x], *others, **attributes).tolist() == expected.tolist(), op_type


@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_strings_are_counted_by_their_shape(shape):
    np.testing.assert_array_equal(run("Size", np.full(shape, "a", object)), math.prod(shape), strict=True)


def test_top_zero_is_empty():
    values, indices = ir.ops.top_k(np.ones((2, 3), "float32"), [0])
    assert (values.shape, indices.shape, indices.dtype) == ((2, 0), (2, 0), np.int64)
