"""The reshapes, masks and reductions around the layers."""

import numpy as np
import pytest

from graphferry.exporter.rewrites import speed_up
from graphferry.ir import ops
from support.rewriting import Sketch, lowered, rewritten, run, seeds


def tokens(sketch):
    """A sum of two inputs, whose sizes have no names."""
    return sketch.input(2, 3, 6, unknown=(0, 1)) + sketch.input(2, 3, 6, unknown=(0, 1))


def sizes_of(x, axes, *more):
    picked = ops.gather(ops.cast(ops.shape(x), to="int32"), np.array(axes))
    return ops.cast(ops.concat(picked, np.array(more, "int32"), axis=0), to="int64")


@pytest.mark.parametrize(("axes", "left"), [([0, 1], 0), ([1, 0], 1)])
def test_a_product_is_not_reshaped_to_its_own_unnamed_sizes(axes, left):
    def build(sketch):
        x = tokens(sketch)
        return ops.reshape(x @ sketch.normal(6, 4), sizes_of(x, axes, 4), allowzero=1)

    assert rewritten(build)["Reshape"] == left


def test_random_heads_keep_their_answers():
    def build(sketch):
        shape = sketch.pick([0, 0, 3, 3], [0, 3, -1], [-1, 3, 3])
        heads = ops.reshape(tokens(sketch) @ sketch.normal(6, 9), shape)
        others = [[3], [3, 3], [1, 3, 3]] if shape[-1] == 3 else [[9], [3, 9]]
        for _ in range(2):
            constant = sketch.normal(*sketch.pick([], [3, 1], [1] * 5, *others))
            heads = sketch.pick(ops.add, ops.mul)(heads, constant)
        return heads

    for seed in seeds(10):
        rewritten(build, seed)


def test_the_bias_and_the_scale_of_heads_join_their_product():
    def build(sketch):
        heads = ops.reshape(tokens(sketch) @ sketch.normal(6, 8), [0, 0, 2, 4])
        return (heads + sketch.normal(2, 4)) * 0.5

    assert rewritten(build) == {"Add": 2, "MatMul": 1, "Reshape": 1}


@pytest.mark.parametrize(
    ("shape", "between", "order", "left"),
    [
        ((2, 4, 1, 1), [-1, 1, 1, 4], [0, 3, 1, 2], 0),
        ((2, 4, 3, 1), [-1, 3, 1, 4], [0, 3, 1, 2], 1),
        ((2, 1, 4, 1), [-1, 1, 1, 4], [0, 3, 1, 2], 1),
    ],
)
def test_only_moves_that_end_where_they_began_go(shape, between, order, left):
    def build(sketch):
        return ops.transpose(ops.reshape(ops.flatten(ops.relu(sketch.input(*shape))), between), perm=order)

    assert rewritten(build)["Transpose"] == left


def test_a_choice_broadcasts_its_mask_and_its_constant():
    def build(sketch):
        x = tokens(sketch)
        mask = ops.expand(True, sizes_of(x, [0, 1], 6)) & (sketch.input(2, 1, 6) > 0)
        return ops.where(mask, x, -ops.expand(np.float32(1), ops.shape(x)))

    assert rewritten(build).keys() == {"Add", "Greater", "Where"}


def test_random_choices_keep_their_shapes():
    def build(sketch):
        whole = sketch.input(2, 3, 4, unknown=sketch.pick((), (0, 1)))

        def operand(as_dtype):
            small = as_dtype(sketch.input(*sketch.pick((4,), (3, 1), (2, 1, 4)), unknown=()))
            return sketch.pick(small, as_dtype(whole), *[ops.expand(small, ops.shape(whole))] * 2)

        filled = ops.expand(sketch.pick(True, False), ops.shape(whole))
        mask = sketch.pick(operand(lambda x: x > 0), filled & operand(lambda x: x > 0))
        return ops.where(mask, operand(ops.relu), -operand(ops.relu))

    for seed in seeds(12):
        rewritten(build, seed)


def test_random_reductions_keep_their_answers():
    def build(sketch):
        x = sketch.input(*sketch.pick((1, 260, 32), (2, 20, 260), (1, 1, 20, 15, 32)), unknown=())
        axes = [-2] if len(x.shape) == 3 else sketch.pick([2, 3], [1, 3], [0, 2])
        reduce = sketch.pick(ops.reduce_max, ops.reduce_mean, ops.reduce_min, ops.reduce_sum)
        return reduce(x, axes, keepdims=sketch.pick(0, 1))

    assert sum(rewritten(build, seed)["Reshape"] for seed in seeds(12))


@pytest.mark.parametrize(
    ("shape", "unknown", "after", "reshapes"),
    [
        ((1, 260, 32), (), ops.relu, 2),
        ((1, 260, 32), (), ops.floor, 0),
        ((1, 260, 32), (0,), ops.relu, 0),
        ((1, 20, 32), (), ops.relu, 0),
    ],
)
def test_only_a_large_inexact_sum_of_one_matrix_is_reshaped(shape, unknown, after, reshapes):
    counts = rewritten(lambda sketch: after(ops.reduce_sum(sketch.input(*shape, unknown=unknown), [1])))
    assert counts["Reshape"] == reshapes


def test_a_maximum_still_passes_on_a_nan():
    def build(sketch):
        x = sketch.input(1, 260, 32, unknown=())
        sketch.feeds["x0"][0, [0, 100, 259], [0, 1, 2]] = np.nan
        sketch.feeds["x0"][0, :2, 3] = np.inf, -np.inf
        sizes = ops.reduce_l1(x, [1])
        return ops.floor(ops.where(ops.is_nan(sizes), sizes, ops.reduce_max(x, [1])))

    model, feeds = lowered(build, Sketch(0))
    speed_up(model)
    assert "ReduceL1" not in {node.op_type for node in model.graph}
    np.testing.assert_array_equal(
        run(model, feeds, optimized=True)[0], np.floor(feeds["x0"].max(1, keepdims=True))
    )


def test_random_comparisons_of_choices_keep_their_answers():
    def build(sketch):
        x = sketch.input(2, 3, 4)
        sketch.feeds["x0"][0, 0, :2] = np.nan, 0.5
        for _ in range(sketch.pick(1, 2, 3)):
            mask = sketch.input(*sketch.pick((2, 3, 1), (2, 1, 4), (2, 2, 3, 4))) > 0
            x = ops.where(mask, sketch.pick(-1.0, 0.5, 2.0, np.nan), x)
        return sketch.pick(ops.less, ops.less_or_equal, ops.greater, ops.greater_or_equal)(x, 0.5)

    assert not any(rewritten(build, seed)["Where"] for seed in seeds(10))


def test_a_choice_stays_if_it_has_other_readers_or_no_fixed_number():
    def build(sketch):
        x = sketch.input(2, 3)
        shared = ops.where(x > 0, -1.0, x)
        return [shared, shared < 0.5, ops.where(x > 1, -x, x) < 0.5, ops.where(x > 2, 0.0, x) < -x]

    assert rewritten(build)["Where"] == 3
