import paddle


def reshape(d):
    x = d.floats(d.size(), 4, 6)
    rows = paddle.shape(x)[0]
    targets = [0, -1], [-1, 0, 2, 3], [rows, 3, -1], d.fed([-1, 8], "int32")
    return [x.reshape(target) for target in targets] + [paddle.shape(x)]


def shape32(d):
    d.skip_if(not d.pir)
    return paddle._C_ops.shape(d.floats(d.size(), 2))


def flatten(d):
    x = d.floats(d.size(), 2, d.size(), 3)
    return [x.flatten(*axes) for axes in ((0, -1), (1, 3), (1, 2), (2, 2), (0, 1))] + [d.floats().flatten()]


def squeeze(d):
    x = d.floats(d.size(2, 3), 1, 3, 1)
    return x.squeeze([1, -1]), x.squeeze([2]), x.squeeze([3, 2]), d.floats(1, 2, 1).squeeze()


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


def pad3d(d):
    x, layout = d.floats(1, 3, d.size(3, 4), 3, 3), d.pick("NCDHW", "NDHWC")
    pads = [d.int(0, 2) for _ in range(6)]
    mode = d.each("constant", "reflect", "replicate", "circular")
    return paddle.nn.functional.pad(x, d.fed(pads, "int32") if d.flag() else pads, mode, 1.5, layout)


pad3d.draws = 4


def broadcast(d):
    x, y = d.floats(d.size(), 1), d.floats(2, 1, 3)
    return *paddle.broadcast_tensors([x, y]), d.floats(3).expand_as(y), x.numel()


def unbind(d):
    x = d.floats(d.size(), 2, 3)
    return *paddle.unbind(x, d.pick(1, -1)), *paddle.unstack(x, d.pick(-2, 2))


def roll(d):
    x = d.floats(d.size(), 5)
    return x.roll(d.int(-9, 9)), x.roll([d.int(-7, 7), 1], [-1, 0]), x.roll(d.fed([3]), [1])


def pad_and_triangles(d):
    x = d.ints(2, d.size(), 3, dtype=d.each("float32", "int64"))
    padded = paddle.nn.functional.pad(x, [d.int(0, 2) for _ in range(6)], value=3.0)
    return padded, x.tril(d.int(-2, 2)), x.triu(d.int(-2, 2))
