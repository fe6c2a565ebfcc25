"""Convolutions and pools, with what comes before and after them."""

import numpy as np

from optimizer.choices import activated, batch_normalized, pooled, resized, window


def _image(g, channels, spatial=2):
    return g.input([g.pick(1, 2), channels, *(g.between(3, 6) for _ in range(spatial))])


def _convolved(g, x, channels):
    attributes = window(g, x.rank - 2)
    groups = g.usually(1, x.shape[1], 2)
    channels = groups if channels % groups else channels
    filters = g.array([channels, x.shape[1] // groups, *attributes["kernel_shape"]], x.dtype)
    filters /= np.sqrt(filters[0].size)
    bias = g.pick(list, lambda: [g.weight([channels])], lambda: [g.weight([channels])])()
    return g.Conv(x, filters, *g.rarely(bias, [None]), group=groups, **attributes)


def _per_channel(g, x):
    shape = [x.shape[1]] + [1] * (x.rank - 2)
    return g.weight(g.near(g.pick(shape, [1, *shape]), x.shape))


def convolution(g):
    """ConvAddFusion, ConvMulFusion, ConvBNFusion, ConvActivationFusion, ConvAddActivationFusion"""
    y = _convolved(g, _image(g, g.pick(1, 2, 4), g.usually(2, 1, 3)), g.pick(1, 2, 3, 4))
    for _ in range(g.between(1, 3)):
        y = g.pick(
            lambda y: y + _per_channel(g, y),
            lambda y: y * _per_channel(g, y),
            lambda y: y + g.input(g.near(y.shape, y.shape)),
            lambda y: batch_normalized(g, y),
            lambda y: activated(g, y),
        )(y)
    return y


def padded_window(g):
    """Pad_Fusion"""
    x = _image(g, 2, g.usually(2, 1))
    if g.chance(0.2):
        x = g.Relu(x)
    starts, ends = (
        [0, g.rarely(0, 1)] + [g.rarely(g.between(0, 2), -1) for _ in x.shape[2:]] for _ in range(2)
    )
    value = g.usually(None, *(np.asarray(value, x.dtype) for value in (0, -0.0, 1, -np.inf)))
    padded = g.Pad(x, starts + ends, *[value][: value is not None], mode=g.rarely(None, "edge", "reflect"))
    if g.chance(0.15):
        padded = g.Cast(padded, to="float32")
    return _convolved(g, padded, 2) if g.chance(0.3) else pooled(g, padded)


def blocked_channels(g):
    """NchwcTransformer, which keeps channels in blocks of 8 or 16 from one convolution to the next"""
    g.dtype = "float32"
    channels = g.pick(16, 16, 32, 8, 20, 4)
    x = _image(g, g.pick(3, channels))
    if g.chance(0.2):
        x = g.Transpose(g.input([x.shape[axis] for axis in (0, 2, 3, 1)]), perm=[0, 3, 1, 2])
    y = _convolved(g, x, channels) if g.chance(0.85) else pooled(g, x)

    def pointwise(x):
        return g.Conv(x, g.weight([y.shape[1], x.shape[1], 1, 1]), *[g.weight(y.shape[1:2])][: g.pick(0, 1)])

    def branch():
        other = g.usually(
            lambda: y, lambda: g.GlobalAveragePool(y), lambda: g.input(g.near(y.shape, y.shape))
        )()
        return g.usually(pointwise, lambda x: x)(other)

    for _ in range(g.between(1, 3)):
        y = g.pick(
            lambda y: g.apply(g.pick("Add", "Add", "Sum", "Mul"), *g.shuffled([y, branch()])),
            lambda y: g.Concat(y, branch(), axis=g.usually(1, -3, 0, 2)),
            lambda y: y * _per_channel(g, y),
            lambda y: _convolved(g, y, channels),
            lambda y: batch_normalized(g, y),
            lambda y: activated(g, y),
            lambda y: pooled(g, y),
            lambda y: resized(g, y),
        )(y)
    return g.Transpose(y, perm=g.usually([0, 2, 3, 1], [0, 3, 2, 1])) if g.chance(0.2) else y
