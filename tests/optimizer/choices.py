"""Random choices that several families make."""

import numpy as np


def any_number_type(g):
    return g.usually(g.dtype, "int32", "int64")


def clipped(g, x):
    low = g.pick(None, 0, 0, -1, 1, 3)
    high = g.pick(None, 6, 6, 2, 0, -2)
    return g.Clip(x, *(None if bound is None else np.asarray(bound, x.dtype) for bound in (low, high)))


def activated(g, x):
    return g.pick(
        lambda: g.Relu(x),
        lambda: clipped(g, x),
        lambda: g.apply(g.pick("Sigmoid", "Tanh", "Softplus", "Softsign", "HardSwish"), x),
        lambda: g.apply(g.pick("LeakyRelu", "Elu", "ThresholdedRelu"), x, alpha=g.pick(None, 0.3, -2.0, 3.0)),
        lambda: g.HardSigmoid(x, alpha=g.pick(None, 1 / 6, -0.5), beta=g.pick(None, 0.1)),
        lambda: g.Selu(x, alpha=g.pick(None, 0.5), gamma=g.pick(None, 2.0)),
        lambda: x * g.HardSigmoid(x, alpha=g.usually(1 / 6, None), beta=g.usually(None, 0.1)),
        lambda: x * g.Sigmoid(x),
    )()


def batch_normalized(g, x):
    channels = x.shape[1:2]
    statistics = [g.weight(channels, x.dtype, positive=is_variance) for is_variance in (0, 0, 0, 1)]
    if g.chance(0.07):
        return g.several("BatchNormalization", 3, x, *statistics, training_mode=1)[0]
    return g.BatchNormalization(x, *statistics, epsilon=g.pick(None, 1e-5, 0.25))


def window(g, spatial, *, pooling=False):
    """Return the attributes of a convolution's or a pool's window."""
    kernel = [g.pick(1, 2, 3) for _ in range(spatial)]
    attributes = {"kernel_shape": kernel, "strides": g.usually(None, [g.pick(1, 2, 3) for _ in kernel])}
    if g.chance(0.15):
        attributes["auto_pad"] = g.pick("SAME_UPPER", "SAME_LOWER", "VALID", "NOTSET")
        return attributes
    attributes["pads"] = g.pick(None, [0] * 2 * spatial, [g.between(0, size - 1) for size in kernel * 2])
    attributes["dilations"] = g.rarely(None, [2] * spatial)
    if pooling:
        attributes["ceil_mode"] = g.usually(None, 1)
    return attributes


def pooled(g, x):
    if g.chance(0.2):
        return g.pick(g.GlobalAveragePool, g.GlobalMaxPool)(x)
    attributes = window(g, x.rank - 2, pooling=True)
    if g.chance(0.5):
        return g.MaxPool(x, **attributes)
    return g.AveragePool(x, count_include_pad=g.pick(None, 1), **attributes)


def resized(g, x):
    scales = [1, 1] + [g.pick(1, 2, 2, 3, 1.5, 0.5) for _ in x.shape[2:]]
    scales = g.rarely(scales, g.shuffled(scales))
    mode = g.pick("nearest", "nearest", "linear", "cubic")
    attributes = {
        "mode": mode,
        "coordinate_transformation_mode": g.pick(None, "asymmetric", "asymmetric", "align_corners"),
        "nearest_mode": g.pick(None, "floor", "floor", "ceil"),
        "antialias": g.rarely(None, int(mode != "nearest")),
    }
    sizes = [int(size * scale) for size, scale in zip(x.shape, scales, strict=True)]
    if g.chance(0.1):
        attributes["axes"] = g.shuffled(range(x.rank))[: g.pick(2, x.rank)]
        scales, sizes = ([each[axis] for axis in attributes["axes"]] for each in (scales, sizes))
    if g.chance(0.6):
        return g.Resize(x, None, np.array(scales, "float32"), **attributes)
    policy = g.rarely(None, "not_larger", "not_smaller")
    return g.Resize(x, None, None, sizes, keep_aspect_ratio_policy=policy, **attributes)


def sometimes_followed(g, y):
    """Put one more operator after a pattern, so that one pass meets what another has made."""
    if isinstance(y, list) or y.dtype.kind != "f" or g.step or g.chance(0.75):
        return y
    return g.pick(
        lambda: y * 0.5,
        lambda: y + g.weight(g.near(y.shape[-1:], y.shape), y.dtype),
        lambda: y @ g.weight([y.shape[-1], 2], y.dtype),
        lambda: g.Relu(y),
        lambda: g.Transpose(y, perm=g.shuffled(range(y.rank))),
        lambda: g.Reshape(y, [-1]),
        lambda: g.Cast(y, to=g.pick("float32", "float64")),
        lambda: [y, g.Shape(y)],
    )()
