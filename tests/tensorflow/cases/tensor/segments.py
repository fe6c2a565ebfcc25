import numpy as np
import tensorflow as tf

ops = tf.raw_ops


def _rising(d, count):
    return d.tensor(lambda s: np.sort(d.random.integers(0, 4, s)), count, dtype=d.pick("int32", "int64"))


def _rows(d, *shape):
    dtype = d.each("float32", "int32", "float64", "int64", "float16", "uint8")
    d.tolerance = 4e-3 if dtype == "float16" else d.tolerance
    x = d.ints(*shape, low=0 if dtype == "uint8" else -3, high=2, dtype=dtype)
    return tf.sqrt(x + 2) if dtype == "float32" else x  # with some NaN


def sorted_segments(d):
    count = d.size(0, 7)
    x, ids = _rows(d, count, *[2, 1][: d.int(0, 2)]), _rising(d, count)
    kinds = ops.SegmentSum, ops.SegmentProd, ops.SegmentMean, ops.SegmentMax, ops.SegmentMin
    return [kind(data=x, segment_ids=ids) for kind in kinds], ops.SegmentMean(
        data=d.complex(count), segment_ids=ids
    )


def unsorted_segments(d):
    count = d.size(0, 4)
    x, ids = _rows(d, count, 2, 2), d.ints(*[count, 2][: d.int(0, 2)], low=-2, high=2)
    kinds = ops.UnsortedSegmentSum, ops.UnsortedSegmentProd, ops.UnsortedSegmentMax, ops.UnsortedSegmentMin
    return [kind(data=x, segment_ids=ids, num_segments=d.pick(4, d.fed(3))) for kind in kinds]


def counted_segments(d):
    """On a CPU, these have kernels only in XLA."""
    count = d.size(1, 7)
    kinds = ops.SegmentSumV2, ops.SegmentProdV2, ops.SegmentMaxV2, ops.SegmentMinV2

    @tf.function(jit_compile=True)
    def combine(x, ids):
        return [kind(data=x, segment_ids=ids, num_segments=5) for kind in kinds]

    return combine(d.ints(count, 2, dtype=d.each("float32", "int32")), _rising(d, count))


def sparse_segments(d):
    count, x = d.size(0, 7), d.floats(3, 2, dtype=d.each("float32", "float64"))
    operands = {"data": x, "indices": d.ints(count, low=0, high=2), "segment_ids": _rising(d, count)}
    names = [f"SparseSegment{how}" for how in ("Sum", "Mean", "SqrtN")]
    sized = [getattr(ops, f"{name}WithNumSegments")(**operands, num_segments=d.int(4, 5)) for name in names]
    return [getattr(ops, name)(**operands) for name in names], sized


def bincount(d):
    rows, dtype, size = (
        d.size(0, 3),
        d.each("float32", "int32", "int64", "float64"),
        d.pick(4, d.fed(3, "int32")),
    )
    x, weights = d.ints(rows, 4, low=0, high=5, dtype="int32"), d.ints(rows, 4, dtype=dtype)
    flat, flat_weights, none = tf.reshape(x, [-1]), tf.reshape(weights, [-1]), tf.zeros([0], dtype)
    none_at_run_time = flat_weights[: d.fed(0)]
    return (
        [ops.Bincount(arr=x, size=size, weights=w) for w in (weights, none, none_at_run_time)],
        [ops.DenseBincount(input=x, size=size, weights=w, binary_output=d.flag()) for w in (weights, none)],
        ops.DenseBincount(input=flat, size=size, weights=flat_weights),
    )


def bincount_by_rows(d):
    values, weights = d.ints(5, low=0, high=4), d.floats(d.each(5, 0))
    common = {"values": values, "size": tf.constant(4, tf.int64), "weights": weights}
    coordinates = d.fed([[0, 0], [0, 2], [2, 0], [2, 1], [2, 4]])
    return (
        ops.RaggedBincount(splits=d.fed([0, 2, 2, 5]), binary_output=d.flag(), **common),
        ops.SparseBincount(indices=coordinates, dense_shape=d.fed([4, 5]), binary_output=d.flag(), **common),
        ops.SparseBincount(indices=d.fed([[0], [1], [3], [4], [6]]), dense_shape=d.fed([7]), **common),
    )


def histogram(d):
    dtype = d.each("float32", "int32", "float64", "int64")
    scale = 10 if "float" in dtype else 1  # Tenths lie on the edges of the bins, give or take their rounding.
    x = d.tensor(lambda s: d.random.integers(-12, 13, s) / scale, d.size(0, 9), 8, dtype=dtype)
    low, high = d.int(-10, -1), d.int(1, 10)
    bounds = d.fed([low / scale, high / scale], dtype)
    return [
        ops.HistogramFixedWidth(values=x, value_range=bounds, nbins=count, dtype=d.pick(tf.int32, tf.int64))
        for count in (high - low, d.fed(d.int(1, 7), "int32"))
    ]
