"""Motifs of convolutional networks."""

from support.random_programs.arithmetic import activation, affine, either_order
from support.random_programs.builder import require


def _image(g):
    """Return a value with four axes, and whether to take its channels as first."""
    x = g.choose(ranks=[4], where=lambda x: x.dtype == "float32" and all(map(min, x.sizes[1:])))
    first = g.channels_first
    if g.chance(0.12):
        first = not first
        if g.d.flag():
            x = g.transpose(x, [0, 3, 1, 2] if first else [0, 2, 3, 1])
    return x, first


def _channels(x, first):
    count = x.shape[1 if first else 3]
    require(count and x.rank == 4)
    return count


def _spatial_axes(first):
    return [2, 3] if first else [1, 2]


def _padded(g, x, first):
    spatial = [(g.d.int(0, 2), g.d.int(0, 2)) for _ in range(2)]
    channels = (0, int(g.chance(0.1)))
    widths = [(0, 0), channels, *spatial] if first else [(0, 0), *spatial, channels]
    return g.pad(x, widths, *g.d.pick(("constant", 0), ("constant", 0), ("constant", 1), ("reflect", 0)))


def _convolved(g, x, first, outputs=None, kernel=None):
    """With `outputs`, the image keeps its size."""
    d, inputs = g.d, _channels(x, first)
    kernel = kernel or d.pick((1, 1), (1, 1), (3, 3), (3, 3), (2, 2), (1, 3))
    stride, padding, dilation, depthwise = 1, "SAME", 1, False
    if outputs is None:
        stride, dilation = d.pick((1, 1), (1, 1), (1, 1), (2, 1), (2, 1), (1, 2))
        padding = d.pick("SAME", "VALID", 1) if dilation == 1 else d.pick("VALID", 2)
        depthwise = g.chance(0.25)
        outputs = inputs * d.pick(1, 1, 2) if depthwise else d.pick(1, 3, 4, 8, 16, 16, 32, inputs, inputs)
    shape = [outputs, 1 if depthwise else inputs, *kernel]
    weight = g.weight(shape, x.dtype, fan_in=shape[1] * kernel[0] * kernel[1])
    y = g.conv(x, first, weight, stride, padding, dilation, depthwise)
    return g.bias_add(y, first, g.weight([outputs], x.dtype)) if d.flag() else y


def _normalized(g, x, first):
    shape = [_channels(x, first)]
    gain, bias, mean = (g.weight(shape, x.dtype) for _ in range(3))
    return g.batch_norm(x, first, gain, bias, mean, g.weight(shape, x.dtype, 0.25, 2))


def _finished(g, y, first):
    y = g.d.pick(lambda: y, lambda: _normalized(g, y, first), lambda: affine(g, y))()
    return activation(g, y) if g.d.flag() else y


def convolution(g):
    x, first = _image(g)
    for prepare in g.d.random.permutation([lambda x: _padded(g, x, first), lambda x: affine(g, x)]):
        if g.chance(0.25):
            x = prepare(x)
    return _finished(g, _convolved(g, x, first), first)


def sequence_convolution(g):
    """A 1-D convolution, as both frameworks write it."""
    x, first = g.choose(ranks=[3], where=lambda x: x.dtype == "float32"), g.d.flag()
    axis = 2 if first else 1
    y = _convolved(g, g.expand_dims(x, axis), first, kernel=(1, g.d.pick(1, 3)))
    return affine(g, g.squeeze(y, axis))


def channel_shuffle(g):
    x, first = _image(g)
    sizes, axis = [g.size_of(x, i) for i in range(4)], 1 if first else 3
    groups = g.reshape(x, [*sizes[:axis], 2, _channels(x, first) // 2, *sizes[axis + 1 :]])
    return g.reshape(g.transpose(groups, [0, 2, 1, 3, 4] if first else [0, 1, 2, 4, 3]), sizes)


def transposed_convolution(g):
    x, first = _image(g)
    size, inputs = g.d.pick(2, 3), _channels(x, first)
    weight = g.weight([g.d.pick(2, 8, inputs), inputs, size, size], x.dtype, fan_in=inputs * size)
    return _finished(g, g.conv_transpose(x, first, weight, g.d.pick(1, 2)), first)


def batch_norm(g):
    x, first = _image(g)
    return _finished(g, _normalized(g, x, first), first)


def wide_convolution(g):
    """Enough channels to be worth aligning."""
    x, first = _image(g)
    y = _finished(g, _convolved(g, x, first, g.d.pick(65, 66), (1, 1)), first)
    return _convolved(g, y, first, 64, (1, 3))


def residual(g):
    x, first = _image(g)
    channels = _channels(x, first)
    other = g.d.pick(
        lambda: x,
        lambda: _convolved(g, x, first, channels),
        lambda: _convolved(g, g.mean(x, _spatial_axes(first), True), first, channels),
    )()
    y = _finished(g, _convolved(g, x, first, channels), first)
    y = either_order(g, g.d.pick("add", "add", "add", "mul", "sub"), y, other)
    return activation(g, y) if g.d.flag() else y


def gate(g):
    x, first = _image(g)
    pooled = g.mean(x, _spatial_axes(first), True)
    y = either_order(g, "mul", x, g.sigmoid(_convolved(g, pooled, first, _channels(x, first), (1, 1))))
    return either_order(g, "add", x, y) if g.d.flag() else y


def pooling(g):
    x, first = _image(g)
    if g.chance(0.25):
        return g.apply(g.d.pick("mean", "mean", "max"), x, _spatial_axes(first), g.d.flag())
    if g.chance(0.3):
        x = activation(g, x)
    if g.chance(0.35):
        x = _padded(g, x, first)
    operator = g.d.pick("max_pool", "avg_pool")
    return g.apply(operator, x, first, g.d.pick(2, 3), g.d.pick(1, 2), g.d.pick("SAME", "VALID"))


def resizing(g):
    x, first = _image(g)
    if g.d.flag():
        sizes = [g.d.pick(g.d.int(1, 7), g.size_of(x, axis) * 2) for axis in _spatial_axes(first)]
        return g.bilinear(x, first, sizes)
    if g.chance(0.3):
        x = _convolved(g, x, first, 48, (1, 1))
    y = g.nearest(x, first, g.d.pick(2, 2, 3))
    if g.d.flag():
        y = g.concat([y, g.input(y.sizes, y.dtype)][:: g.d.pick(1, -1)], 1 if first else 3)
    return _convolved(g, y, first, 4, (3, 3)) if g.d.flag() else y


def parallel_paths(g):
    x, first = _image(g)
    paths = [_convolved(g, x, first, g.d.pick(4, 8, 16)), g.d.pick(x, _convolved(g, x, first, 16))]
    return _finished(g, g.concat(paths, g.d.pick(1, -3) if first else g.d.pick(3, -1)), first)


MOTIFS = {
    convolution: 14,
    sequence_convolution: 2,
    channel_shuffle: 1,
    transposed_convolution: 2,
    batch_norm: 2,
    wide_convolution: 2,
    residual: 5,
    gate: 2,
    pooling: 7,
    resizing: 6,
    parallel_paths: 2,
}
