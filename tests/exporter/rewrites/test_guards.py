"""Patterns that onnxruntime's optimizer gets wrong give NumPy's answer, in an export and in `Session`."""

import numpy as np
import onnx
import onnxruntime
import pytest

import graphferry
from graphferry import ir
from graphferry.ir import ops

X = np.random.default_rng(0).normal(size=(4, 4)).astype("float32")
V = np.array([1, 2, 3, 5], "float32")
NEAR_ONE = 1 + 2.0**-30
TINY = 1e-60


def swapped(x):
    return ops.transpose(x, perm=[1, 0])


def fourth_power_norm(x, mean, sqrt, power):
    centred = x - mean(x)
    return centred / sqrt(mean(power(centred)) + np.float32(1e-5)) * V + V


CASES = {
    "vector on the right": (X, lambda x: swapped(x) @ x[0], lambda x: x.T @ x[0]),
    "vector on the left": (X, lambda x: x[0] @ swapped(x), lambda x: x[0] @ x.T),
    "two vectors": (X, lambda x: x[0] @ x[1], lambda x: x[0] @ x[1]),
    "padding by axes": (
        X[:2],
        lambda x: swapped(ops.pad(swapped(x), [1, 2], None, [0])),
        lambda x: np.pad(x, [(0, 0), (1, 2)]),
    ),
    "falling range": (
        X,
        lambda x: ops.gather(x, ops.range(ops.size(x[0]) - ops.cast(x[0, 0] > 0, to=7), -1, -1)),
        lambda x: x[::-1],
    ),
    "reciprocal with an axis": (V, lambda x: np.ones((1, 1), "float32") / x * x, lambda x: 1 / x[None] * x),
    "scales that keep a product finite": (
        X * np.float32(1e20),
        lambda x: (x * 1e-20) @ (x * 1e-20),
        lambda x: (x * 1e-20) @ (x * 1e-20),
    ),
    "fourth power": (
        X,
        lambda x: fourth_power_norm(
            x, lambda t: ops.reduce_mean(t, [-1]), ops.sqrt, lambda t: ops.pow(t, 4.0)
        ),
        lambda x: fourth_power_norm(x, lambda t: t.mean(-1, keepdims=True), np.sqrt, lambda t: t**4),
    ),
}
# The Abs keeps each of these off the model's output, where onnxruntime would leave it alone.
for _name, _compute in {
    "x * c": lambda x: x * NEAR_ONE,
    "c * x": lambda x: NEAR_ONE * x,
    "x / c": lambda x: x / NEAR_ONE,
    "x + c": lambda x: x + TINY,
    "c + x": lambda x: TINY + x,
    "x - c": lambda x: x - TINY,
}.items():
    CASES[_name] = (
        np.array([0.0, 1.0, 3e-60]),
        lambda x, f=_compute: ops.abs(f(ops.abs(x))),
        lambda x, f=_compute: abs(f(abs(x))),
    )


@pytest.mark.parametrize("name", CASES)
def test_the_answer_is_numpys(name, tmp_path):
    x, build, reference = CASES[name]
    with ir.Program() as program:
        y = build(ir.data("x", x.shape, x.dtype))
    path = graphferry.export(program, tmp_path, outputs=[y]).path
    stock = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    tolerance = {"rtol": 1e-15} if x.dtype == "float64" else {"rtol": 1e-5, "atol": 1e-6}
    for got in (stock.run(None, {"x": x})[0], graphferry.Session(program).run({"x": x}, [y])[0]):
        np.testing.assert_allclose(got, reference(x), **tolerance)


@pytest.mark.parametrize(
    "dtypes",
    [
        "float32 float64 float32",
        "int32 int64 int32",
        "bool float32 bool",
        "int16 int64 int32 int16",
        "int32 float32 int32",
        "int64 float64 int64",
        "float64 float32 float64",
    ],
)
def test_a_branch_can_read_casts_that_end_where_they_began(dtypes, tmp_path):
    first, *others = dtypes.split()
    expected = x = np.array([0, 1, 2**24 + 1, 2**53 + 1]).astype(first)
    with ir.Program() as program:
        cast = ir.data("x", x.shape, first)
        for dtype in others:
            cast = ops.cast(cast, to=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
            expected = expected.astype(dtype)
        y = ir.cond(ir.data("flag", (), "bool"), lambda: cast, lambda: cast[:1])
    path = graphferry.export(program, tmp_path, outputs=[y]).path
    stock = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    np.testing.assert_array_equal(stock.run(None, {"x": x, "flag": np.array(True)})[0], expected, strict=True)
