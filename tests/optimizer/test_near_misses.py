"""A short, seeded run of search.py, and one graph for each fault that longer runs have found."""

import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from graphferry.runtime.runner import Runner
from optimizer.graphs import Graph
from optimizer.sketch import END, Sketch
from optimizer.trial import Trial, stock

STEP = np.float32(0.0293)


def rounded(g, x, step=STEP, zero=128, dtype="uint8", **attributes):
    step, zero = np.asarray(step, "float32"), np.asarray(zero, dtype)
    return g.DequantizeLinear(g.QuantizeLinear(x, step, zero, **attributes), step, zero)


def stored(g, shape, step=0.005, **attributes):
    step = np.asarray(step, "float32")
    return g.DequantizeLinear(g.weight(shape, "int8"), step, np.zeros(step.shape, "int8"), **attributes)


def layer(g, bias, step=0.005, largest=63):
    """Larger levels saturate a stock runtime's kernels, on x86 without VNNI."""
    g.step = float(STEP)
    # There are more than an export computes at once.
    levels = np.random.default_rng(0).integers(-largest, largest + 1, [2100, 2], np.int8)
    weights = g.DequantizeLinear(levels, np.asarray(step, "float32"), np.zeros(np.shape(step), "int8"))
    return rounded(g, g.Gemm(rounded(g, g.input([4, 2100]) * 0.1), weights, bias))


def layer_with_a_fed_step(g):
    x = g.DequantizeLinear(g.input([4, 64], "uint8"), g.fed(1e-12, "float32"), np.uint8(0))
    return rounded(g, g.Gemm(x, stored(g, [64, 72]), g.weight([72])))


def integer_product(g, step_shape, bias_shape):
    product = g.Cast(g.MatMulInteger(g.input([3, 2], "uint8"), g.weight([2, 3], "int8")), to="float32")
    return product * (g.input(step_shape) * g.weight([3])) + g.weight(bias_shape) * 1000.0


def layer_norm(g, x):
    centred = x - g.ReduceMean(x, [-1])
    return centred / g.Sqrt(g.ReduceMean(g.Pow(centred, 2.0), [-1]) + 1e-5) * g.weight([4]) + g.weight([4])


def rms_norm_by_reciprocal(g, keepdims):
    x = g.input([4, 4])
    return x * (1.0 / g.Sqrt(g.ReduceMean(g.Pow(x, 2.0), [-1], keepdims=keepdims) + 1e-5)) * g.weight([4])


def rms_norm_of_a_vector(g):
    x = g.input([4])
    return g.weight([4]) * (x / g.Sqrt(g.ReduceMean(g.Pow(x, 2.0), [-1]) + 1e-5))


def output_before_a_transposed_rounding(g):
    x = g.Reshape(g.input([1, 2, 4, 4]), [2, 4, 4, 1])
    g.outputs.append(x.name)
    return rounded(g, g.Transpose(x, perm=[3, 1, 2, 0]), zero=0, dtype="int16")


def shared_int8_input(g):
    x = rounded(g, g.input([4, 64]), zero=0, dtype="int8")
    return [x @ stored(g, [64, 72], [0.005] * 72) for _ in range(2)]


def where_with_a_fed_zero(g):
    x = g.DequantizeLinear(g.input([9], "uint8"), STEP, g.fed(128, "uint8"))
    g.step = float(STEP)
    return rounded(g, g.Where(g.input([9], "bool"), x, rounded(g, g.input([9]))))


def reversed_norm_with_no_epsilon(g):
    x = g.input([2, 4])
    axes = g.Neg(g.constant([1]))  # Until this is folded, the ranks are unknown, so the `+ 0` stays.
    mean = g.ReduceMean(x, axes)
    spread = g.Sqrt(g.ReduceMean(g.Pow(x - mean, 2.0), axes) + 0.0)
    return (mean - x) / spread * g.weight([4]) + g.weight([4])


def fast_gelu(g, x):
    return g.Neg(x * 0.5 * (g.Tanh((x + g.Pow(x, 3.0) * 0.044715) * math.sqrt(2 / math.pi)) + 1.0))


def gelu_with_an_axis(g):
    x = g.input([])
    return g.Neg(x * 0.5 * (g.Erf(x / np.float32([math.sqrt(2)])) + 1.0))


def swish_with_an_axis(g):
    x = g.input([])
    return x * g.Sigmoid(x * np.float32([1.702]))


def nothing_selected(g):
    x = g.Compress(g.input([2, 4]), g.fed([False, False]), axis=0)
    rows = g.Unsqueeze(g.Gather(g.Shape(x), 0), [0])
    return g.Reshape(x, g.Concat(rows, [2], g.Unsqueeze(g.fed(2), [0]), axis=0))


def turned(g, between):
    return g.Transpose(between(g.Transpose(g.input([2, 2, 2, 2]), perm=[0, 2, 3, 1])), perm=[0, 3, 1, 2])


def old_hardmax(g):
    g.opset = 12
    x = g.Transpose(g.Cast(g.fed([[[0, 1], [1, 0]]]), to="float32"), perm=[0, 2, 1])
    return g.Transpose(g.Hardmax(x, axis=1), perm=[0, 2, 1])


def batch_norm_of_an_empty_image(g):
    x = g.AveragePool(g.Conv(g.input([1, 3, 1, 3]), g.weight([16, 3, 1, 1])), kernel_shape=[2, 3])
    return g.BatchNormalization(x, *(g.weight([16], positive=True) for _ in range(4)))


def reversed_norm_of_a_transpose(g):
    x = g.Transpose(g.input([2, 4, 3]), perm=[0, 2, 1])
    centred = g.ReduceMean(x, [-1]) - x
    return centred / g.Sqrt(g.ReduceMean(g.Pow(centred, 2.0), [-1]) + 1e-5) * g.weight([4]) + g.weight([4])


def output_between_a_product_and_its_norm(g):
    x = g.Transpose(g.input([3, 3]) @ g.weight([3, 3]), perm=[0, 1])
    g.outputs.append(x.name)
    statistics = [g.weight([3], positive=True) for _ in range(4)]
    return g.BatchNormalization(g.Transpose(x, perm=[0, 1]), *statistics, epsilon=0.25)


def in_blocks(g, x):
    steps = g.weight(x.shape, positive=True)
    zeros = np.zeros(x.shape, "uint8")
    return g.DequantizeLinear(g.QuantizeLinear(x, steps, zeros, block_size=1), steps, zeros, block_size=1)


def attention(g, mask):
    g.opset, g.sizes_are = 12, "batched"

    def heads(order):
        return g.Transpose(g.Reshape(dense(x), [0, 0, 2, 2]), perm=order)

    def dense(x):
        return x @ g.weight([4, 4]) + g.weight([4])

    x = g.LayerNormalization(g.input([1, 3, 4]), g.weight([4]), g.weight([4]))
    mask = g.Unsqueeze(g.Unsqueeze(g.fed([mask], sized=True), [1]), [2])
    scores = heads([0, 2, 1, 3]) @ heads([0, 2, 3, 1]) / math.sqrt(2)
    shares = g.Softmax(scores + (1.0 - g.Cast(mask, to="float32")) * -10000.0, axis=3)
    return dense(g.Reshape(g.Transpose(shares @ heads([0, 2, 1, 3]), perm=[0, 2, 1, 3]), [0, 0, 4])) + x


def pool_that_drops_a_window(g):
    y = g.MaxPool(g.input([1, 1, 6, 5]), kernel_shape=[2, 2], strides=[3, 2], ceil_mode=1)
    return [g.Shape(y), y]


def signed_levels_with_no_zero_point(g):
    g.opset = 13
    return g.Transpose(g.DequantizeLinear(g.input([3, 4], "int8"), STEP))


def product_and_its_transpose(g):
    y = g.Gemm(g.input([2, 3]), g.Transpose(g.Neg(g.input([3, 4])), perm=[1, 0]), transB=1)
    g.outputs += [y.name, g.Neg(g.Transpose(y, perm=[1, 0])).name]
    return []


FAULTY = {
    "product and its transpose": product_and_its_transpose,
    "signed levels with no zero point": signed_levels_with_no_zero_point,
    "clipped relu of integers": lambda g: g.Clip(g.Relu(g.input([9], "int8")), -1, 6),
    "clipped relu of float64": lambda g: g.Clip(g.Relu(g.input([9], "float64")), -1, 6),
    "gelu of a scalar": lambda g: fast_gelu(g, g.input([])),
    "swish with an axis": swish_with_an_axis,
    "float16 reciprocal with axes": lambda g: np.ones((1, 1), "float16") / g.input([], "float16") * 0.3,
    "layer norm of a cast": lambda g: layer_norm(g, g.Cast(g.input([2, 4], "float64"), to="float32")),
    "reversed norm with no epsilon": reversed_norm_with_no_epsilon,
    "reshape of a tensor that is always empty": lambda g: g.Reshape(
        g.input([2, 0]), g.Concat(g.Unsqueeze(g.fed(2), [0]), [0], axis=0)
    ),
    "rms norm that drops its axis": lambda g: rms_norm_by_reciprocal(g, keepdims=0),
    "rms norm of a vector": rms_norm_of_a_vector,
    "dilated pool of levels": lambda g: rounded(
        g, g.AveragePool(rounded(g, g.input([1, 1, 4])), kernel_shape=[2], dilations=[2])
    ),
    "output before a transposed rounding": output_before_a_transposed_rounding,
    "one gain after a sum": lambda g: g.LayerNormalization(g.input([1, 2, 4]) + g.input([1, 2, 4]), [2.0]),
    "norm of a sum over two axes": lambda g: g.LayerNormalization(
        g.input([1, 2, 4]) + g.input([1, 2, 4]), g.weight([4]), axis=1
    ),
    "int16 levels by stored levels": lambda g: g.Gemm(
        rounded(g, g.input([4, 64]), zero=0, dtype="int16"), stored(g, [64, 72], [0.005] * 72)
    ),
    "ties of an old hardmax": old_hardmax,
    "expansion to nothing": lambda g: g.Relu(g.Expand(g.Neg(g.input([2, 1])), [2, 0])),
    "reciprocal behind idle nodes": lambda g: (
        g.Expand(np.ones((1, 1)) / g.input([3], "float64") + 0.0, [1]) * 3.0
    ),
    "batch norm of an empty image": batch_norm_of_an_empty_image,
    "reversed norm of a transpose": reversed_norm_of_a_transpose,
    "output between a product and its norm": output_between_a_product_and_its_norm,
    "gelu with an axis": gelu_with_an_axis,
    "size of a pool that drops a window": pool_that_drops_a_window,
    "window larger than the image": lambda g: g.AveragePool(
        g.input([1, 16, 1, 3]), kernel_shape=[3, 2], strides=[3, 3], count_include_pad=1
    ),
    "steps without axes": lambda g: g.Relu(g.Slice(g.Neg(g.input([5])), [0], [END], None, [2])),
    "scaled transpose by a vector": lambda g: g.Transpose(g.input([3, 4]), perm=[1, 0]) * 0.1 @ g.input([3]),
    "reciprocal times one": lambda g: g.Neg(np.ones((1, 1), "float32") / g.input([3]) * 1.0 * g.input([3])),
    "soft attention mask": lambda g: attention(g, np.float32([1, 0.9999, 0])),
    "reshape of an empty selection": nothing_selected,
    "transposed resize": lambda g: turned(g, lambda x: g.Resize(x, None, None, [2, 2, 1, 5], mode="linear")),
    "transposed blocks": lambda g: turned(g, lambda x: in_blocks(g, x)),
    "two grids": lambda g: rounded(g, rounded(g, g.input([9]), 0.2113)),
    "negative step": lambda g: rounded(g, g.Relu(g.input([9])), -STEP, 0),
    "moved int8": lambda g: g.Neg(g.Slice(rounded(g, g.input([9]), zero=0, dtype="int8"), [1], [5])),
    "int8 rows with a bias": lambda g: (
        rounded(g, g.input([2, 2, 3]), zero=0, dtype="int8") @ g.weight([3, 2]) + g.weight([2])
    ),
    "int8 by name": lambda g: rounded(g, g.input([9]), zero=0, dtype="int8", output_dtype="int8"),
    "bias that overflows": lambda g: layer(g, [1.0, -1.0], step=1e-12),
    "bias that overflows a fed step": layer_with_a_fed_step,
    "bias in other units": lambda g: layer(g, g.DequantizeLinear(np.int32([900, -900]), np.float32(0.002))),
    "floats by stored levels": lambda g: g.input([4, 64]) @ stored(g, [64, 72], [0.005] * 72),
    "moved floats by stored levels": lambda g: (
        g.Unsqueeze(g.DequantizeLinear(g.input([64], "uint8"), g.fed(STEP)), [0]) @ stored(g, [64, 72])
    ),
    "transposed floats by blocks": lambda g: (
        g.Transpose(g.input([64, 4])) @ stored(g, [64, 72], np.full([2, 72], 0.005), axis=0, block_size=32)
    ),
    "steps for each element": lambda g: integer_product(g, [3, 3], [3]),
    "bias with an axis": lambda g: integer_product(g, [], [1, 1, 3]),
}
# Stock onnxruntime ends the process on these.
FATAL = {
    "transposed batch in float16": lambda g: g.MatMul(
        g.Transpose(g.input([2, 2, 4], "float16"), perm=[1, 0, 2]), g.weight([4, 4], "float16")
    ),
    "cast of a transposed batch": lambda g: (
        g.Cast(g.Transpose(g.input([2, 2, 2], "float16"), perm=[1, 0, 2]), to="float32") @ g.input([2, 2])
    ),
    "pool that leaves no pixels": lambda g: g.MaxPool(
        g.Conv(g.input([1, 3, 2, 5]), g.weight([32, 3, 1, 1])), kernel_shape=[3, 2], ceil_mode=1
    ),
    "where with a fed zero": where_with_a_fed_zero,
    "steps along the sum": lambda g: rounded(g, g.input([5, 3, 2])) @ stored(g, [2, 1], [0.1, 0.2], axis=0),
}
SOUND = {
    "layer norm": lambda g: layer_norm(g, g.input([2, 4]) + g.input([2, 4])),
    "rms norm": lambda g: rms_norm_by_reciprocal(g, keepdims=1),
    "gelu": lambda g: fast_gelu(g, g.input([2, 4])),
    "attention": lambda g: attention(g, [1, 1, 0]),
    "relu6": lambda g: g.Clip(g.Relu(g.input([9])), 0, 6),
    "one grid twice": lambda g: rounded(g, rounded(g, g.input([9]))),
    "quantized layer": lambda g: layer(g, [1.0, -1.0]),
    "int8 input that two products read": shared_int8_input,
    "integer product": lambda g: integer_product(g, [], [3]),
}


def trial_of(build, **nesting):
    g = Sketch(0, plain=True)
    g.finish(build(g))
    return Trial(Graph("test", g, **nesting))


def assert_right_both_ways(trial):
    assert trial.as_file() is None
    assert trial.as_export() is None
    assert not trial.has_own_reference
    assert trial.export or trial.graph.sketch.opset < 13


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_of_stock_onnxruntime_is_avoided(name):
    trial = trial_of(FAULTY[name])
    assert trial.symptom(stock, trial.file)
    assert_right_both_ways(trial)


@pytest.mark.parametrize("name", FATAL)
def test_a_crash_is_avoided(name):
    assert_right_both_ways(trial_of(FATAL[name]))


def test_the_largest_weights_do_not_saturate():
    assert trial_of(lambda g: layer(g, [1.0, -1.0], largest=127)).as_file() is None


def test_a_branch_may_return_the_half_of_a_gelu():
    def build(g):
        x = g.input([2, 4])
        gate = g.Tanh((x * 0.044715 * x + 1.0) * (x * 0.7978846)) + 1.0
        half = x * 0.5
        y = half * gate
        g.outputs += [half.name, y.name, g.Neg(y).name]
        return []

    assert_right_both_ways(trial_of(build, nesting="If", first_nested=0))


def test_a_branch_may_multiply_outer_levels_by_transposed_ones():
    def build(g):
        return g.MatMul(rounded(g, g.input([64]), zero=0, dtype="int8"), g.Transpose(stored(g, [72, 64])))

    assert_right_both_ways(trial_of(build, nesting="If", first_nested=-3))


@pytest.mark.parametrize("op_type", ["AveragePool", "MaxPool"])
@pytest.mark.parametrize("seed", range(12))
def test_a_pool_that_rounds_up_has_the_size_and_the_numbers_of_its_kernel(op_type, seed):
    random = np.random.default_rng(seed)
    window, strides = random.integers(2, 4, 2).tolist(), random.integers(2, 5, 2).tolist()
    attributes = {"kernel_shape": window, "strides": strides, "pads": random.integers(0, 2, 4).tolist()}
    if op_type == "AveragePool":
        attributes["count_include_pad"] = seed % 2

    def build(g):
        y = g.apply(op_type, g.input([1, 2, *random.integers(3, 9, 2).tolist()]), ceil_mode=1, **attributes)
        g.outputs += [g.Shape(y).name, g.Neg(y).name]
        return []

    assert_right_both_ways(trial_of(build))


def test_a_file_keeps_its_kernels_reading_of_a_backward_slice():
    def build(g):
        y = g.Slice(g.input([3]), [-1], [END], [0], [-1])
        return [g.Shape(y), y]

    trial = trial_of(build)
    assert trial.symptom(stock, trial.file)
    assert trial.as_file() is None


def test_levels_that_only_a_loop_reads_cause_no_crash():
    def build(g):
        g.outputs.append(rounded(g, rounded(g, g.input([9]))).name)
        return []

    assert_right_both_ways(trial_of(build, nesting="Loop", first_nested=-1))


def test_moved_levels_that_a_loop_reads_cause_no_crash():
    def build(g):
        g.outputs.append(g.Neg(g.Transpose(rounded(g, g.input([2, 3])))).name)
        return []

    assert_right_both_ways(trial_of(build, nesting="Loop", first_nested=-1))


def test_a_second_grid_is_found_in_a_function():
    def build(g):
        g.outputs.append(rounded(g, rounded(g, rounded(g, g.input([9]))), 0.2113).name)
        return []

    trial = trial_of(build, nesting="function", first_nested=-4)
    assert trial.symptom(stock, trial.file)
    assert_right_both_ways(trial)


def test_casts_that_a_loop_reads_are_kept():
    def build(g):
        x = g.Cast(g.Cast(g.input([3], "int32"), to="float64") - 0.0, to="int32")
        g.outputs.append(g.Neg(x).name)
        return []

    trial = trial_of(build, nesting="Loop", first_nested=-1)
    assert trial.symptom(stock, trial.file)
    assert_right_both_ways(trial)


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_pattern_keeps_every_pass_and_gets_no_barrier(name):
    trial = trial_of(SOUND[name])
    assert not Runner(trial.file).options.passes_off
    assert b"barrier" not in (trial.export or b"")
    assert_right_both_ways(trial)


def test_a_short_search_finds_nothing():
    command = [sys.executable, Path(__file__).with_name("search.py"), "--graphs", "138"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "138 graphs" in result.stdout
