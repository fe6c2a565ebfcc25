import paddle
import paddle.nn.functional as F
from translation import gpu_op, old_op

from support.draws import Size, legacy_only, pir_only


def reshape(d):
    x = d.floats(d.size(), 4, 6)
    rows = paddle.shape(x)[0]
    targets = [0, -1], [-1, 0, 2, 3], [rows, 3, -1], d.fed([-1, 8], "int32")
    return [x.reshape(target) for target in targets] + [paddle.shape(x)]


@pir_only
def reshape_moves_an_empty_axis(d):
    results = []
    some = d.floats(d.size(2, 4), d.size(2, 4), 4)
    nothing = d.floats(Size([0, 2]) if d.number % 2 else 0, d.size(2, 4), 4)
    for x in (nothing, paddle.gather(some, paddle.nonzero(some[:, 0, 0] > 100).flatten())):
        rows, columns = paddle.shape(x)[0], paddle.shape(x)[1]
        results += [x.reshape([4, columns, rows]), x.reshape([columns, rows, 2, 2])]
        results += [x.reshape([4, 0, rows])]
    return results


@pir_only
def shape32(d):
    return paddle._C_ops.shape(d.floats(d.size(), 2))


def flatten(d):
    x = d.floats(d.size(), 2, d.size(), 3)
    return [x.flatten(*axes) for axes in ((0, -1), (1, 3), (1, 2), (2, 2), (0, 1))] + [d.floats().flatten()]


def squeeze(d):
    x = d.floats(d.size(2, 3), 1, 3, 1)
    return x.squeeze([1, -1]), x.squeeze([2]), x.squeeze([3, 2]), d.floats(1, 2, 1).squeeze()


def _sizes(d, first, second):
    return Size([first, second]) if len(d.runs) > 1 else d.pick(first, second)


def squeeze_of_unknown_sizes(d):
    """An axis that turns out not to be 1 stays, and so the result has another rank."""
    x, weight = d.floats(2, _sizes(d, 3, 1), 4), d.weight(4, 2)
    y = F.softmax(F.relu(x.squeeze(1) @ weight + 1))
    joined = paddle.concat([x.squeeze(-2), x.squeeze([1]).tanh()], -1).unsqueeze([0, -1])
    return y, y.sum(-1), y.mean(0), y.max(), y.reshape([-1]), paddle.shape(y), joined


def operators_of_any_rank(d):
    """Each operator that may read a result whose rank is not known, in one chain."""
    x = d.floats(2, _sizes(d, 2, 1), 3).squeeze(1)
    y = x
    for name in "gelu hardswish leaky_relu relu6 silu hardsigmoid softplus swish".split():
        y = getattr(F, name)(y) + x
    for name in "sin exp sqrt log cos erf square exp rsqrt abs".split():
        y = getattr(paddle, name)(y)
    y = paddle.maximum(y * x.ceil(), paddle.minimum(y / (y + 1), y - x.floor())).clip(-2, 2).pow(2)
    for name in "equal not_equal less_than less_equal greater_than greater_equal".split():
        is_so = getattr(paddle, name)(x.floor(), paddle.zeros([1]))
        y = y + is_so.astype("float32")
    y = F.dropout(y.clone(), 0.25, training=False, mode="downscale_in_infer")
    return y, y.min(-1, keepdim=True), y.mean(), y.sum([0, -1]), x.astype("int32").sum(0), paddle.numel(y)


def squeeze_of_every_axis(d):
    x = d.floats(_sizes(d, 3, 1), 5, 1)
    return F.sigmoid(x.squeeze() @ d.weight(5, 1) + d.weight(1)), d.floats(d.size(2, 3), 1, 4).squeeze().T


def squeeze_of_an_empty_cache(d):
    """A streaming model's first call passes a cache of no size, which only a branch would read."""
    sizes = [Size([0, size]) if len(d.runs) > 1 else size for size in (1, 2, 3)]
    x, cache = d.floats(2, 4), d.floats(*sizes).squeeze(0)
    is_empty = paddle.shape(cache)[1] == 0
    return paddle.static.nn.cond(
        is_empty, lambda: x.tile([1, 2]), lambda: paddle.concat([cache.flip(1), x], 1)
    )


def unsqueeze(d):
    x = d.floats(d.size(), 3)
    return [x.unsqueeze(axes) for axes in ([0], [-1], [0, -1], [2, 0], [1, 1], [-1, -2], [0, 3, 1])]


def transpose(d):
    return d.floats(d.size(), 2, 3).transpose([int(axis) for axis in d.random.permutation(3)])


def join(d):
    rows = d.size()
    parts = [d.floats(rows, 2, 3) for _ in range(d.int(1, 3))]
    return paddle.concat(parts, d.int(-3, 2)), paddle.stack(parts, d.int(-4, 3))


def split(d):
    x = d.floats(d.size(2, 5), 6)
    by_tensor = paddle.split(x, [d.fed([2], "int32"), -1, 1], 1)
    return [*paddle.split(x, d.pick(1, 2, 3), -1), *paddle.split(x, [1, -1], 0), *by_tensor]


def tile(d):
    x = d.floats(d.size(), 2)
    return [x.tile(times) for times in ([2], [2, 1, 3], [d.fed([2], "int32"), 1], d.fed([1, 2], "int32"))]


def flip(d):
    x = d.floats(d.size(), 2, 3)
    return x.flip([0]), x.flip([-1, 1])


def expand(d):
    x = d.floats(d.size(), 1)
    return x.expand([-1, 3]), x.expand([2, -1, -1]), x.expand([d.fed([2], "int32"), -1, 2])


def broadcast(d):
    x, y = d.floats(d.size(), 1), d.floats(2, 1, 3)
    return *paddle.broadcast_tensors([x, y]), d.floats(3).expand_as(y), x.numel()


def unbind(d):
    x = d.floats(d.size(), 2, 3)
    return *paddle.unbind(x, d.pick(1, -1)), *paddle.unstack(x, d.pick(-2, 2))


def roll(d):
    x = d.floats(d.size(), 5)
    return x.roll(d.int(-9, 9)), x.roll([d.int(-7, 7), 1], [-1, 0]), x.roll(d.fed([3]), [1])


def old_movers(d):
    x, out = d.floats(d.size(), 2, 3), {"Out": "float32"}
    return [
        *old_op(d, "reshape", {"X": x}, out, shape=[0, 3, -1]),
        *old_op(d, "reverse", {"X": x}, out, axis=d.pick([0], [-1, 1])),
    ]


@legacy_only
def old_shapers(d):
    x, out = d.floats(d.size(), 2, 3), {"Out": "float32"}
    return [
        d.legacy_op("flatten2", {"X": x}, out | {"XShape": "float32"}, axis=d.int(0, 3))[0],
        *d.legacy_op("transpose", {"X": x}, out, axis=[2, 0, 1]),
        *d.legacy_op("expand", {"X": x}, out, expand_times=[2, 1, 2]),
        *d.legacy_op("expand", {"X": x, "ExpandTimes": d.fed([1, 2, 1], "int32")}, out),
    ]


@legacy_only
def retired_shapers(d):
    """Paddle 2.6 has only their successors, which give the answers."""
    d.keeps_extras, x = True, d.floats(d.size(), 1, 3)
    return [
        *gpu_op(d, "squeeze", {"X": x}, {"Out": x.squeeze(1)}, axes=[1]),
        *gpu_op(d, "unsqueeze", {"X": x}, {"Out": x.unsqueeze([0, 2])}, axes=[0, 2]),
        *gpu_op(d, "flatten", {"X": x}, {"Out": x.flatten(0, 1)}, axis=2),
        *gpu_op(d, "expand_as", {"X": x, "target_tensor": x.tile([1, 2, 2])}, {"Out": x.tile([1, 2, 2])}),
    ]


@pir_only
def shape_broadcast(d):
    x, y = d.floats(d.size(), 1), d.floats(2, 1, 3)
    return gpu_op(
        d, "shape_broadcast", {"x": paddle.shape(x), "y": paddle.shape(y)}, {"out": paddle.shape(x + y)}
    )


@pir_only
def trans_layout(d):
    return paddle._C_ops.trans_layout(d.floats(d.size(), 3), [1, 0])


def partial_columns(d):
    rows = d.size()
    operands, start = {"X": [d.floats(rows, 5), d.floats(rows, 5)]}, d.int(0, 2)
    return [
        *old_op(
            d,
            "partial_concat",
            operands,
            {"Out": "float32"},
            start_index=d.pick(start, -3),
            length=d.pick(-1, 2),
        ),
        *old_op(d, "partial_sum", operands, {"Out": "float32"}, start_index=start, length=d.pick(-1, 2)),
    ]


def temporal_shift(d):
    frames, layout = d.each(3, 1, 2), d.each("NCHW", "NHWC")
    x = d.floats(6, d.size(3, 10), 1, d.size(3, 10))
    return paddle.nn.functional.temporal_shift(x, frames, d.pick(0.1, 0.25, 0.3, 0.45), data_format=layout)


@pir_only
def complex_movers(d):
    rows = d.size()
    z = paddle.complex(d.floats(rows, 2), d.floats(rows, 2))
    moved = [paddle.concat([z, z.conj()], 1), paddle.stack([z, z]), *z.unbind(1), *z.split([1, 1], 1)]
    return [paddle.as_real(y) for y in (*moved, z.index_select(d.fed([1, 0, 1]), 1))]
