import numpy as np
import tensorflow as tf

ops = tf.raw_ops


def _any(d, *shape):
    return d.each(d.floats, d.complex, lambda *s: d.strings(*s, choices="abcdef"), d.ints, d.bools)(*shape)


def _index(d, *shape, low=0, high=1):
    return d.ints(*shape, low=low, high=high, dtype=d.pick("int32", "int64"))


def gather(d):
    x = _any(d, d.size(2, 3), 3, 2)
    shapes = [], [d.size(0, 3)], [2, 2]
    by_axis = [ops.GatherV2(params=x, indices=_index(d, *shape), axis=d.int(-3, 2)) for shape in shapes]
    return by_axis, ops.Gather(params=x, indices=_index(d, 3))


def gather_in_batches(d):
    rows = d.size(0, 3)
    x = _any(d, rows, 2, 3, 2)
    draws = [
        ([rows], 1, 1),
        ([rows, 4], 2, 1),
        ([rows, 3, 1], -1, -2),
        ([rows, 2, 3, 4], 3, 3),
        ([rows, 2], 3, 2),
    ]
    return [ops.GatherV2(params=x, indices=_index(d, *shape), axis=a, batch_dims=b) for shape, a, b in draws]


def gather_nd(d):
    x = _any(d, d.size(2, 3), 3, 2)
    plain = [
        ops.GatherNd(params=x, indices=_index(d, *shape))
        for shape in ([2], [d.size(0, 3), 3], [2, 1, 1], [2, 0])
    ]
    return plain, ops.GatherNd(params=x, indices=_index(d, 5, 2, low=-1, high=3), bad_indices_policy="IGNORE")


def gather_from_a_variable(d):
    d.form = "checkpoint"
    table = tf.compat.v1.Variable(d.weight(2, 3, 2), use_resource=True).handle
    return (
        [
            ops.ResourceGather(resource=table, indices=_index(d, 2, d.size()), dtype=tf.float32, batch_dims=b)
            for b in (0, 1)
        ],
        ops.ResourceGatherNd(resource=table, indices=_index(d, d.size(), 2), dtype=tf.float32),
    )


def one_hot(d):
    on, off = tf.unstack(_any(d, 2))
    index = d.ints(d.size(0, 3), 2, low=-1, high=3, dtype=d.pick("int32", "int64", "uint8"))
    depths = 3, d.fed(d.int(0, 4), "int32")
    return [ops.OneHot(indices=index, depth=n, on_value=on, off_value=off, axis=d.int(-1, 2)) for n in depths]


def where(d):
    x = d.ints(d.size(0, 3), 3, low=0, high=1, dtype=d.each("bool", "float32", "int64", "float64", "int8"))
    mixed = tf.complex(*(d.ints(4, low=0, high=1, dtype="float32") for _ in range(2)))
    return [ops.Where(condition=y) for y in (x, mixed, d.fed([0, np.nan, -0.0, 0.25], "float32"))]


def scatter(d):
    dtype, count, depth = d.each("float32", "int32", "float64", "int64"), d.size(0, 6), d.int(1, 3)
    x, updates = d.ints(d.size(2, 3), 3, 2, dtype=dtype), d.ints(count, 2, *[3, 2][depth - 1 :], dtype=dtype)
    index = _index(d, count, 2, depth)
    kinds = ops.TensorScatterUpdate, ops.TensorScatterAdd, ops.TensorScatterSub, ops.TensorScatterMax
    return (
        [kind(tensor=x, indices=index, updates=updates) for kind in (*kinds, ops.TensorScatterMin)],
        ops.ScatterNd(indices=index, updates=updates, shape=tf.shape(x, index.dtype)),
        ops.ScatterNdNonAliasingAdd(input=x + 0, indices=index, updates=updates),
    )


def scatter_corners(d):
    x, index = _any(d, 5), _index(d, 3, 1, high=4)
    with_nan = d.fed([1, np.nan, 2, np.nan, 0], "float32")
    stray = _index(d, 6, 2, low=-1, high=2)
    return (
        ops.TensorScatterUpdate(tensor=x, indices=index, updates=x[2:]),
        [
            f(tensor=with_nan, indices=index, updates=with_nan[2:])
            for f in (ops.TensorScatterMax, ops.TensorScatterMin)
        ],
        [
            ops.ScatterNd(indices=index, updates=y, shape=tf.constant([5], index.dtype))
            for y in (d.bools(3), d.complex(3))
        ],
        ops.TensorScatterAdd(
            tensor=d.floats(2, 2), indices=stray, updates=d.floats(6), bad_indices_policy="IGNORE"
        ),
    )


def rows_in_place(d):
    x, rows, updates = d.floats(d.size(), 2), d.ints(3, dtype="int32"), d.floats(3, 2)
    return [
        f(x=x * n, i=rows, v=updates)
        for n, f in enumerate((ops.InplaceUpdate, ops.InplaceAdd, ops.InplaceSub), 2)
    ]


def partition_and_stitch(d):
    rows = d.size(0, 4)
    x, numbers = _any(d, rows, 2, 2), d.ints(*[rows, 2][: d.int(0, 2)], low=0, high=2, dtype="int32")
    positions = tf.reshape(tf.range(tf.size(numbers)), tf.shape(numbers))
    pieces, places = (tf.dynamic_partition(y, numbers, 3) for y in (x, positions))
    repeated = ops.DynamicStitch(
        indices=[d.fed([[2, 0], [1, 2]], "int32"), 0], data=[d.floats(2, 2, 3), d.floats(3)]
    )
    return pieces, ops.ParallelDynamicStitch(indices=places, data=[piece[::-1] for piece in pieces]), repeated


def permutations(d):
    dtype = d.each("int32", "int64")
    order = d.tensor(lambda s: d.random.permutation(s[0]), d.size(0, 5), dtype=dtype)
    flat = [d.ints(*shape, low=0, high=23, dtype=dtype) for shape in ([], [d.size()])]
    return ops.InvertPermutation(x=order), [
        ops.UnravelIndex(indices=i, dims=d.fed([2, 3, 4], dtype)) for i in flat
    ]


gather.draws = partition_and_stitch.draws = 3
