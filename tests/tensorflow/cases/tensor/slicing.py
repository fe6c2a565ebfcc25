import numpy as np
import tensorflow as tf

ops = tf.raw_ops


def _subscript(d, sizes):
    """Draw the operands and masks for a tensor whose axes have at least these sizes."""
    kinds = [d.pick("span", "span", "index") for _ in sizes]
    entries = list(zip(kinds, sizes, strict=True))
    start = d.int(0, len(sizes))
    entries[start : d.int(start, len(sizes))] = [("ellipsis", 1)]
    if entries[-1][0] == "ellipsis" and d.flag():
        entries.pop()
    for _ in range(d.int(0, 2)):
        entries.insert(d.int(0, len(entries)), ("new", 1))

    def mask(kind):
        return sum(1 << i for i, entry in enumerate(entries) if entry[0] == kind)

    begin = [d.int(-size, size - 1) if kind == "index" else d.int(-6, 5) for kind, size in entries]
    end = [d.pick(d.int(-6, 5), d.int(-6, 5), 2**31 - 1, -(2**31)) for _ in entries]
    strides = [d.pick(1, 1, 2, -1, -2) if kind == "span" else 1 for kind, _ in entries]
    dtype = d.pick("int32", "int64")
    vectors = {"begin": begin, "end": end, "strides": strides}
    return {
        **{k: d.fed(v, dtype) if d.int(0, 2) == 0 else tf.constant(v, dtype) for k, v in vectors.items()},
        "begin_mask": d.int(0, 63),
        "end_mask": d.int(0, 63),
        "ellipsis_mask": mask("ellipsis"),
        "new_axis_mask": mask("new"),
        "shrink_axis_mask": mask("index"),
    }


def strided_slice(d):
    shape = d.size(2, 4), 4, d.size(3, 4)
    x = d.each(d.floats, d.complex, d.bools, lambda *s: d.strings(*s, choices="abcdef"))(*shape)
    return [ops.StridedSlice(input=x, **_subscript(d, [2, 4, 3])) for _ in range(6)]


def without_a_rank(d):
    x = tf.squeeze(d.floats(d.size(2, 3), 1, 3, 4))
    return x[1, ..., None, ::-2], x[None, :1, -1], x[..., 0, 1], tf.slice(x, [1, 0, 1], [-1, 2, 2])


def ranks_from_operands(d):
    x = tf.squeeze(d.floats(d.size(2, 3), 1, 3))
    ranked = (
        tf.transpose(x, [1, 0]),
        tf.tile(x, [2, 1]),
        tf.pad(x, [[0, 1], [1, 0]]),
        tf.concat([x, d.floats(1, 3)], 0),
    )
    return [tf.linalg.diag_part(y) for y in ranked]  # which needs to know the rank


def update(d):
    x, results = d.each(d.floats, d.ints, d.complex)(d.size(2, 4), 4, 3), []
    for _ in range(3):
        subscript = _subscript(d, [2, 4, 3])
        value = ops.StridedSlice(input=x * 3 + 1, **subscript)
        results.append(ops.TensorStridedSliceUpdate(input=x, value=value, **subscript))
    shape = tf.shape(x, subscript["begin"].dtype)
    row = ops.TensorStridedSliceUpdate(input=x, begin=[1], end=[9], strides=[2], value=x[0, :, :1] * 2)
    return results, row, ops.StridedSliceGrad(shape=shape, dy=value, **subscript)


def box(d):
    x = d.floats(d.size(2, 4), 4, 3)
    begin, size = np.array([d.int(0, 2), d.int(0, 2), 0]), np.array([d.pick(-1, 0), d.int(-1, 2), -1])
    partly_known = tf.slice(x, [0, tf.shape(x)[0] - 2, 1], [-1, 2, 1])
    return [tf.slice(x, b, s) for b in (begin, d.fed(begin)) for s in (size, d.fed(size))], partly_known


strided_slice.draws = 4
