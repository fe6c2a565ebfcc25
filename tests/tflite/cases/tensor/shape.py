import numpy as np
import tensorflow as tf


def _values(d, *shape):
    return d.ints(*shape, low=0, high=99, dtype=("float32", "int32", "int64", "uint8")[d.number % 4])


def _numbers(d, numbers, dtype="int32"):
    """Constant in a draw with known sizes, and otherwise fed."""
    return d.fed(numbers, dtype) if d.number % 2 else np.array(numbers, dtype)


def reshaping(d):
    x, one = _values(d, d.size(2, 4), 1, 6, 1), _values(d, 1, 1)
    return [
        d.builtin("RESHAPE", x, _numbers(d, [-1, 3, 2])),
        d.builtin("RESHAPE", x, options="ReshapeOptions", new_shape=[2, -1]),
        d.builtin("RESHAPE", x, [-1], options="ReshapeOptions", new_shape=[2, -1]),
        d.builtin("RESHAPE", x, [[-1, 2]], options="ReshapeOptions", new_shape=[3, -1]),
        d.builtin("RESHAPE", one, options="ReshapeOptions", new_shape=[0]),
        d.builtin("RESHAPE", one, np.zeros(0, "int32")),
        d.builtin("RESHAPE", _values(d, 0, 4), [2, 0, 2]),
        *(
            d.builtin("SQUEEZE", x, options="SqueezeOptions", squeeze_dims=axes)
            for axes in ([], [-1], [1, -3])
        ),
        *(d.builtin("EXPAND_DIMS", x, axis) for axis in (0, [-1], -3)),
        *(
            d.builtin("SHAPE", x, out=out, options="ShapeOptions", out_type=out.upper())
            for out in ("int32", "int64")
        ),
        d.builtin("RANK", x, out="int32"),
    ]


def joining(d):
    rows = d.size()
    x, y, axis = _values(d, rows, 6), _values(d, rows, 6), d.int(-2, 1)
    pair, splits = d.floats(rows, 2), {"out": [x.dtype.name] * 3, "num_splits": 3}
    return [
        d.builtin("CONCATENATION", x, y, x, options="ConcatenationOptions", axis=axis),
        d.builtin("CONCATENATION", x, _values(d, rows, 0), options="ConcatenationOptions", axis=-1),
        d.builtin("PACK", x, y, options="PackOptions", values_count=2, axis=d.int(-3, 2)),
        d.builtin("UNPACK", pair, out=["float32"] * 2, options="UnpackOptions", num=2, axis=d.pick(1, -1)),
        d.builtin("SPLIT", d.pick(1, -1), x, options="SplitOptions", **splits),
        d.builtin("SPLIT_V", x, _numbers(d, [2, -1, 0]), d.pick(1, -1), options="SplitVOptions", **splits),
    ]


def moving(d):
    x, lengths = _values(d, 2, d.size(2, 4), 3), d.ints(2, low=0, high=2, dtype=d.pick("int32", "int64"))
    broadcast = d.builtin("BROADCAST_TO", _values(d, 3, 1), _numbers(d, [2, 3, 2], d.pick("int32", "int64")))
    d.file.codes[-1].version = 2  # There is no first.
    return [
        d.builtin("TRANSPOSE", x, d.pick([2, 0, 1], [-2, -1, 0])),
        d.builtin("TRANSPOSE", x, _numbers(d, [1, 0, 2])),
        d.builtin("TILE", x, _numbers(d, [1, 2, 2], d.pick("int32", "int64"))),
        *(d.builtin("REVERSE_V2", x, axes) for axes in ([d.int(-3, 2)], [1, 2])),
        d.builtin("REVERSE_SEQUENCE", x, lengths, options="ReverseSequenceOptions", seq_dim=d.int(1, 2)),
        broadcast,
        d.builtin("BROADCAST_ARGS", d.fed([2, 1, 3], "int32"), _numbers(d, [4, 1])),
        d.builtin("MATRIX_DIAG", x),
        d.builtin("MATRIX_SET_DIAG", _values(d, 2, 3, 4), _values(d, 2, 3)),
    ]


def padding(d):
    x = _values(d, d.size(3, 4), 3)
    margins = _numbers(d, [[d.int(0, 2), d.int(0, 2)], [2, 1]], d.pick("int32", "int64"))
    return [
        d.builtin("PAD", x, margins),
        *(d.builtin("PADV2", x, margins, _values(d, *shape)) for shape in ((), (1,))),
        *(
            d.builtin("MIRROR_PAD", x, margins, options="MirrorPadOptions", mode=m)
            for m in ("REFLECT", "SYMMETRIC")
        ),
    ]


def creation(d):
    ranges = [
        ((7, -3, -2), "int32"),
        ((1, 9, 3), "int64"),
        ((2, 2, 1), "int32"),
        ((0.5, 3.2, 0.3), "float32"),
    ]
    # TFLite's sum of 0.1s falls short of some whole numbers that multiples reach.
    tenths = d.builtin("RANGE", d.fed(0, "float32"), 12.0, 0.1)
    return [
        *(d.builtin("RANGE", *(_numbers(d, n, dtype) for n in numbers)) for numbers, dtype in ranges),
        d.builtin("FLOOR", tenths),
        *(
            d.builtin("FILL", _numbers(d, [2, 3]), d.ints(dtype=t), out=t)
            for t in ("float32", "int64", "bool")
        ),
        d.builtin("ZEROS_LIKE", d.ints(d.size(), 2, dtype=d.each("float32", "int32", "int64"))),
    ]


def converted_shapes(d):
    x = d.floats(d.size(), d.size(), 4)
    batch, steps = tf.shape(x)[0], tf.shape(x)[1]
    heads = tf.transpose(tf.reshape(x, [batch, steps, 2, 2]), [0, 2, 1, 3])
    is_earlier = tf.range(steps)[:, None] >= tf.range(steps)
    return tf.concat(tf.unstack(heads, axis=1), -1), is_earlier, tf.tile(x[:, -1:], [1, steps, 1])
