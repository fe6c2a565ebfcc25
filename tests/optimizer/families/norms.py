"""Layer norms, and the parts of a transformer that end in one."""

import numpy as np


def _mean(g, x, axes):
    return g.ReduceMean(x, g.rarely(axes, [g.axis(x.rank)], None), keepdims=g.rarely(1, 0))


def _spread(g, x, axes):
    square = g.rarely(lambda: g.Pow(x, g.rarely(2.0, 4.0, 1.0, g.constant(2))), lambda: x * x)()
    mean = _mean(g, square, axes)
    epsilon = g.pick(1e-5, 1e-12, 0.25, 0.25)
    spelled = g.usually(lambda: epsilon, lambda: g.weight(g.near([1], x.shape), positive=True))()
    return g.Sqrt(mean + spelled)


def _per_feature(g, x):
    shape = g.pick(x.shape[-1:], g.near(x.shape[-1:], x.shape))
    return g.usually(g.weight, g.input)(shape, x.dtype)


def _features(g):
    x = g.input([*g.sizes(g.pick(0, 1, 1, 2, 2, 2, 3)), g.usually(g.pick(3, 4, 5), 1)])
    return x, g.usually([-1], [x.rank - 1], [0], [-2, -1])


def _maybe_cast(g, x):
    return g.rarely(lambda: x, lambda: g.Cast(x, to=g.pick("float16", "float32", "float64")))()


def layer_norm(g):
    """LayerNormFusion"""
    x, axes = _features(g)
    mean = _mean(g, x, axes)
    centred = g.rarely(x, g.input(x.shape)) - mean
    again = g.usually(lambda: centred, lambda: x - mean)()
    y = _maybe_cast(g, again / _spread(g, centred, axes))
    return y * _per_feature(g, y) + _per_feature(g, y)


def rms_norm(g):
    """SimplifiedLayerNormFusion"""
    x, axes = _features(g)
    spread = _spread(g, x, axes)
    y = _maybe_cast(
        g, g.usually(lambda: x / spread, lambda: x * (1.0 / spread), lambda: x * g.Reciprocal(spread))()
    )
    return y * _per_feature(g, y)


def _normalized(g, x):
    axis = g.usually(-1, x.rank - 1, g.axis(x.rank))
    scale = g.weight(g.rarely(x.shape[axis:], x.shape[-1:], [1], x.shape))
    bias = g.usually(lambda: g.weight(g.rarely(scale.shape, [1], x.shape)), lambda: None)()
    epsilon = g.pick(None, 1e-12, 0.25)
    count = g.rarely(1, 2, 3) if g.opset >= 17 else 1  # onnxruntime's own, older operator crashes on more
    return g.several("LayerNormalization", count, x, scale, bias, axis=axis, epsilon=epsilon)


def skip_layer_norm(g):
    """SkipLayerNormFusion, BiasSkipLayerNormFusion"""
    shape = [*g.sizes(g.usually(2, 1, 3)), g.pick(3, 4)]
    x = g.input(shape)
    if g.chance(0.3):
        x = x @ g.weight([shape[-1]] * 2)
    if g.chance(0.5):
        x = x + _per_feature(g, x)
    total = x + g.input(g.near(shape, shape))
    return _normalized(g, total)


def faint_skip_layer_norm(g):
    """SkipLayerNormFusion, on numbers so small that epsilon counts, or far from zero"""
    shape = [*g.sizes(2), g.pick(4, 16)]
    scale, offset = g.pick((1e-3, 0), (1, 30), (1, 1000))
    x, skip = (g.fed(g.array(shape) * scale + offset, g.dtype, sized=True) for _ in range(2))
    return _normalized(g, x + skip)


def _as_old_bert(g):
    """These two passes match only up to opset 12, and where other passes leave the products alone."""
    g.opset = g.usually(12, g.opset)
    g.sizes_are = g.usually("batched", g.sizes_are)
    g.dtype = g.usually("float32", g.dtype)


def embedding(g):
    """EmbedLayerNormFusion"""
    _as_old_bert(g)
    batch, length, width = g.size(), g.size(), 4

    def ids():
        lowest = g.rarely(0, -3)
        return g.fed(g.numbers.integers(lowest, 6, [batch, length]), g.usually("int64", "int32"), sized=True)

    def looked_up(indices):
        return g.Gather(g.weight([6, width]), indices, axis=g.rarely(0, None))

    def counted():
        count = g.Gather(g.Shape(words), g.rarely(1, 0))
        row = g.Range(g.rarely(0, 1), g.Cast(count, to="int64"), g.rarely(1, 2))
        return looked_up(g.Expand(g.Unsqueeze(row, [0]), g.Shape(words)))

    words = ids()
    positions = g.pick(
        counted,
        counted,
        lambda: looked_up(np.tile(np.arange(length), [batch, 1]) + g.rarely(0, 1)),
        lambda: g.constant(np.tile(g.array([1, length, width]), [batch, 1, 1])),
        lambda: g.weight([g.pick(1, batch), length, width]),
    )()
    total = looked_up(words) + positions
    if g.chance(0.7):
        total = total + looked_up(ids())
    y = _normalized(g, total)[0]
    return _attended(g, y) if g.chance(0.8) else y


def attention(g):
    """AttentionFusion"""
    _as_old_bert(g)
    x = g.input([g.size(), g.size(), 4])
    return _attended(g, _normalized(g, x)[0])


def _attended(g, x):
    """BERT's self-attention with two heads, as PyTorch exports it."""
    batch, length, width = x.shape

    def dense(x):
        return x @ g.weight([width, width]) + g.weight([width])

    def heads(order):
        return g.Transpose(g.Reshape(dense(x), [0, 0, 2, width // 2]), perm=order)

    kept = g.usually(g.array([batch, length], "bool"), g.numbers.uniform(0.9997, 1, [batch, length]))
    mask = g.fed(kept, g.pick("int64", "int32", g.dtype), sized=True)
    mask = g.Unsqueeze(g.Unsqueeze(mask, [1]), [g.rarely(2, 3)])
    if mask.dtype != x.dtype:
        mask = g.Cast(mask, to=x.dtype)
    penalty = (1.0 - mask) * g.usually(-10000.0, -1.0, float(np.finfo(x.dtype).min))
    scores = heads([0, 2, 1, 3]) @ heads([0, 2, 3, 1]) / float(np.sqrt(width / 2))
    mixed = g.Softmax(scores + penalty, axis=g.rarely(3, -1, 2)) @ heads([0, 2, 1, 3])
    joined = g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), [0, 0, width])
    return g.LayerNormalization(dense(joined) + x, g.weight([width]), g.weight([width]))
