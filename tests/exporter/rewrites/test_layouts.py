"""Transposes cancel, padding joins its convolution, and large weights are folded."""

import numpy as np
import pytest

from graphferry.exporter.rewrites import speed_up
from graphferry.ir import ops
from support.rewriting import rewritten

SEEDS = pytest.mark.parametrize("seed", range(30))
TO_FIRST, TO_LAST = [0, 3, 1, 2], [0, 2, 3, 1]


def channels_last_conv(s, x, channels=4):
    return ops.transpose(
        s.conv(ops.transpose(x, perm=TO_FIRST), channels, kernel=3, pads=[1] * 4), perm=TO_LAST
    )


def any_layout_step(s, x, other):
    """Each step keeps all sizes at 4, so that a wrong axis shows only in the numbers."""
    axis = s.pick(1, 2, 3, -1, -2)
    pads = [0] * 8
    pads[axis % 4] = 2
    return s.pick(
        lambda: ops.tanh(x),
        lambda: ops.clip(x, -1, 1),
        lambda: x + other,
        lambda: x * s.normal(*s.pick([4], [4, 1], [4, 4], [4, 1, 4], [1, 1])),
        lambda: ops.p_relu(x, s.normal(4)),
        lambda: ops.where(x > 100, other, x),
        lambda: x * ops.sigmoid(ops.reduce_mean(x, s.pick([1, 2], [axis], [2, 1, -1]))),
        lambda: ops.slice(ops.concat(x, other, axis=axis), [1], [5], [axis]),
        lambda: ops.slice(ops.pad(x, pads, mode=s.pick("constant", "reflect")), [0], [4], [axis]),
        lambda: ops.slice(ops.pad(x, [1, 0], None, [axis]), [0], [4], [axis]),
        lambda: ops.concat(*ops.split(x, [1, 3], axis=axis)[::-1], axis=axis),
        lambda: ops.softmax(x, axis=axis),
    )()


@SEEDS
def test_only_the_transposes_at_a_networks_ends_remain(seed):
    def build(s):
        x = skip = channels_last_conv(s, s.input(4, 4, 4, 4))
        for _ in range(3):
            for _ in range(3):
                x = any_layout_step(s, x, skip)
            x, skip = channels_last_conv(s, x), x
        return x

    assert rewritten(build, seed)["Transpose"] == 2


@SEEDS
def test_any_transposes_anywhere_keep_the_results(seed):
    def build(s):
        values = [s.input(4, 4, 4, 4), s.input(4, 4, 4, 4, unknown=())]
        lower = s.input(*[4] * s.pick(0, 1, 2, 3))
        for _ in range(10):
            x = s.pick(*values[-3:])
            x = ops.transpose(x, perm=s.pick(TO_FIRST, TO_LAST, None, s.random.permutation(4).tolist()))
            values += [x, any_layout_step(s, s.pick(x, x + lower), s.pick(*values))]
        reduced = ops.reduce_sum(values[-2], s.pick([0], [1, 3], [-1], [0, 1, 2, 3]), keepdims=0)
        return [values[-1], reduced, ops.shape(values[-2], start=s.pick(0, 1, -2)), s.pick(*values[2:-1])]

    rewritten(build, seed)


@pytest.mark.parametrize("seed", range(8))
def test_preparing_a_channels_last_image_joins_the_first_convolution(seed):
    def build(s):
        x = s.affine(s.affine(s.input(4, 4, 4, 4), -1), -1)
        x = ops.pad(x * s.normal(4), [0, 1, 2, 0, 0, 1, 0, 0]) if seed % 2 else x
        return s.conv(ops.transpose(x, perm=TO_FIRST), 4)

    assert set(rewritten(build, seed)) <= {
        "Transpose",
        "Conv",
        *(["BatchNormalization", "Add", "Sub"] * (seed % 2)),
    }


@pytest.mark.parametrize("width", [4, 6])
@pytest.mark.parametrize("batch", [0, 2])
def test_a_product_needs_no_flattening(width, batch):
    def build(s):
        x = s.input(batch, 3, 4, unknown=(0,))
        y = ops.reshape(x, [-1, width]) @ s.normal(width, width)
        return ops.reshape(y, ops.shape(x), allowzero=1) * s.normal(4)

    assert (rewritten(build) == {"MatMul": 1}) == (width == 4)


@pytest.mark.parametrize("seed", range(8))
def test_a_transposed_product_is_multiplied_in_reverse(seed):
    def build(s):
        a, b = (ops.transpose(s.input(3, 3, 3, 3), perm=s.pick([0, 2, 1, 3], [0, 2, 3, 1])) for _ in range(2))
        return ops.transpose(a @ b, perm=[0, 1, 3, 2])

    assert rewritten(build, seed)["Transpose"] == 2


def test_a_transpose_with_several_readers_is_not_multiplied():
    def build(s):
        x = ops.transpose(s.input(2, 3, 4), perm=[0, 2, 1])
        return [ops.relu(x), ops.exp(x), x * 2]

    assert rewritten(build)["Transpose"] == 1


@pytest.mark.parametrize("keepdims", [0, 1])
def test_a_mean_over_a_feature_map_becomes_pooling(keepdims):
    def build(s):
        x = ops.relu(channels_last_conv(s, s.input(2, 5, 3, 4, unknown=(0, 1, 2)), 8) + s.normal(8))
        return ops.reduce_mean(x, [1, 2], keepdims=keepdims)

    left = rewritten(build)
    assert (left["GlobalAveragePool"], left["Transpose"], left["Add"]) == (1, 1 + keepdims, 0)


@SEEDS
def test_only_zeros_around_an_image_join_its_convolution(seed):
    foldable = []

    def build(s):
        pads, mode, value = s.random.integers(0, 3, (2, 4)), "constant", s.pick(None, 0.0)
        pads[:, :2] = 0
        match flaw := s.pick(None, None, None, "mode", "value", "batch", "crop", "same"):
            case "mode":
                mode = "edge"
            case "value":
                value = 1.0
            case "batch":
                pads[1, 0] = 1
            case "crop":
                pads[0, 2] = -1
        foldable.append(flaw is None)
        own = {"auto_pad": "SAME_UPPER"} if flaw == "same" else s.pick({}, {"pads": [1, 0, 0, 2]})
        x = ops.pad(s.input(2, 3, 6, 6, unknown=(0, 2)), pads.ravel(), value, mode=mode)
        return s.conv(x, 2, strides=[s.pick(1, 2), 1], **own)

    assert rewritten(build, seed)["Pad"] == (not foldable[0])


def test_zeros_join_max_pooling_only_after_a_relu():
    def build(s, activation):
        x = ops.pad(activation(s.input(1, 2, 6, 6)), [0, 0, 1, 1, 0, 0, 1, 2])
        return ops.max_pool(x, kernel_shape=[3, 3], strides=[2, 2])

    assert rewritten(lambda s: build(s, ops.relu))["Pad"] == 0
    assert rewritten(lambda s: build(s, lambda x: -ops.abs(x)))["Pad"] == 1


@SEEDS
def test_a_convolution_reads_an_image_before_it_is_enlarged(seed):
    repeats = []

    def enlarged(s, channels):
        factors = s.pick([2, 2], [2, 2], [4, 2], [8, 4], [1, 2], [8 / 3, 2])
        x = s.input(2, channels, round(8 / factors[0]), 4 // factors[1], unknown=(0,))
        mode, coordinates, rounding = s.pick(
            *[("nearest", "asymmetric", "floor"), ("nearest", "half_pixel", "round_prefer_floor")] * 3,
            ("nearest", "half_pixel", "round_prefer_ceil"),
            ("nearest", "half_pixel", "floor"),
            ("linear", "asymmetric", "floor"),
        )
        is_even = factors[0] in (2, 4, 8)
        repeats.append(is_even and mode == "nearest" and (coordinates, rounding) != ("half_pixel", "floor"))
        sizes = ops.concat(ops.shape(x, end=2), [8, 4], axis=0)
        by = s.pick([np.float32([1, 1, *factors])], [None, sizes]) if is_even else [None, sizes]
        return ops.resize(
            x, None, *by, mode=mode, coordinate_transformation_mode=coordinates, nearest_mode=rounding
        )

    def build(s):
        parts = [enlarged(s, 48 + i) for i in range(s.pick(1, 2))] + s.pick([], [s.input(2, 3, 8, 4)])
        x = ops.concat(*parts[:: s.pick(1, -1)], axis=1) if len(parts) > 1 else parts[0]
        return s.conv(x, 5, kernel=3, **s.pick({"pads": [1] * 4}, {"auto_pad": "SAME_UPPER"}))

    assert rewritten(build, seed)["ConvTranspose"] == any(repeats)


@pytest.mark.parametrize("channels", [64, 65, 67])
def test_a_wide_convolution_gets_a_multiple_of_four_channels(channels):
    left = rewritten(lambda s: s.conv(s.input(2, channels, 4, 4), 64, kernel=2), channels)
    assert left["Pad"] == (channels != 64)


@pytest.mark.parametrize("seed", range(8))
def test_a_residual_joins_its_gate(seed):
    def build(s):
        x = s.input(2, 3, 4, 4)
        gate = s.pick(ops.sigmoid, ops.hard_sigmoid)(ops.global_average_pool(x))
        gated = s.pick(x * gate, gate * x)
        return s.pick(x + gated, gated + x)

    def ends_in_the_product(model):
        speed_up(model)
        assert model.graph.outputs[0].producer().op_type == "Mul"

    rewritten(build, seed, ends_in_the_product)


@SEEDS
def test_a_sums_sides_are_declared_equal_only_if_no_size_can_make_them_differ(seed):
    windows = [  # kernel, stride, padding on each side, dilation
        [(3, 1, 1, 1), (1, 1, 0, 1), (3, 1, 2, 2)],
        [(3, 2, 1, 1), (1, 2, 0, 1)],
        [(2, 2, 0, 1)],
        [(3, 1, 0, 1), (2, 1, 0, 2)],
    ]
    kinds = []

    def build(s):
        x, sides = s.input(2, 8, 4, 4, unknown=(0, 2, 3)), []
        for _ in range(2):  # every kind makes 2 of 4, but not the same of every size
            kinds.append(s.pick(1, 2, 3))
            y = x
            for kernel, stride, pad, dilation in (s.pick(*windows[0]), s.pick(*windows[kinds[-1]])):
                window = {"strides": [stride] * 2, "pads": [pad] * 4, "dilations": [dilation] * 2}
                y = ops.relu(s.conv(y, 8, kernel=kernel, **window))
            sides.append(y * ops.sigmoid(ops.global_average_pool(y)))
        return ops.tanh(sides[0] + s.conv(sides[1], 8, kernel=3, auto_pad="SAME_UPPER"))

    def check_declarations(model):
        speed_up(model)
        (total,) = (node for node in model.graph if node.op_type == "Add")
        assert [x.shape is not None for x in total.inputs] == [kinds[0] == kinds[1]] * 2

    rewritten(build, seed, check_declarations)


@pytest.mark.parametrize("rows", [0, 3])
def test_a_shape_that_copies_sizes_becomes_constant(rows):
    def build(s, order):
        x = s.input(rows, 5, 6, unknown=(0, 1))
        return ops.reshape(x, ops.concat(ops.gather(ops.shape(x), order), [2, 3], axis=0), allowzero=1)

    assert rewritten(lambda s: build(s, [0, 1])) == {"Reshape": 1}
    assert rewritten(lambda s: build(s, [1, 0]))["Shape"] == 1


@SEEDS
def test_arithmetic_on_a_large_weight_is_done_when_it_is_written(seed):
    def build(s):
        w = s.weight(s.floats(70, 70).astype("float64"))
        for _ in range(4):
            w = s.pick(
                lambda w: ops.transpose(w),
                lambda w: ops.reshape(ops.transpose(ops.reshape(w, [7, 10, 70]), perm=[1, 2, 0]), [70, -1]),
                lambda w: w * s.weight(s.random.normal(size=70)),
                lambda w: 1 - w / 3,
            )(w)
        return s.input(2, 70) @ ops.cast(w, to="float32")

    assert rewritten(build, seed) == {"MatMul": 1}


def test_a_weight_is_not_folded_into_a_larger_file():
    def build(s):
        table, packed = s.normal(70, 70), s.weight(s.floats(70, 70).astype("float16"))
        rows = ops.gather(table, s.input(2, values=np.array([3, 5])))
        return rows @ ops.transpose(table) @ ops.cast(packed, to="float32")

    left = rewritten(build, tolerance=1e-3)
    assert (left["Transpose"], left["Cast"]) == (1, 1)
