"""Random chains of what the rewrites for speed look for, most of them slightly off, keep their results.

Set REWRITE_SEEDS to try more of them.
"""

import os

import numpy as np
import pytest

from graphferry.ir import ops
from support.rewriting import rewritten

F32 = np.float32
LOWEST = float(np.finfo(F32).min)


def sizes_of(x):
    return [ops.shape(x, start=axis, end=axis + 1) for axis in range(4)]


def convolution(s, x):
    channels = s.pick(4, 4, 8, x.shape[1])
    groups = s.pick(1, 1, channels if channels == x.shape[1] else 1)
    padding = s.pick({"pads": [1] * 4}, {"pads": [2, 0, 0, 2]}, {"auto_pad": "SAME_LOWER"})
    return s.conv(x, channels, groups=groups, strides=s.pick([1, 1], [1, 1], [2, 1]), **padding)


def pointwise(s, x):
    return s.conv(x, 4, kernel=1)


def wide_convolution(s, x):
    wide = ops.relu(s.conv(x, s.pick(64, 65, 66), kernel=1))
    wide = s.pick(lambda: wide, lambda: s.affine(wide, 1), lambda: enlarged(s, wide))()
    return pointwise(s, s.conv(wide, 64, kernel=3, pads=s.pick([1] * 4, [2, 1, 0, 1])))


def transposed_convolution(s, x):
    groups = s.pick(1, 2) if x.shape[1] % 2 == 0 else 1
    weight = s.weight(s.floats(x.shape[1], 4 // groups, 2, 1) / 2)
    return ops.conv_transpose(x, weight, s.pick(None, s.normal(4)), group=groups, strides=[s.pick(1, 2), 1])


def enlarged(s, x):
    coordinates = s.pick("asymmetric", "asymmetric", "half_pixel", "align_corners")
    return ops.resize(
        x,
        None,
        np.array([1, 1, 2, s.pick(2, 2, 1)], F32),
        coordinate_transformation_mode=coordinates,
        nearest_mode=s.pick("floor", "floor", "round_prefer_ceil"),
    )


def scaled(s, x):
    return s.affine(x, s.pick(1, 1, *(axis for axis in (2, 3) if isinstance(x.shape[axis], int))))


def activation(s, x):
    return s.pick(ops.relu, ops.tanh, lambda x: x * ops.clip(x + 3, 0, s.pick(6, 6, 5)) / 6)(x)


def padded(s, x):
    before, after = s.random.integers(0, 2, (2, 2)).tolist()
    mode, value = s.pick("constant", "constant", "edge"), s.pick(None, None, -0.0, 1.0)
    if s.pick(True, False):
        return ops.pad(x, before + after, value, s.pick([2, 3], [-1, -2]), mode=mode)
    return ops.pad(x, [0, 0, *before, 0, 0, *after], value, mode=mode)


def max_pooled(s, x):
    x = padded(s, s.pick(ops.relu, ops.relu, ops.neg)(x))
    y = ops.max_pool(x, kernel_shape=[2, 2], pads=s.pick([1] * 4, [0, 1, 1, 0]), ceil_mode=s.pick(0, 0, 1))
    return ops.max(y, s.pick(LOWEST, LOWEST, 0.5))


def gated(s, x):
    means = ops.reduce_mean(x, s.pick([2, 3], [2, 3], [-1, -2], [1, 2, 3], [0, 2, 3], [3]))
    gate = s.pick(ops.sigmoid, ops.hard_sigmoid, ops.tanh)(means)
    return s.pick(lambda: x + x * gate, lambda: gate * x + x, lambda: x - x * gate, lambda: gate + x * gate)()


def residual(s, x):
    return x + s.conv(s.pick(x, ops.reduce_mean(x, [2])), x.shape[1], kernel=3, pads=[1] * 4)


def channels_last(s, x):
    """A dense layer as `tensordot` writes it, and perhaps a layer norm."""
    channels = x.shape[1]
    x = ops.transpose(x, perm=s.pick([0, 2, 3, 1], [0, 3, 2, 1]))
    y = ops.reshape(x, [-1, channels]) @ s.weight(s.floats(channels, 4) / 2)
    y = s.pick(y, y + s.normal(4))
    batch, rows, columns, _ = sizes_of(x)
    sides = s.pick((rows, columns), (columns, rows))
    y = ops.reshape(y, ops.concat(batch, *sides, np.array([4]), axis=0))
    if s.pick(True, False):
        centred = y - ops.reduce_mean(y, [s.pick(-1, -1, 1)])
        y = centred / ops.sqrt(ops.reduce_mean(centred * centred, [-1]) + 0.1)
    return ops.transpose(s.affine(y, -1), perm=[0, 3, 1, 2])


def reshaped(s, x):
    batch, _, rows, columns = sizes_of(x)
    sides = s.pick((rows, columns), (columns, rows), (rows * columns, np.array([1])))
    shape = ops.concat(s.pick(batch, np.array([-1])), np.array([x.shape[1]]), *sides, axis=0)
    return ops.reshape(x, shape, allowzero=s.pick(0, 1))


def swapped_product(s, x):
    a, b = (ops.transpose(y, perm=[0, 1, 3, 2]) for y in (ops.tanh(x), ops.sigmoid(x)))
    product = s.pick(lambda: a @ ops.transpose(b, perm=[0, 1, 3, 2]), lambda: a @ x)()
    return ops.transpose(product, perm=[0, 1, 3, 2]) / 4


STEPS = [
    *[convolution, scaled] * 3,
    *[activation, channels_last, enlarged, gated, max_pooled, padded, pointwise, reshaped],
    *[residual, swapped_product, transposed_convolution, wide_convolution],
]


def chain(s):
    sides = s.pick(1, 3, 4), s.pick(2, 4)
    x = s.input(s.pick(1, 2, 4), 4, *sides, unknown=s.pick((), (0,), (0, 2, 3), (3,)))
    results = []
    for _ in range(s.pick(3, 4, 5, 6)):
        x = s.pick(*STEPS)(s, x)
        if s.pick(True, *[False] * 6):
            results.append(x)
    return list(dict.fromkeys([*results, x]))


@pytest.mark.parametrize("seed", range(int(os.environ.get("REWRITE_SEEDS", 30))))
def test_a_chain_keeps_its_results(seed):
    rewritten(chain, seed)
