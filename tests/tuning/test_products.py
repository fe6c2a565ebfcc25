"""Convolutions and matrix products give onnxruntime's answers with our kernels in their places."""

import itertools

import numpy as np
import pytest
from onnx import numpy_helper

from graphferry.runtime.tuning import machine
from graphferry.runtime.tuning.forced import plain_and_tuned
from graphferry.runtime.tuning.graph import TUNED
from graphferry.runtime.tuning.matchers.linear import linear
from graphferry.runtime.tuning.matchers.winograd import transposed_winograd, winograd
from support.native_tuned import needs_kernels
from support.onnx_models import floats, parsed

pytestmark = [
    needs_kernels,
    pytest.mark.skipif(machine.block_width() is None, reason="onnxruntime has no blocked layout"),
]

SAME = "<pads = [1, 1, 1, 1]>"


def tuned_op_types(body, shape, x=None, **constants):
    """Compare the answers, and return the tuned model's ops but for changes of layout."""
    sizes = f"n, {shape[1]}, h, w" if len(shape) == 4 else ", ".join("abc"[: len(shape)])
    model = parsed(f"net (float[{sizes}] x) => (float[] y) {{ {body} }}")
    for name, given in constants.items():
        array = floats(*given) / 8 if isinstance(given, tuple) else np.asarray(given)
        if f"{name}," in body or f"{name})" in body:
            model.graph.initializer.append(numpy_helper.from_array(array, name))
    pair = plain_and_tuned(model.SerializeToString(), [transposed_winograd, winograd, linear])
    feeds = {"x": floats(*shape) if x is None else x}
    (expected,), (actual,) = (runner.run(None, feeds) for runner in (pair.plain, pair.tuned))
    largest = np.abs(expected).max(initial=0, where=np.isfinite(expected))
    np.testing.assert_allclose(actual, expected, 0, 1e-5 * largest, strict=True)
    return sorted(name.removeprefix(TUNED) for name in pair.op_types.elements() if "Reorder" not in name)


@pytest.mark.parametrize(
    "body",
    [
        "y = Conv (x, w)",
        "y = Conv <pads = [0, 2, 3, 1]> (x, w, b)",
        'y = Conv <auto_pad = "SAME_LOWER"> (x, w, b)',
        'y = Conv <auto_pad = "VALID"> (x, w, b)',
        *(
            f"c = Conv {SAME} (x, w, b)  {rest}"
            for rest in [
                "y = Relu(c)",
                "y = Clip(c, low, high)",
                "y = LeakyRelu <alpha = 0.3> (c)",
                "y = HardSigmoid <alpha = 0.3, beta = 0.4> (c)",
                "y = HardSwish(c)",
                "y = Sigmoid(c)",
                "s = Sigmoid(c)  y = Mul(c, s)",
            ]
        ),
    ],
)
def test_convolutions_with_their_activations(body):
    constants = {"w": (22, 36, 3, 3), "b": (22,), "low": np.float32(-0.5), "high": np.float32(1)}
    assert tuned_op_types(body, (2, 36, 13, 10), **constants) == ["Winograd"]


def test_a_residual_sum_comes_before_the_activation():
    body = f"a = Conv {SAME} (x, w, b)  r = Relu(a)  c = Conv {SAME} (r, w)  s = Add(c, r)  y = Relu(s)"
    assert tuned_op_types(body, (1, 32, 12, 12), w=(32, 32, 3, 3), b=(32,)) == ["Winograd"] * 2


@pytest.mark.parametrize(
    ("body", "channels", "filters"),
    [
        ("y = Conv <strides = [1, 2]> (x, w)", 32, (32, 32, 3, 3)),
        ("y = Conv <dilations = [2, 1]> (x, w)", 32, (32, 32, 3, 3)),
        ("y = Conv <group = 2> (x, w)", 32, (32, 16, 3, 3)),
        ("y = Conv (x, w)", 32, (32, 32, 1, 9)),
        ("y = Conv (x, w)", 3, (32, 3, 3, 3)),
        ("c = Conv (x, w)  y = Tanh(c)", 32, (32, 32, 3, 3)),
        ("y = ConvTranspose <strides = [2, 2], pads = [1, 1, 1, 1]> (x, w)", 128, (128, 64, 4, 4)),
        ("y = ConvTranspose <strides = [2, 2]> (x, w)", 32, (32, 32, 4, 4)),
        ("y = ConvTranspose <strides = [2, 2], pads = [1, 1, 1, 1]> (x, w)", 18, (18, 32, 4, 4)),
        ("y = ConvTranspose <strides = [2, 2], pads = [1, 1, 1, 1], group = 2> (x, w)", 32, (32, 16, 4, 4)),
    ],
)
def test_other_convolutions_are_left_alone(body, channels, filters):
    assert tuned_op_types(body, (1, channels, 12, 12), w=filters) == []


def test_transposed_convolutions_that_double_the_size():
    matched = []
    for size, extra, before in itertools.product((4, 5, 6), (0, 1), range(3)):
        if (after := size + extra - 2 - before) >= 0:
            attributes = f"strides = [2, 2], pads = [{before}, 1, {after}, 1], output_padding = [{extra}, 0]"
            body = f"c = ConvTranspose <{attributes}> (x, w, b)  y = Relu(c)"
            if tuned_op_types(body, (2, 20, 9, 7), w=(20, 18, size, 4), b=(18,)) == ["Winograd"]:
                matched.append((size, before, after))
    assert {(4, 1, 1), (4, 2, 1), (5, 1, 2), (6, 2, 2)} <= set(matched)


def test_an_infinity_spreads_no_further_through_a_transposed_convolution():
    x = floats(1, 16, 12, 12)
    x[0, 3, 5, 6] = np.inf
    body = "y = ConvTranspose <strides = [2, 2], pads = [1, 1, 1, 2]> (x, w)"
    assert tuned_op_types(body, x.shape, x, w=(16, 24, 4, 5)) == ["Winograd"]


@pytest.mark.parametrize("shape", [(0, 32, 5, 5), (1, 32, 1, 1), (3, 32, 1, 9)])
def test_the_smallest_inputs(shape):
    body = f"c = Conv {SAME} (x, w)  y = ConvTranspose <strides = [2, 2], pads = [1, 1, 1, 1]> (c, v)"
    assert tuned_op_types(body, shape, w=(32, 32, 3, 3), v=(32, 16, 4, 4)) == ["Winograd"] * 2


MATRICES = {
    "w": (384, 384),
    "b": (384,),
    "heads": (6, 64),
    "row": (1, 384),
    "tall": (384, 1, 1),
    "deep": (1, 1, 1, 384),
    "split": [0, 0, 6, 64],
    "column": [0, 0, 384, 1],
    "width": [384],
}


@pytest.mark.parametrize(
    ("body", "others"),
    [
        ("y = MatMul(x, w)", []),
        ("m = MatMul(x, w)  y = Add(b, m)", []),
        ("m = MatMul(x, w)  a = Add(m, b)  g = Gelu(a)  y = Add(x, g)", []),
        ('m = MatMul(x, w)  a = Add(m, b)  y = Gelu <approximate = "tanh"> (a)', []),
        ("m = MatMul(x, w)  y = com.microsoft.FastGelu(m, b)", []),
        ("m = MatMul(x, w)  y = com.microsoft.FastGelu(m)", []),
        ("m = MatMul(x, w)  y = com.microsoft.QuickGelu(m)", ["com.microsoft.QuickGelu"]),
        ("m = MatMul(x, w)  y = LeakyRelu(m)", []),
        ("m = MatMul(x, w)  a = Add(m, x)  y = Relu(a)", ["Relu"]),
        ("m = MatMul(x, w)  a = Add(m, b)  y = Mul(a, m)", ["Add", "Mul"]),
        ("m = MatMul(x, w)  y = Add(m, m)", ["Add"]),
        ("m = MatMul(x, w)  y = Add(m, tall)", []),
        ("m = MatMul(x, w)  y = Add(m, deep)", []),
        ("y = com.microsoft.FusedMatMul <alpha = 0.5, transB = 1> (x, w)", []),
        ("m = MatMul(x, w)  r = Reshape(m, split)  a = Add(r, heads)  y = Relu(a)", ["Reshape"]),
        ("m = MatMul(x, w)  r = Reshape(m, column)  y = Add(r, b)", ["Add", "Reshape"]),
        (
            "m = MatMul(x, w)  s = Shape <end = 2> (x)  c = Concat <axis = 0> (s, width)"
            "  r = Reshape(m, c)  a = Add(r, b)  y = Gelu(a)",
            ["Concat", "Reshape", "Shape"],
        ),
    ],
)
def test_products_with_what_follows_them(body, others):
    assert tuned_op_types(body, (1, 5, 384), **MATRICES) == sorted(["Linear", *others])


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y = Gemm <alpha = 0.5, beta = 2.0, transB = 1> (x, w, row)", ["Linear"]),
        ("g = Gemm (x, w, b)  y = Relu(g)", ["Linear"]),
        ("g = Gemm (x, w, b)  y = Tanh(g)", []),
        ("y = Gemm <transA = 1> (x, w, b)", []),
        ("g = Gemm (x, w, x)  y = Gelu(g)", ["Gelu", "Linear"]),
        ("g = Gemm (x, w, x)  y = Relu(g)", []),
        ("y = Gemm <beta = 2.0> (x, w, x)", []),
        ("y = MatMul(w, x)", []),
        ("a = MatMul(x, w)  c = Gemm <transB = 1> (a, w)  y = MatMul(c, w)", ["Linear"] * 3),
    ],
)
def test_products_of_matrices(body, expected):
    assert tuned_op_types(body, (384, 384), **MATRICES) == expected


def test_two_products_that_are_added():
    body = "a = MatMul(x, w)  n = Abs(x)  c = MatMul(n, w)  y = Add(a, c)"
    assert tuned_op_types(body, (2, 3, 384), **MATRICES) == ["Abs", "Linear", "Linear"]


def test_small_products_are_left_alone_unless_they_end_in_gelu():
    assert tuned_op_types("y = MatMul(x, w)", (2, 5, 64), w=(64, 128)) == []
    assert tuned_op_types("m = MatMul(x, w)  y = Gelu(m)", (2, 5, 64), w=(64, 128)) == ["Linear"]
