"""The bounds after max pooling, and quantized levels behind a Cast."""

import math

import numpy as np
import pytest

from graphferry.ir import ops
from support.rewriting import rewritten

LOWEST = float(np.finfo("float32").min)
PADS = [0, 0, 2, 2, 0, 0, 0, 0]
BEFORE_POOLING = {
    "relu": (ops.relu, True),
    "relu6, moved": (lambda x: ops.transpose(ops.clip(x, 0.0, 6.0), perm=[0, 1, 3, 2]), True),
    "tanh, padded with zeros": (lambda x: ops.pad(ops.tanh(x), PADS), True),
    "nothing": (lambda x: x, False),
    "a clip from above": (lambda x: ops.clip(x, None, 6.0), False),
    "relu, padded with -inf": (lambda x: ops.pad(ops.relu(x), PADS, -math.inf), False),
}


def with_infinities(sketch):
    values = sketch.floats(1, 2, 4, 4)
    values[0, 0] = -math.inf
    return sketch.input(*values.shape, values=values)


def bounded_pool(x):
    return ops.max(ops.max_pool(x, kernel_shape=[2, 2]), LOWEST)


@pytest.mark.parametrize("name", BEFORE_POOLING)
def test_the_lower_bound_goes_only_where_no_infinity_can_reach_it(name):
    before, is_bounded = BEFORE_POOLING[name]
    counts = rewritten(lambda sketch: bounded_pool(before(with_infinities(sketch))))
    assert counts["Max"] == (0 if is_bounded else 1)


@pytest.mark.parametrize("name", BEFORE_POOLING)
def test_so_does_the_mask_of_infinite_windows(name):
    before, is_bounded = BEFORE_POOLING[name]

    def build(sketch):
        x = before(with_infinities(sketch))
        has_finite = bounded_pool(ops.cast(x > -math.inf, to="float32")) > 0
        return ops.where(has_finite, bounded_pool(x), -math.inf)

    assert rewritten(build)["Where"] == (0 if is_bounded else 1)
