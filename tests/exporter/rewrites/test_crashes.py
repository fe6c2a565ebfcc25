"""Inputs that would kill onnxruntime's process get an answer or an error from an export."""

import itertools

import numpy as np
import onnx
import onnxruntime
import pytest

import graphferry
from graphferry import ir
from graphferry.ir import ops
from graphferry.server.repository.outline import read_outline

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.normal(size=shape).astype("float32")


def session(model, *, is_optimized=True):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if not is_optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


class Exported:
    """A graph in ONNX's text form, as it was written and as it is exported."""

    def __init__(self, folder, graph, opset=21, **weights):
        self.source = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {graph}')
        self.source.graph.initializer.extend(onnx.numpy_helper.from_array(w, n) for n, w in weights.items())
        onnx.save(self.source, folder / "source.onnx")
        self.model = onnx.load(graphferry.export(folder / "source.onnx", folder / "out", opset=opset).path)
        self.op_types = [node.op_type for node in self.model.graph.node]
        self._session = session(self.model)

    def run(self, **feeds):
        return self._session.run(None, feeds)

    def check_unchanged(self, **feeds):
        for got, want in zip(self.run(**feeds), session(self.source).run(None, feeds), strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5, strict=True)

    def why_not_batchable(self):
        return read_outline(self.model.SerializeToString(), has_user_library=False).why_not_batchable


@pytest.mark.parametrize(("kind", "dtype"), [("int32", np.int32), ("int64", np.int64)])
def test_the_lowest_integer_over_minus_one_wraps_round(kind, dtype, tmp_path):
    graph = f"({kind}[N] a, {kind}[N] b) => ({kind}[N] q, {kind}[N] r) {{ q = Div(a, b) r = Mod(a, b) }}"
    exported = Exported(tmp_path, graph)
    lowest = int(np.iinfo(dtype).min)
    pairs = list(itertools.product([lowest, lowest + 1, -7, 0, 7, -lowest - 1], [lowest, -2, -1, 1, 3]))
    a, b = np.array(pairs, dtype).T
    quotients, remainders = exported.run(a=a, b=b)
    exact = [abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1) for x, y in pairs]
    assert quotients.tolist() == [lowest if q == -lowest else q for q in exact]
    assert remainders.tolist() == [x % y for x, y in pairs]
    assert exported.why_not_batchable() is None
    with pytest.raises(Exception, match="by zero"):
        exported.run(a=a, b=b * 0)


def test_a_constant_minus_one_is_safe_to_run_and_to_fold(tmp_path):
    lowest = np.array([-(2**31), 6], "int32")
    graph = "(int32[2] a) => (int32[2] q, int32[2] folded) { q = Div(a, b) folded = Div(c, b) }"
    exported = Exported(tmp_path, graph, b=np.array([-1, 2], "int32"), c=lowest)
    assert [y.tolist() for y in exported.run(a=lowest)] == [[-(2**31), 3]] * 2


@pytest.mark.parametrize(
    "nodes",
    [
        "y = Div(a, two)",
        "y = Mod(two, a)",
        "n = Shape(a) m = Mul(n, two) y = Div(a, m)",
        "b = Abs(a) y = Div(a, b)",
        "b = Max(a, two) y = Mod(a, b)",
        "n = Shape(a) m = Sub(n, two) y = Div(m, a)",
    ],
)
def test_a_division_that_cannot_trap_has_no_guard(nodes, tmp_path):
    exported = Exported(tmp_path, f"(int64[N] a) => (int64[N] y) {{ {nodes} }}", two=np.array([2]))
    assert "Equal" not in exported.op_types


@pytest.mark.parametrize(
    "nodes",
    [
        "y = Div(lowest, a)",
        "n = Shape(a) m = Sub(n, two) y = Div(lowest, m)",
        "n = Shape(a) m = Mul(n, lowest) b = Min(a, two) y = Div(m, b)",
    ],
)
def test_constants_and_sizes_can_trap_too(nodes, tmp_path):
    constants = {"lowest": np.array([-(2**63)])} | ({"two": np.array([2])} if "two" in nodes else {})
    exported = Exported(tmp_path, f"(int64[N] a) => (int64[M] y) {{ {nodes} }}", **constants)
    assert exported.run(a=np.array([-1]))[0].tolist() == [-(2**63)]


def recurrent(folder, op_type, shape, opset=21):
    rows = 2 * {"GRU": 3, "LSTM": 4}[op_type]
    graph = f"""(float[{shape}, 3] x, float[{shape[0]}, 2, 2] first)
    => (float[?, ?, 2, 2] y, float[?, 2, 2] last) {{
        steps = Transpose<perm = [1, 0, 2]>(x)
        state = Transpose<perm = [1, 0, 2]>(first)
        all, end = {op_type}<hidden_size = 2, direction = "bidirectional">(steps, w, r, , , state)
        y = Transpose<perm = [2, 0, 1, 3]>(all)
        last = Transpose<perm = [1, 0, 2]>(end)
    }}"""
    return Exported(folder, graph, opset, w=normal(2, rows, 3), r=normal(2, rows, 2))


@pytest.mark.parametrize(("op_type", "opset"), [("GRU", 21), ("LSTM", 21), ("GRU", 13)])
def test_a_recurrent_layer_takes_no_rows_and_no_steps(op_type, opset, tmp_path):
    exported = recurrent(tmp_path, op_type, "N, T", opset)
    exported.check_unchanged(x=normal(3, 4, 3), first=normal(3, 2, 2))
    for rows, steps in ((0, 4), (0, 0), (3, 0)):
        first = normal(rows, 2, 2)
        y, last = exported.run(x=normal(rows, steps, 3), first=first)
        assert y.shape == (rows, steps, 2, 2)
        np.testing.assert_array_equal(last, np.zeros_like(first), strict=True)
    assert exported.why_not_batchable() is None


def test_a_recurrent_layer_of_fixed_sizes_has_no_guard(tmp_path):
    assert "GRU" in recurrent(tmp_path, "GRU", "1, 4").op_types


@pytest.mark.parametrize(
    ("attributes", "image", "expected"),
    [
        ("strides = [2]", [0], [1]),
        ("strides = [2], dilations = [2], pads = [1, 0], output_padding = [1]", [0], [3]),
        ("strides = [2, 2, 2], pads = [0, 0, 0, 1, 1, 1]", [0, 2, 3], [0, 4, 6]),
        ('strides = [2, 1, 2], auto_pad = "SAME_UPPER"', [2, 0, 3], [4, 0, 6]),
        ("strides = [1, 1, 1]", [2, 0, 3], [4, 2, 5]),
    ],
)
def test_a_transposed_convolution_of_no_pixels_gives_its_bias(attributes, image, expected, tmp_path):
    sizes = ", ".join("?" * len(image))
    graph = f"""(float[N, 2, {sizes}] x) => (float[N, 4, {sizes}] y) {{
        y = ConvTranspose<group = 2, {attributes}>(x, w, bias)
    }}"""
    bias = normal(4)
    exported = Exported(tmp_path, graph, w=normal(2, 2, *[3] * len(image)), bias=bias)
    exported.check_unchanged(x=normal(2, 2, *[3] * len(image)))
    (y,) = exported.run(x=normal(1, 2, *image))
    np.testing.assert_array_equal(
        np.moveaxis(y, 1, -1), np.broadcast_to(bias, (1, *expected, 4)), strict=True
    )
    assert exported.why_not_batchable() is None


def test_an_instance_norm_in_float16_takes_no_pixels(tmp_path):
    graph = "(float16[N, 1, W] x) => (float16[N, 1, W] y) { y = InstanceNormalization(x, one, one) }"
    exported = Exported(tmp_path, graph, one=np.ones(1, "float16"))
    assert exported.run(x=np.ones((1, 1, 0), "float16"))[0].shape == (1, 1, 0)


def test_distinct_slices_that_are_empty_are_an_error(tmp_path):
    exported = Exported(tmp_path, "(float[N, M] x) => (float[K, M] y) { y = Unique<axis = 0>(x) }")
    exported.check_unchanged(x=np.ones((3, 2), "float32"))
    exported.check_unchanged(x=np.ones((0, 2), "float32"))
    with pytest.raises(Exception, match="slices to compare are empty"):
        exported.run(x=np.ones((2, 0), "float32"))


def pooled(folder, nodes, sizes="H, W"):
    graph = f"""(float[N, {sizes}, 3] x) => (float[N, 16, ?, ?] y) {{
        image = Transpose<perm = [0, 3, 1, 2]>(x)
        a = Conv<strides = [2, 1], pads = [1, 0, 1, 0]>(image, first)
        {nodes}
    }}"""
    weights = {"first": normal(16, 3, 3, 3)} | ({"w": normal(16, 16, 3, 3)} if ", w)" in nodes else {})
    return Exported(folder, graph, **weights)


@pytest.mark.parametrize(
    "nodes",
    [
        "y = MaxPool<kernel_shape = [3, 3], strides = [2, 2]>(a)",
        "b = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(a) y = AveragePool<kernel_shape = [2, 3]>(b)",
        """b = MaxPool<kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1>(a)
        c = Conv<pads = [1, 1, 1, 1]>(b, w) d = Relu(c) e = Add(b, d)
        y = MaxPool<kernel_shape = [2, 2]>(e)""",
    ],
)
def test_exactly_the_pictures_that_a_pool_leaves_nothing_of_are_refused(nodes, tmp_path):
    exported = pooled(tmp_path, nodes)
    plain = session(exported.source, is_optimized=False)
    outcomes = set()
    for sizes in [(side, 12) for side in range(3, 12)] + [(12, side) for side in range(3, 12)]:
        x = normal(1, *sizes, 3)
        try:
            (expected,) = plain.run(None, {"x": x})
        except Exception:
            expected = np.empty(0)
        outcomes.add(bool(expected.size))
        if expected.size:
            np.testing.assert_allclose(exported.run(x=x)[0], expected, rtol=1e-4, atol=1e-3)
        else:
            with pytest.raises(Exception, match="too small for a pool"):
                exported.run(x=x)
    assert outcomes == {True, False}
    assert exported.op_types.count("Shape") == 1
    assert exported.why_not_batchable() is None


@pytest.mark.parametrize(
    ("attributes", "sizes"),
    [
        ("kernel_shape = [2, 2], strides = [2, 2]", "H, W"),
        ("kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]", "H, W"),
        ("kernel_shape = [3, 3]", "9, 9"),
    ],
)
def test_a_pool_that_always_leaves_pixels_has_no_guard(attributes, sizes, tmp_path):
    assert pooled(tmp_path, f"y = MaxPool<{attributes}>(a)", sizes).op_types == [
        "Transpose",
        "Conv",
        "MaxPool",
    ]


def test_a_session_is_guarded_too():
    with ir.Program() as program:
        y = ops.div(ir.data("a", ("n",), "int64"), ir.data("b", ("n",), "int64"))
    feeds = {"a": np.array([-(2**63)]), "b": np.array([-1])}
    assert graphferry.Session(program).run(feeds, [y])[0].tolist() == [-(2**63)]
