"""Files that onnxruntime's optimizer gets wrong give NumPy's answer, and others keep every pass."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest

from graphferry.runtime.errors import RuntimeFailure
from graphferry.runtime.runner import Runner

RANDOM = np.random.default_rng(0)
A = RANDOM.normal(size=(3, 3)).astype("float32")
V = np.array([1, 2, 4], "float32")
X = RANDOM.normal(size=(2, 3, 4)).astype("float32")


def parse(text, opset=17):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]> g {text}')


def norm(centred="Sub(a, mean)", exponent=2, keepdims=1):
    return f"""(float[3,3] a) => (float[3,3] y)
        <float e = {{{exponent}}}, float epsilon = {{0.01}}, float[3] g = {{1,2,4}}> {{
        mean = ReduceMean<axes=[-1], keepdims={keepdims}>(a)  c = {centred}  p = Pow(c, e)
        variance = ReduceMean<axes=[-1], keepdims={keepdims}>(p)  t = Add(variance, epsilon)  d = Sqrt(t)
        n = Div(c, d)  w = Mul(n, g)  y = Add(w, g) }}"""


def normalized(c, exponent=2, keepdims=True):
    return c / np.sqrt((c**exponent).mean(1, keepdims=keepdims) + 0.01) * V + V


REVERSE = "i = Range(n, m, m)  y = Gather(a, i)"
FAULTY = {
    "mean minus x": (parse(norm("Sub(mean, a)")), {"a": A}, normalized(A.mean(1, keepdims=True) - A)),
    "fourth power": (parse(norm(exponent=4)), {"a": A}, normalized(A - A.mean(1, keepdims=True), 4)),
    "axes not kept": (parse(norm(keepdims=0)), {"a": A}, normalized(A - A.mean(1), keepdims=False)),
    "falling range": (
        parse(f"(float[N,3] a, int64 n) => (float[?,3] y) <int64 m = {{-1}}> {{ {REVERSE} }}"),
        {"a": A, "n": np.array(2)},
        A[::-1],
    ),
    "falling range behind a copy, in a branch": (
        parse("""(float[N,3] a, int64 n, bool b) => (float[?,3] y) <int64 m = {-1}> { y = If(b) <
            then_branch = t () => (float[?,3] z) { i = Range(n, m, m)  j = Identity(i)  z = Gather(a, j) },
            else_branch = e () => (float[?,3] w) { w = Abs(a) }> }"""),
        {"a": A, "n": np.array(2), "b": np.array(True)},
        A[::-1],
    ),
    "falling range in a function": (
        parse(f"""(float[N,3] a, int64 n) => (float[?,3] y) <int64 m = {{-1}}> {{ y = local.f(a, n, m) }}
            <domain: "local", opset_import: ["": 17]> f (a, n, m) => (y) {{ {REVERSE} }}"""),
        {"a": A, "n": np.array(2)},
        A[::-1],
    ),
    "transposed matrix by vector": (
        parse("(float[3,3] a, float[3] v) => (float[3] y) { t = Transpose(a)  y = MatMul(t, v) }"),
        {"a": A, "v": V},
        A.T @ V,
    ),
    "padding by axes": (
        parse(
            """(float[2,3,4] x) => (float[?,?,?] y) <int64[2] p = {1,2}, int64[1] k = {1}> {
            t = Transpose<perm=[0,2,1]>(x)  u = Pad(t, p, , k)  y = Transpose<perm=[0,2,1]>(u) }""",
            opset=18,
        ),
        {"x": X},
        np.pad(X, [(0, 0), (0, 0), (1, 2)]),
    ),
    "reciprocal with an axis": (
        parse("(float[3] v) => (float[?,?] y) <float[1,1] k = {1}> { q = Div(k, v)  y = Mul(q, v) }"),
        {"v": V},
        np.ones((1, 3), "float32"),
    ),
    "reciprocal of integers": (
        parse("(int32[2] a, int32[2] b) => (int32[2] y) <int32 k = {1}> { q = Div(k, b)  y = Mul(q, a) }"),
        {"a": np.array([6, 6], "int32"), "b": np.array([1, 2], "int32")},
        np.array([6, 0]),
    ),
    "scales that keep a product finite": (
        parse("(float[3,3] a) => (float[3,3] y) <float s = {1e-20}> { b = Mul(a, s)  y = MatMul(b, b) }"),
        {"a": A * 1e20},
        A @ A,
    ),
    "a reshaped shape": (
        parse(
            """(float[3,3] a, int64[1,2] s) => (float[1,9] y) <int64[1] k = {2}> {
            t = Reshape(s, k)  y = Reshape(a, t) }""",
            opset=21,
        ),
        {"a": A, "s": np.array([[1, 9]])},
        A.reshape(1, 9),
    ),
    "a tiny float64": (
        parse("(double[1] a) => (double[1] y) <double c = {1e-60}> { x=Abs(a) b=Add(x, c) y=Sign(b) }"),
        {"a": np.zeros(1)},
        np.ones(1),
    ),
}


def is_right(got, expected):
    return got.shape == expected.shape and np.allclose(got, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", FAULTY)
def test_a_faulty_pass_is_turned_off(name):
    model, feeds, expected = FAULTY[name]
    assert is_right(Runner(model.SerializeToString()).run(None, feeds)[0], expected)


@pytest.mark.parametrize("name", FAULTY)
def test_stock_onnxruntime_still_has_the_fault(name):
    """When this fails after an upgrade, and the oldest supported release is mended too, drop the matcher."""
    model, feeds, expected = FAULTY[name]
    try:
        stock = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
        got = stock.run(None, feeds)[0]
    except Exception:
        got = np.array([])
    assert not is_right(got, expected)


def test_a_fault_is_found_without_a_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    model, feeds, expected = FAULTY["falling range"]
    assert is_right(Runner(model.SerializeToString()).run(None, feeds)[0], expected)


def test_token_ids_of_any_rank_are_kept_from_the_pass_that_crashes_on_them():
    text = """(int64[] ids) => (float[] y) <float[2,2] table = {1,2,3,4}> {
        words = Gather(table, ids)  total = Add(words, words)  y = Softmax(total) }"""
    assert Runner(parse(text, opset=12).SerializeToString()).options.passes_off == ["EmbedLayerNormFusion"]


def test_a_true_layer_norm_keeps_every_pass():
    assert not Runner(parse(norm()).SerializeToString()).options.passes_off


def test_only_the_faulty_pass_is_turned_off():
    model = FAULTY["falling range"][0]
    assert Runner(model.SerializeToString()).options.passes_off == ["GatherToSliceFusion"]


@pytest.mark.parametrize("apart", [False, True])
def test_large_weights_stay_constants_for_the_search(apart, tmp_path):
    model = parse("""(float[1,32,1,1] x) => (float[1,32,1,1] y) <float s = {0.01}, int8 z = {0}> {
        q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)  c = Conv(d, w)
        r = QuantizeLinear(c, s, z)  y = DequantizeLinear(r, s, z) }""")
    weights = np.diag([100] + [0.3] * 31).astype("float32")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights[..., None, None], "w"))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=apart)
    (y,) = Runner(tmp_path / "model.onnx").run(None, {"x": np.ones((1, 32, 1, 1), "float32")})
    np.testing.assert_allclose(y.ravel(), [1.27] + [0.3] * 31, rtol=1e-5)


def test_a_node_that_breaks_its_schema_is_refused_plainly():
    model = parse("(float[3,3] a) => (float[3,3] y) { t = Transpose<perm=1>(a)  y = MatMul(t, a) }")
    with pytest.raises(RuntimeFailure, match="perm"):
        Runner(model.SerializeToString())
