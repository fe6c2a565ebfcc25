"""`--precision int8`: its layers against the same arithmetic in NumPy, and against float32."""

from collections import Counter

import numpy as np
import onnx
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import graphferry
from graphferry import ir, pipelines
from graphferry.custom_ops import tuned
from graphferry.exporter.rewrites import constants
from graphferry.ir import ops
from graphferry.protos import onnx_outline
from graphferry.runtime.runner import Runner
from graphferry.runtime.tuning import machine
from graphferry.runtime.tuning.forced import plain_and_tuned
from graphferry.runtime.tuning.graph import TUNED
from graphferry.runtime.tuning.matchers.integer_linear import integer_linear
from graphferry.server.row_analysis import why_not_independent
from support.programs import floats

WIDTH = 256
MATRIX = floats(WIDTH, WIDTH + 2, seed=1)
TABLE = floats(1030, 64, seed=2) * np.float32(np.geomspace(1e-4, 1e4, 1030))[:, None]


class Exported:
    """What `build` returns for the input `x`, in int8."""

    def __init__(self, folder, build, shape, dtype="float32", **options):
        with ir.Program() as program:
            outputs = build(ir.data("x", shape, dtype))
        self.program = program.prune(outputs if isinstance(outputs, list) else [outputs])
        self.result = graphferry.export(self.program, folder, precision="int8", **options)
        self.accuracy = self.result.accuracy
        self._session = graphferry.Session(folder, threads=1)

    def __call__(self, x):
        return self._session.run({"x": x})[0]

    def in_float32(self, x):
        return graphferry.Session(self.program, threads=1).run({"x": x})[0]

    def why_not_batched(self):
        return why_not_independent(onnx_outline.Model.FromString(self.result.path.read_bytes()))

    def stored(self):
        """Count the large weights of each dtype."""
        tensors = onnx.load(self.result.path).graph.initializer
        large = [tensor for tensor in tensors if np.prod(tensor.dims) > 4096]
        return Counter(onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).name for tensor in large)


def error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def rounded_columns(matrix):
    """Return whole numbers of which no even row and the next add up to over 128, and each column's step."""
    even = np.pad(matrix, [(0, len(matrix) % 2), (0, 0)]).reshape(-1, 2, matrix.shape[1])
    steps = np.abs([*matrix, *even.sum(axis=1)]).max(axis=0) / np.float32(127)
    return np.rint(matrix / steps).astype("float64"), steps


def product_by_hand(x, matrix, zero=128):
    step = np.maximum(x.max(-1) / (255 - zero), -x.min(-1) / zero)[..., None]
    levels, steps = rounded_columns(matrix)
    return np.rint(x / step) @ levels * step * steps


# Matrix products


@pytest.fixture(scope="module")
def dense(tmp_path_factory):
    return Exported(tmp_path_factory.mktemp("dense"), lambda x: x @ MATRIX + MATRIX[0], (None, None, WIDTH))


def test_a_product_is_that_of_the_levels(dense):
    x = floats(3, 5, WIDTH) * np.float32([1e-20, 1, 1e20])[:, None, None]
    for got, row in zip(dense(x).astype("float64"), x, strict=True):
        assert error(got, product_by_hand(row, MATRIX) + MATRIX[0]) < 5e-4
        assert error(got, row.astype("float64") @ MATRIX + MATRIX[0]) < 0.02
    assert dense.stored() == {"int8": 1}


def test_a_row_affects_no_other(dense):
    x = floats(7, 1, WIDTH)
    x[0, 0, 0] = x[1, 0, 100] = np.nan
    x[2, 0, 7], x[3, 0, -1], x[4], x[5] = np.inf, -np.inf, 0, 1e30
    y = dense(x)
    assert np.isnan(y[:2]).all() and not np.isfinite(y[2:4]).any()
    np.testing.assert_array_equal(y[4, 0], MATRIX[0])
    np.testing.assert_array_equal(y[6:], dense(x[6:]))
    assert dense.why_not_batched() is None


@pytest.mark.parametrize("shape", [(0, 3), (2, 0)])
def test_a_product_may_be_empty(dense, shape):
    assert dense(np.zeros((*shape, WIDTH), "float32")).shape == (*shape, WIDTH + 2)


def test_only_our_own_levels_are_marked_as_safe(dense, tmp_path):
    assert not Runner(dense.result.path).options.unsigns_weights

    def with_levels(x):
        levels = ir.constant(np.full((WIDTH, WIDTH), 127, np.int8))
        return x @ ops.dequantize_linear(levels, np.float32(1), np.int8(0))

    assert Runner(Exported(tmp_path, with_levels, [None, WIDTH]).result.path).options.unsigns_weights


def test_the_largest_levels_do_not_saturate(tmp_path):
    """With 8-bit weights, AVX2's sums of two products would be clipped to half."""
    matrix = np.random.default_rng(0).uniform(0.9, 1, (WIDTH + 1, WIDTH)).astype("float32")
    matrix[:, ::2] *= -1
    model = Exported(tmp_path, lambda x: ops.relu(x) @ matrix, (None, WIDTH + 1))
    for x in (np.ones((1, WIDTH + 1), "float32"), abs(floats(9, WIDTH + 1)) + 9):
        assert error(model(x), product_by_hand(x, matrix, zero=32)) < 5e-4
        assert error(model(x), x @ matrix) < 0.005


@pytest.mark.parametrize("options", [{"opset": 13, "portable": True}, {"opset": 23}])
def test_gemm_keeps_its_attributes(tmp_path, options):
    def build(x):
        return ops.gemm(x, ir.parameter("w", MATRIX.T), x[:, :1], alpha=0.5, beta=-3.0, transB=1)

    model, x = Exported(tmp_path, build, (None, WIDTH), **options), floats(4, WIDTH)
    assert error(model(x), 0.5 * product_by_hand(x, MATRIX) - 3 * x[:, :1]) < 5e-4
    assert model.stored() == {"int8": 1}


def test_a_huge_channel_that_a_layer_ignores_costs_little(tmp_path):
    ignoring, x = MATRIX.copy(), floats(8, WIDTH)
    ignoring[5] /= 50
    x[:, 5] = 100
    model = Exported(tmp_path, lambda x: [x @ ignoring, x @ MATRIX], (None, WIDTH))
    assert error(model(x), x @ ignoring) < error(product_by_hand(x, ignoring), x @ ignoring) / 4
    assert max(each.relative for each in model.accuracy.errors.values()) < 0.05


def pinned(x):
    with ir.precision_scope("fp32"):
        return x @ MATRIX


@pytest.mark.parametrize(
    "build",
    [
        pinned,
        lambda x: x @ MATRIX[:, :32],  # too narrow to gain
        lambda x: x @ np.where(MATRIX > 3, np.float32("inf"), MATRIX),
        lambda x: ops.cast(x @ np.tri(WIDTH, dtype="float32"), to="int64"),
    ],
)
def test_some_products_stay_in_float32(tmp_path, build):
    model = Exported(tmp_path, build, (2, WIDTH))
    assert model.accuracy.quantized == ()
    assert [each.relative for each in model.accuracy.errors.values()] == [0]


# Embedding tables


def test_each_row_of_a_table_has_its_own_step(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "_PIECE", 70_000)  # which is no whole number of rows
    with ir.Program() as program:
        ops.gather(ir.parameter("table", TABLE), ir.data("x", (None, 2), "int32"), name="y")
    program.prune(["y"]).save(tmp_path / "model.gfp")
    result = graphferry.export(tmp_path / "model.gfp", tmp_path, precision="int8")
    ids = np.arange(-len(TABLE), len(TABLE), dtype="int32").reshape(-1, 2)
    (y,) = graphferry.Session(tmp_path).run({"x": ids})
    steps = np.abs(TABLE).max(axis=1, keepdims=True) / np.float32(127)
    np.testing.assert_array_equal(y, (np.rint(TABLE / steps) * steps)[ids])
    assert result.path.stat().st_size < 0.3 * TABLE.nbytes
    assert result.accuracy.errors["y"].largest > 1e-3  # The made-up ids reach past the tiny first rows.


def test_a_table_that_is_compared_stays_in_float32(tmp_path):
    model = Exported(tmp_path, lambda x: ops.gather(TABLE, x)[:, 3] == TABLE[7, 3], (None,), "int64")
    assert model(np.array([6, 7])).tolist() == [False, True]


# Convolutions

CHANNELS = 256
PICTURES = floats(3, CHANNELS, 4, 4)
KERNELS = [floats(CHANNELS, CHANNELS, 1, 1, seed=seed) / 16 for seed in range(4)]
BIAS = floats(CHANNELS)


def residual_block(x):
    inner = ops.relu(ops.conv(ops.relu(ops.conv(x, KERNELS[0], BIAS)), KERNELS[1]))
    pooled = ops.max_pool(ops.relu(ops.conv(inner, KERNELS[2]) + x), kernel_shape=[2, 2])
    return ops.conv(ops.average_pool(pooled, kernel_shape=[1, 1], strides=[1, 2]), KERNELS[3])


@pytest.fixture(scope="module")
def block(tmp_path_factory):
    shape = (None, CHANNELS, None, None)
    return Exported(tmp_path_factory.mktemp("block"), residual_block, shape, samples={"x": PICTURES})


def test_a_convolution_is_that_of_the_levels(tmp_path):
    kernel = floats(CHANNELS, 128, 2, 2)

    def convolved(x, matrix):
        windows = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 0), (0, 1)]), (2, 2), (2, 3))[:, :, ::2]
        return windows.transpose(0, 2, 3, 4, 5, 1).reshape(3, 2, 4, -1) @ matrix

    def build(x):
        return ops.relu(ops.conv(x, kernel, BIAS, pads=[1, 0, 0, 1], strides=[2, 1]))

    x = abs(PICTURES[:, :128]) - np.float32(0.3)
    got = Exported(tmp_path, build, x.shape, samples={"x": x})(x).transpose(0, 2, 3, 1)
    matrix = kernel.transpose(2, 3, 1, 0).reshape(-1, CHANNELS)
    exact = np.maximum(convolved(x, matrix) + BIAS, 0)
    step, result_step = np.ptp(x) / 255, exact.max() / 255
    levels, steps = rounded_columns(matrix)
    sums = convolved(np.rint(x / step), levels) + np.rint(BIAS / (step * steps))
    expected = np.rint(sums * step * steps / result_step).clip(0, 255) * result_step
    assert np.mean(abs(got - expected) > result_step / 100) < 0.01
    assert 0.002 < error(got, exact) < 0.03


def test_a_residual_block_stays_on_levels(block):
    types = Counter(node.op_type for node in onnx.load(block.result.path).graph.node)
    assert (types["QLinearConv"], types["Conv"], types["Relu"], types["QuantizeLinear"]) == (4, 0, 0, 2)
    (reported,) = block.accuracy.errors.values()
    assert reported.relative == pytest.approx(error(block(PICTURES), block.in_float32(PICTURES)), rel=0.02)
    other = floats(1, CHANNELS, 3, 5, seed=9)
    assert max(reported.relative, error(block(other), block.in_float32(other))) < 0.05


def test_a_picture_that_is_not_finite_gives_nan_and_spoils_no_other(block):
    x = PICTURES.copy()
    x[0, 9, 1, 1], x[1, 0, 0, 0] = np.nan, -np.inf
    y = block(x)
    assert np.isnan(y[:2]).all()
    np.testing.assert_array_equal(y[2:], block(PICTURES[2:]))
    assert block.why_not_batched() is None
    assert block(x[:0]).shape == (0, CHANNELS, 3, 2)


def test_an_output_before_a_relu_keeps_its_negative_values(tmp_path):
    def build(x):
        y = ops.conv(ops.conv(ops.conv(x, KERNELS[0]), KERNELS[1]), KERNELS[2])
        return [y, ops.relu(y)]

    model = Exported(tmp_path, build, PICTURES.shape, samples={"x": PICTURES}, max_error=9, opset=13)
    assert len(model.accuracy.quantized) == 3
    assert error(model(PICTURES), model.in_float32(PICTURES)) < 0.05


def test_samples_of_zeros_give_no_nan(tmp_path):
    zeros = np.zeros_like(PICTURES)
    model = Exported(tmp_path, residual_block, PICTURES.shape, samples={"x": zeros})
    assert len(model.accuracy.quantized) == 4
    assert error(model(zeros), model.in_float32(zeros)) < 0.05


def test_layers_in_loops_and_branches_are_calibrated(tmp_path):
    """One branch is never taken by the samples, and one of them has no rows."""

    def one(picture):
        x = picture[None]
        y = ir.cond(ops.reduce_max(x) < 50, lambda: residual_block(x), lambda: residual_block(-x))
        return ops.transpose(y[0]) @ floats(CHANNELS, 1024)

    samples = [{"x": PICTURES[:0]}, {"x": PICTURES * np.float32([0.1, 1, 0.1])[:, None, None, None]}]
    model = Exported(
        tmp_path, lambda x: pipelines.each_row([x], one), (None, CHANNELS, 4, 4), samples=samples
    )
    assert len(model.accuracy.quantized) == 5
    for x in (PICTURES, 100 * PICTURES):
        assert 0.002 < error(model(x), model.in_float32(x)) < 0.06


@pytest.mark.parametrize(
    "build",
    [
        lambda x: ops.conv(x, KERNELS[0][:16]),  # It gains less than the change of layout costs.
        lambda x: ops.conv(x, floats(64, CHANNELS, 3, 3)),  # Winograd's is as fast.
        lambda x: ops.conv(x, floats(CHANNELS, 1, 3, 3), group=CHANNELS),
        lambda x: ops.arg_max(ops.sigmoid(ops.conv(x, floats(512, CHANNELS, 2, 2))), axis=2),
    ],
)
def test_some_convolutions_stay_in_float32(tmp_path, build):
    assert Exported(tmp_path, build, PICTURES.shape, samples={"x": PICTURES}).accuracy.quantized == ()


def test_the_layer_that_costs_the_most_accuracy_stays_in_float32(tmp_path):
    """Two channels of its input are huge, and cancel."""
    first, second, third = (floats(WIDTH, WIDTH, seed=seed) / 16 for seed in range(3))
    second[1] = -second[0]
    outliers = np.float32([500, 500] + [0] * (WIDTH - 2))

    def build(x):
        with ir.name_scope("fragile"):
            y = (ops.sin(x @ first) + outliers) @ second
        return ops.tanh(y) @ third

    samples = {"x": floats(64, WIDTH)}
    model = Exported(tmp_path, build, (None, WIDTH), samples=samples)
    assert len(model.accuracy.quantized) == 2
    assert error(model(samples["x"]), model.in_float32(samples["x"])) < 0.03
    assert model.stored() == {"int8": 2, "float32": 1}
    for max_error, count in ((0, 0), (100, 3)):
        model = Exported(tmp_path, build, (None, WIDTH), samples=samples, max_error=max_error)
        assert (len(model.accuracy.quantized), len(model.accuracy.kept_for_accuracy)) == (count, 3 - count)


# With our own kernel


@pytest.mark.skipif(machine.block_width() != 8 or not tuned.usable_blocks(), reason="the kernel is for AVX2")
@pytest.mark.parametrize("opset", [13, 21])
def test_products_become_one_kernel_each_as_the_model_loads(tmp_path, opset):
    square = MATRIX[:, :WIDTH] / 16

    def build(x):
        hidden = ops.relu(x @ square + BIAS)
        return [ops.tanh(hidden @ MATRIX / 16) + MATRIX[0], x @ square + x, hidden]

    path = Exported(tmp_path, build, (None, None, WIDTH), opset=opset).result.path
    pair = plain_and_tuned(path, [integer_linear])
    assert pair.op_types[TUNED + "IntegerLinear"] == 3
    assert not pair.op_types.keys() & {"Max", "QuantizeLinear", "Relu"}
    feeds = {"x": floats(2, 7, WIDTH)}
    for expected, actual in zip(pair.plain.run(None, feeds), pair.tuned.run(None, feeds), strict=True):
        assert error(actual, expected) < 1e-4
