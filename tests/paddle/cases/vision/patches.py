import paddle
import paddle.nn.functional as F
from translation import old_op


def frames(d):
    x = d.floats(d.size(5, 8), d.size(5, 8))
    framed = [(paddle.signal.frame(x, d.int(3, 4), d.int(1, 3), axis), axis) for axis in (0, -1)]
    return [y for y, _ in framed] + [paddle.signal.overlap_add(y, d.int(1, 3), axis) for y, axis in framed]


def _window(d):
    kernel, strides, dilations = ([d.int(1, high) for _ in range(2)] for high in (3, 2, 2))
    return kernel, strides, [d.int(0, 1) for _ in range(d.pick(2, 4))], dilations


def unfold(d):
    return F.unfold(d.floats(d.size(1, 2), 2, d.size(5, 6), 5), *_window(d))


def fold(d):
    kernel, strides, _, dilations = _window(d)
    window = kernel, strides, [d.int(0, 1), d.int(0, 1)], dilations
    return F.fold(F.unfold(d.floats(2, 2, 6, 5), *window), [6, 5], *window)


def shuffles(d):
    layout, dtype, size = d.pick("NCHW", "NHWC"), d.each("float32", "float64"), d.size(1, 2)
    x = d.floats(size, 8, 2, 4, dtype=dtype) if layout == "NCHW" else d.floats(size, 2, 4, 8, dtype=dtype)
    return (
        F.pixel_shuffle(x, 2, layout),
        F.pixel_unshuffle(x, 2, layout),
        F.channel_shuffle(x, d.pick(2, 4), layout),
    )


def shuffle_channel(d):
    x, groups = d.floats(d.size(), 6, 1, 2), d.pick(2, 3)
    return old_op(d, "shuffle_channel", {"X": x}, {"Out": "float32"}, group=groups)
