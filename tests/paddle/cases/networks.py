"""Whole networks, for tests/exporter/test_trainable.py."""

import paddle
import paddle.nn.functional as F

from support.draws import pir_only


def _block(d, x, channels, *, groups=1, stride=1):
    kernel = d.weight(channels, x.shape[1] // groups, 3, 3, low=-0.5, high=0.5)
    mean, variance = d.weight(channels), d.weight(channels, low=0.5, high=2)
    scale, shift = d.weight(channels, low=0.5, high=1.5), d.weight(channels)
    x = F.conv2d(x, kernel, stride=stride, padding=1, groups=groups)
    return F.hardswish(F.batch_norm(x, mean, variance, scale, shift))


@pir_only
def convolutional(d):
    """Eleven weights learn, of which one is a single number and one is used twice. Four are statistics."""
    x = _block(d, d.floats(d.size(2, 3), 3, 6, 6, low=-1, high=1), 4)
    small = _block(d, x, 4, groups=4, stride=2) * d.weight(1, low=0.5, high=1)
    x = x + F.interpolate(small, scale_factor=2, mode="bilinear")
    twice = d.weight(4, 4, 1, 1)
    x = F.conv2d(F.max_pool2d(paddle.tanh(F.conv2d(x, twice)), 2), twice, d.weight(4))
    return F.linear(F.adaptive_avg_pool2d(x, 1).flatten(1), d.weight(4, 3), d.weight(3))
