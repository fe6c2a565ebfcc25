"""Scales and shifts move into the layers on either side, but only where that is exact."""

import numpy as np
import pytest

from graphferry import ir
from graphferry.ir import ops
from support.rewriting import rewritten

SEEDS = pytest.mark.parametrize("seed", range(25))


def chain(s, x, axis):
    for _ in range(s.pick(1, 2, 4)):
        x = s.affine(x, axis)
    return x


def image(s):
    """Equal sizes, so that a wrong axis still broadcasts."""
    return s.input(*[4] * s.pick(3, 4, 4, 5), unknown=(0, 2))


def upsampled(s, x):
    groups, spatial = s.pick(1, 2, 4), len(x.shape) - 2
    weight = s.normal(4, 8 // groups, *[s.pick(2, 3)] * spatial)
    return ops.conv_transpose(x, weight, s.pick(None, s.normal(8)), group=groups, strides=[2] * spatial)


@SEEDS
def test_any_chain_folds_into_the_convolution_before_it(seed):
    def build(s):
        x = image(s)
        y = s.conv(x, s.pick(4, 8), groups=s.pick(1, 2, 4), auto_pad=s.pick("VALID", "SAME_UPPER"))
        return chain(s, s.pick(y, upsampled(s, x)), 1)

    assert set(rewritten(build, seed)) <= {"Conv", "ConvTranspose"}


@SEEDS
def test_any_chain_folds_into_an_unpadded_convolution_after_it(seed):
    def build(s):
        x = chain(s, image(s), 1)
        return s.conv(x, 8, groups=s.pick(1, 2, 4), strides=[s.pick(1, 2)] * (len(x.shape) - 2))

    assert rewritten(build, seed) == {"Conv": 1}


@SEEDS
def test_a_shift_stays_outside_padding_and_upsampling(seed):
    def build(s):
        x = chain(s, image(s) + 0.5, 1)
        padding = s.pick({"auto_pad": "SAME_LOWER"}, {"pads": [0, 1] * (len(x.shape) - 2)})
        return s.pick(s.conv(x, 4, kernel=2, groups=s.pick(1, 4), **padding), upsampled(s, x))

    assert set(rewritten(build, seed)) & {"Add", "BatchNormalization"}


@SEEDS
def test_chains_fold_into_a_matrix_product_and_its_bias(seed):
    def build(s):
        x = chain(s, s.input(*[4] * s.pick(2, 3)), -1)
        columns = s.pick(4, 1100)  # the larger weight is folded lazily
        return chain(s, x @ s.weight(s.floats(4, columns) / 4) + s.normal(columns), -1)

    assert rewritten(build, seed) == {"MatMul": 1, "Add": 1}


@SEEDS
def test_other_readers_other_axes_and_shared_filters_are_respected(seed):
    def build(s):
        values, shared = [s.input(4, 4, 4, 4)], s.weight(s.floats(4, 4, 1, 1) / 2)
        steps = [
            lambda x: s.affine(x, 1),
            lambda x: s.affine(x, s.pick(1, 2, 3)),
            lambda x: x * s.normal(4, 4, 1),
            lambda x: ops.conv(x, shared),
            lambda x: s.conv(x, 4, kernel=3, pads=[1] * 4),
            lambda x: x @ s.normal(4, 4),
            lambda x: x + s.pick(*values),
        ]
        for _ in range(12):
            values.append(s.pick(*steps)(s.pick(values[-1], values[-1], s.pick(*values))))
        return list({value.name: value for value in (values[-1], s.pick(*values[1:]))}.values())

    rewritten(build, seed)


def test_a_large_shared_filter_is_not_copied():
    def build(s):
        x, shared = s.input(1, 80, 2, 2), s.normal(80, 80, 1, 1)
        return [ops.conv(x, shared) * 2, ops.conv(ops.relu(x), shared) * 3]

    assert rewritten(build)["Mul"] == 2


def test_a_constant_that_adds_channels_or_axes_is_no_scale():
    def build(s):
        x = s.input(2, 3, 3, 3)
        return [s.conv(x, 1) * s.normal(3, 1, 1), s.conv(x, 3) * s.normal(1, 1, 1, 1, 1)]

    assert rewritten(build)["Mul"] == 2


@pytest.mark.parametrize("number", [np.inf, -np.inf, np.nan, 0.0, 1e38])
def test_extreme_constants_give_the_same_infinities(number):
    def build(s):
        x = s.input(2, 3) * s.weight(np.float32([1, 1, 0]))
        return [
            (x @ s.normal(3, 3)) * number,
            (x @ s.normal(3, 3)) / number,
            (x + number) @ s.weight(np.eye(3, dtype="f")) + 1,
        ]

    rewritten(build)


def test_a_large_mean_is_still_taken_away_before_the_product():
    def build(s):
        years = s.input(8, 3, values=np.float32(1e7) + s.floats(8, 3).round())
        return (years - 1e7) @ s.normal(3, 2) + s.normal(2)

    assert rewritten(build)["Sub"] == 1


@pytest.mark.parametrize("dtype", ["int32", "float64", "float16"])
def test_other_dtypes_round_as_they_did(dtype):
    def build(s):
        x = s.input(2, 2, values=np.array([[1, 2], [3, 5]], dtype))
        return (x @ s.weight(np.array([[1, 2], [2, 7]], dtype))) / 3

    assert rewritten(build, tolerance=1e-3)["Div"] == 1


def test_folding_works_inside_a_loop_but_not_across_its_edge():
    def build(s):
        outside, weight = s.conv(s.input(1, 2, 3, 3), 2, kernel=1), s.normal(2, 2, 1, 1)
        body = lambda i, y: (i + 1, ops.conv(y, weight) * 0.5 + outside * 0.25)  # noqa: E731
        return ir.while_loop(lambda i, y: i < 3, body, [s.weight(np.int64(0)), s.input(1, 2, 3, 3)])[1]

    assert rewritten(build)["Mul"] == 1


def test_a_node_that_is_pinned_to_a_precision_keeps_to_itself():
    def build(s):
        y = s.conv(s.input(1, 2, 3, 3), 2)
        with ir.precision_scope("fp32"):
            return y * 1000

    assert rewritten(build)["Mul"] == 1


@SEEDS
def test_what_cannot_be_folded_becomes_one_batch_norm(seed):
    def build(s):
        x = ops.relu(s.conv(s.input(2, 8, 5, 5), 8))
        return s.conv(chain(s, x * 0.5, 1) + s.normal(8, 1, 1), 8, kernel=3, pads=[1] * 4)

    assert rewritten(build, seed) == {"Conv": 2, "Relu": 1, "BatchNormalization": 1}
