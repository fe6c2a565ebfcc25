import tensorflow as tf

ops = tf.raw_ops


def _any(d, *shape):
    kind = d.each("float32", "string", "complex", "bool", "int64", "float16", "uint8", "float64", "int16")
    if kind == "string":
        return d.strings(*shape, choices=["", "a", "bc", "déf"])
    return d.complex(*shape) if kind == "complex" else d.ints(*shape, low=0, dtype=kind)


def sizes(d):
    x, wide = _any(d, d.size(0, 3), 2), d.pick(tf.int32, tf.int64)
    shapes = ops.ShapeN(input=[x, x[0:1]], out_type=wide)
    return ops.Shape(input=x, out_type=wide), shapes, ops.Size(input=x, out_type=wide), ops.Rank(input=x)


def reshape(d):
    x = _any(d, d.size(0, 3), d.size(1, 2), 6)
    rows, steps, _ = tf.unstack(ops.Shape(input=x))
    targets = [-1], [rows, -1], [rows, steps, 2, 3], [steps, rows, 6], [rows * steps, -1, 2], d.fed([-1, 3])
    return [tf.reshape(x, target) for target in targets], tf.reshape(d.floats(1, 1), [])


def arithmetic_on_sizes(d):
    x = d.floats(d.size(), 4, d.size(2, 3))
    shape = ops.Shape(input=x)
    head, tail = tf.split(shape, [1, 2])
    picked = tf.where(shape > 3, shape // 2, shape - 0), tf.maximum(shape, 0) * [1, 2, 3], shape[::-1] % 3
    joined = tf.reshape(x, tf.concat([[tf.reduce_prod(tail)], head], 0))
    return picked, tf.equal(shape, [-1, 4, 2]), shape < 0, joined, tf.range(shape[0]), tf.cast(shape, tf.bool)


def heads(d):
    x = d.floats(d.size(), d.size(), 6)
    batch, steps = tf.shape(x)[0], tf.shape(x)[1]
    split = tf.transpose(tf.reshape(x, [batch, steps, 2, 3]), [0, 2, 1, 3])
    rows = tf.reshape(tf.tensordot(split, d.weight(3, 4), 1), [batch * 2 * steps, -1])
    padded = tf.pad(x, [[0, 0], [0, steps], [1, 0]])
    return (
        split,
        rows,
        padded,
        tf.slice(x, [0, steps - 1, 0], [-1, 1, 2]),
        tf.reshape(x, tf.reverse(tf.shape(x), [0])),
    )


def axes_from_constants(d):
    """As old releases wrote `tensordot`."""
    free = ops.ListDiff(x=tf.range(3), y=[1]).out
    y = tf.transpose(d.floats(d.size(), 2, 3), tf.concat([free, [1]], 0))
    return tf.concat([y, y], tf.cast(tf.where([False, False, True])[0, 0], tf.int32))


def ones(d):
    x = _any(d, 1, d.size(), 3, 1)
    expanded = [ops.ExpandDims(input=x, axis=axis) for axis in (d.int(-5, 4), [-1], d.fed(d.int(-5, 4)))]
    return expanded, [ops.Squeeze(input=x, axis=axes) for axes in ([], [0], [-1, 0], [3, -1])]


def transpose(d):
    x, order = _any(d, d.size(0, 3), 2, 3), d.random.permutation(3)
    return [ops.Transpose(x=x, perm=perm) for perm in (order, d.fed(order))], ops.ConjugateTranspose(
        x=d.complex(2, 1, 3), perm=order
    )


def join(d):
    x, axis = _any(d, d.size(0, 3), 2), d.int(-2, 1)
    y = ops.ReverseV2(tensor=x, axis=[1])
    return (
        ops.ConcatV2(values=[x, y, x[:, :0] if axis % 2 else x[:0]], axis=axis),
        ops.Concat(concat_dim=axis, values=[y, x]),
        ops.Pack(values=[x, y][: d.int(1, 2)], axis=d.int(-3, 2)),
        ops.ConcatOffset(concat_dim=axis, shape=[tf.shape(x), tf.shape(y), tf.shape(x)]),
        ops.ParallelConcat(values=[d.floats(1, 2), d.floats(1, 2)], shape=[2, 2]),
    )


def split(d):
    x = _any(d, d.size(0, 3), 4)
    sizes = d.pick([1, -1, 2], [0, 4, 0], d.fed([-1, 1, 1]))
    return (
        ops.Split(axis=d.pick(1, -1), value=x, num_split=d.pick(1, 2, 4)),
        ops.SplitV(value=x, size_splits=sizes, axis=-1, num_split=3),
        ops.Unpack(value=x, num=4, axis=d.pick(1, -1)),
    )


def fed_axes(d):
    x, axis = _any(d, d.size(2, 2), 4, 2), d.fed(d.int(-3, 2), "int32")
    return (
        ops.ConcatV2(values=[x, ops.GatherV2(params=x, indices=[1], axis=axis)], axis=axis),
        ops.Split(axis=axis, value=x, num_split=2),
        ops.SplitV(value=x, size_splits=[-1, 1], axis=axis, num_split=2),
        [ops.GatherV2(params=x, indices=index, axis=axis) for index in (1, [[1, 0, 1]])],
        tf.roll(x, d.ints(3), d.ints(3, low=-3, high=2)),
    )


def broadcast(d):
    x = _any(d, d.size(0, 3), 1)
    shape, other = tf.shape(x), d.pick([2, 1, 3], [1], tf.zeros([0], tf.int32), d.fed([4], "int32"))
    return (
        [ops.Tile(input=x, multiples=times) for times in ([d.int(0, 2), 2], d.fed([2, 3]))],
        ops.BroadcastTo(input=x, shape=ops.BroadcastArgs(s0=shape, s1=other)),
        [ops.BroadcastGradientArgs(s0=shape, s1=second) for second in (other, shape)],
    )


def reverse(d):
    x, flags = _any(d, d.size(), d.size(0, 3), 2), [d.flag() for _ in range(3)]
    by_axes = [ops.ReverseV2(tensor=x, axis=axes) for axes in ([0, -1], tf.zeros([0], tf.int32), d.fed([-2]))]
    return by_axes, [ops.Reverse(tensor=x, dims=dims) for dims in (flags, d.fed(flags, "bool"))]


def reverse_sequence(d):
    x = d.ints(3, 3, 3, dtype=d.each("float32", "int64", "bool"))
    lengths = d.ints(3, low=0, high=3, dtype=d.pick("int32", "int64"))
    pairs = (0, 1), (1, 0), d.pick((2, 0), (1, 2), (0, 2))
    return [ops.ReverseSequence(input=x, seq_lengths=lengths, seq_dim=s, batch_dim=b) for s, b in pairs]


def roll(d):
    x = _any(d, d.size(0, 4), 3)
    return tf.roll(x, d.int(-9, 9), d.int(-2, 1)), tf.roll(x, d.ints(3), [0, -1, 1])


def pad(d):
    x = _any(d, d.size(0, 3), 2)
    pairs = [[d.int(0, 2), d.int(0, 2)] for _ in range(2)]
    value = tf.reshape(ops.Pad(input=x, paddings=[[0, 1], [0, 0]]), [-1])[0]
    partly_known = [[0, 0], [tf.shape(x)[0], 1]]
    padded = [ops.PadV2(input=x, paddings=p, constant_values=value) for p in (d.fed(pairs), partly_known)]
    return (
        ops.Pad(input=x, paddings=pairs),
        padded,
        ops.Pad(input=d.floats(), paddings=tf.zeros([0, 2], tf.int32)),
    )


def mirror_pad(d):
    x = _any(d, d.size(3, 4), 3, 1)
    results = []
    for mode, most in (("REFLECT", 2), ("SYMMETRIC", 3)):
        pairs = [[d.int(0, most), d.int(0, most)] for _ in range(2)] + [[0, most - 2]]
        results += [ops.MirrorPad(input=x, paddings=p, mode=mode) for p in (pairs, d.fed(pairs))]
    return results


join.draws = split.draws = pad.draws = 3
