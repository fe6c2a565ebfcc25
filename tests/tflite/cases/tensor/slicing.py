import numpy as np


def _vectors(d, *vectors, dtype="int32"):
    return [
        d.fed(vector, dtype) if d.number % 2 and d.flag() else np.array(vector, dtype) for vector in vectors
    ]


def _strided(d, x, begin, end, strides, **fields):
    return d.builtin(
        "STRIDED_SLICE", x, *_vectors(d, begin, end, strides), options="StridedSliceOptions", **fields
    )


def strided_slice(d):
    x = d.ints(d.size(3, 5), 4, d.size(3, 5), dtype=d.each("float32", "int32", "int64", "bool"))
    results = []
    for count in (1, 2, 3, 3):
        shrink = d.int(0, 2**count - 1) & d.int(0, 7)
        begin = [d.int(-3, 2) if shrink >> i & 1 else d.int(-6, 5) for i in range(count)]
        strides = [1 if shrink >> i & 1 else d.pick(1, 1, 2, -1, -2) for i in range(count)]
        masks = {"begin_mask": d.int(0, 7), "end_mask": d.int(0, 7), "shrink_axis_mask": shrink}
        results.append(_strided(d, x, begin, [d.int(-6, 6) for _ in begin], strides, **masks))
    return [
        *results,
        _strided(d, x, [1], [0], [1], shrink_axis_mask=1, begin_mask=1),
        _strided(d, x, [0, 1], [0, 3], [1, 1], ellipsis_mask=1),
        _strided(
            d, x, [-1, 0, 0, 0], [0, 0, 0, 2], [1] * 4, shrink_axis_mask=1, ellipsis_mask=2, new_axis_mask=4
        ),
    ]


def slice_by_lengths(d):
    """The kernel crashes if the lengths are fed."""

    def sliced(begin, lengths, strides, **masks):
        operands = x, *_vectors(d, begin), lengths, strides
        return d.builtin("STRIDED_SLICE", *operands, options="StridedSliceOptions", offset=True, **masks)

    x = d.floats(d.size(4, 6), 5, 4)
    return [
        sliced([1, -2, -9], [2, 2, 3], [1, 1, 2]),
        sliced([2, -1, 3], [-2, -4, 2], [-1, -2, 1], begin_mask=4),
        sliced([-1, 1, 1], [1, 3, 2], [1, 1, 1], shrink_axis_mask=1),
    ]


def boxes(d):
    dtype, index = d.each("float32", "int32", "int64", "bool"), d.pick("int32", "int64")
    x = d.ints(d.size(3, 5), 4, dtype=dtype)
    starts = d.ints(2, low=-2, high=5, dtype=index)
    return [
        d.builtin("SLICE", x, *_vectors(d, [1, d.int(0, 2)], [-1, d.int(0, 2)], dtype=index)),
        *(d.builtin("DYNAMIC_UPDATE_SLICE", x, d.ints(2, width, dtype=dtype), starts) for width in (2, 4)),
    ]
