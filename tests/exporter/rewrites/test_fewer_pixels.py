"""Convolutions that move to where the image is smaller."""

import numpy as np
import pytest

from graphferry.exporter.rewrites import speed_up
from graphferry.ir import ops
from support.rewriting import Sketch, is_batchable, lowered, rewritten, run, seeds

OPEN = (0, 2, 3)


def image(sketch, channels=8, unknown=None):
    unknown = sketch.pick((0,), OPEN) if unknown is None else unknown
    return sketch.input(2, channels, *sketch.random.integers(5, 10, 2), unknown=unknown)


def skipping(sketch, x, strides=(2, 2), **attributes):
    return sketch.conv(x, 8, kernel=1, strides=list(strides), **attributes)


def residual(sketch, x):
    return ops.relu(x + sketch.conv(ops.relu(sketch.conv(x, 8, kernel=3, pads=[1] * 4)), 8, kernel=1))


def random_stage(sketch):
    x = sketch.conv(image(sketch), 8, kernel=1)
    first = sketch.pick(
        {"kernel": 3, "pads": [1] * 4},
        {"kernel": 2, "pads": [0, 1, 1, 0]},
        {"kernel": 2, "auto_pad": "SAME_UPPER"},
        {"kernel": 2, "auto_pad": "SAME_LOWER"},
        {"kernel": 3, "pads": [2] * 4, "dilations": [2, 2], "groups": 8},
    )
    y = sketch.affine(ops.relu(sketch.conv(x, 8, **first)), 1)
    y = sketch.pick(lambda: y * ops.sigmoid(y), lambda: sketch.conv(y, 8, kernel=1))()
    y = sketch.pick(
        lambda: ops.clip(x + y, 0.0, 6.0),
        lambda: y * ops.global_average_pool(x),
        lambda: sketch.conv(y, 8, kernel=2, strides=[2, 1], auto_pad=sketch.pick("VALID", "SAME_UPPER")),
    )()
    strides = sketch.pick((2, 2), (1, 2), (3, 2))
    return [skipping(sketch, y, strides) for _ in range(sketch.pick(1, 2))]


def strides_of_last_conv(build, seed=0):
    found = []

    def change(model):
        speed_up(model)
        found.append(model.graph.outputs[0].producer().attributes.get("strides"))

    rewritten(build, seed, change)
    return found[0] and tuple(found[0].value)


def test_random_stages_keep_their_answers():
    left = [strides_of_last_conv(random_stage, seed) for seed in seeds(16)]
    assert left.count(None) > len(left) / 2


def test_a_stride_passes_a_residual_sum_of_open_size_with_its_infinities():
    def build(sketch):
        x = image(sketch, unknown=OPEN)
        sketch.feeds["x0"][0, :2, 2, 2] = -np.inf, np.nan
        return skipping(
            sketch, x + sketch.conv(ops.relu(ops.cast(x > 0, to="float32")), 8, kernel=1), groups=8
        )

    assert strides_of_last_conv(build) is None
    model, _ = lowered(
        lambda sketch: skipping(sketch, residual(sketch, image(sketch, unknown=OPEN))), Sketch(0)
    )
    speed_up(model)
    assert is_batchable(model)


STRIDE_STAYS = {
    "an output reads every pixel": lambda sketch, y: [skipping(sketch, y), y],
    "readers skip other pixels": lambda sketch, y: [skipping(sketch, y), skipping(sketch, y, (3, 3))],
    "padding": lambda sketch, y: skipping(sketch, y, pads=[1] * 4),
    "a larger kernel": lambda sketch, y: sketch.conv(y, 8, kernel=2, strides=[2, 2]),
    "pooling is in the way": lambda sketch, y: skipping(
        sketch, ops.relu(ops.max_pool(y, kernel_shape=[2, 2]))
    ),
}


@pytest.mark.parametrize("name", STRIDE_STAYS)
def test_where_a_stride_stays(name):
    assert strides_of_last_conv(lambda s: STRIDE_STAYS[name](s, residual(s, image(s)))) == (2, 2)


def test_a_sum_of_images_of_other_sizes_still_fails():
    def build(sketch):
        a, b = (sketch.input(1, 8, size, size, unknown=OPEN) for size in (7, 8))
        return skipping(sketch, sketch.conv(a, 8, kernel=1) + b)

    model, feeds = lowered(build, Sketch(0))
    speed_up(model)
    with pytest.raises(Exception, match="broadcast"):
        run(model, feeds, optimized=False)


def doubled(sketch, x, channels, kernel=2, **attributes):
    weight = sketch.weight(sketch.floats(x.shape[1], channels, kernel, kernel) / 4)
    bias = sketch.pick(None, sketch.normal(channels * attributes.get("group", 1)))
    return ops.conv_transpose(x, weight, bias, **{"strides": [2, 2], **attributes})


def head(sketch, outputs=1, channels=16, **attributes):
    activation = sketch.pick(ops.relu, ops.tanh, lambda x: ops.clip(x, 0.0, 1.0))
    y = doubled(sketch, image(sketch, channels), sketch.pick(16, 18))
    return doubled(sketch, activation(y), outputs, **attributes)


def test_random_heads_become_convolutions():
    for seed in seeds(6):
        counts = rewritten(head, seed)
        assert (counts["ConvTranspose"], counts["Conv"]) == (0, 2)


@pytest.mark.parametrize(
    "change",
    [
        {"outputs": 2},
        {"channels": 8},
        {"kernel": 3},
        {"strides": [2, 1]},
        {"pads": [1, 0, 0, 0]},
        {"output_padding": [1, 1]},
        {"dilations": [2, 2]},
        {"group": 2},
    ],
    ids=str,
)
def test_where_a_head_stays(change):
    assert rewritten(lambda sketch: head(sketch, **change))["ConvTranspose"] == 2


def classifier(sketch, scales=(1, 1, 2, 3), classes=3, convolution=None, **attributes):
    x = image(sketch, unknown=(0,))
    if sketch.pick(True, False):
        y = ops.resize(x, None, np.array(scales, "float32"), **attributes)
    else:
        sizes = (np.array(x.shape[1:]) * scales[1:]).astype("int64")
        y = ops.resize(x, None, None, ops.concat(ops.shape(x, end=1), sizes, axis=0), **attributes)
    return sketch.conv(y, classes, **{"kernel": 1, **(convolution or {})})


def last_node(build, seed=0):
    found = []

    def change(model):
        speed_up(model)
        found.append(model.graph.outputs[0].producer().op_type)

    rewritten(build, seed, change)
    return found[0]


def test_random_classifiers_go_before_the_resize():
    def build(sketch):
        coordinates = sketch.pick("half_pixel", "align_corners", "asymmetric")
        convolution = {"groups": sketch.pick(1, 2)}
        mode = sketch.pick("linear", "nearest")
        return classifier(
            sketch, (1, 1, 2.5, 3), 4, convolution, mode=mode, coordinate_transformation_mode=coordinates
        )

    assert {last_node(build, seed) for seed in seeds(8)} == {"Resize"}


@pytest.mark.parametrize(
    "change",
    [
        {"classes": 9},
        {"scales": (1, 1, 0.5, 0.5)},
        {"scales": (1, 2, 2, 2)},
        {"mode": "cubic"},
        {"convolution": {"kernel": 2}},
        {"convolution": {"pads": [1] * 4}},
        {"convolution": {"strides": [2, 2]}},
    ],
    ids=str,
)
def test_where_a_classifier_stays(change):
    assert {last_node(lambda sketch: classifier(sketch, **change), seed) for seed in (0, 1)} == {"Conv"}


@pytest.mark.parametrize(("change", "last"), [(ops.mul, "Resize"), (ops.div, "Conv")])
def test_a_classifier_goes_before_a_resize_to_a_multiple_of_open_sizes(change, last):
    def build(sketch):
        x = ops.relu(sketch.conv(image(sketch, unknown=OPEN), 8, kernel=1))
        sizes = ops.concat(ops.shape(x, end=2), change(ops.shape(x, start=2), 2), axis=0)
        return ops.conv(ops.resize(x, None, None, sizes, mode="linear"), sketch.normal(3, 8, 1, 1))

    assert last_node(build) == last


def test_an_image_that_is_needed_whole_is_not_computed_twice():
    def build(sketch):
        x = sketch.conv(image(sketch), 8, kernel=3)
        return skipping(sketch, ops.relu(x + sketch.conv(x, 8, kernel=3, pads=[1] * 4)))

    counts = rewritten(build)
    assert (counts["Conv"], counts["AveragePool"]) == (3, 1)
