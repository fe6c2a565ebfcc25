"""Sparse and ragged tensors, and sets."""

import numpy as np
import tensorflow as tf

from support.draws import Size

raw = tf.raw_ops

NUMBERS = ["float32", "int64", "float64", "int32"]


def _values(d, dtype, *shape):
    if dtype == "string":
        return d.strings(*shape, choices=["", "a", "b", "B", "é", b"\xff"])
    return d.floats(*shape, dtype=dtype) if "float" in dtype else d.ints(*shape, low=-3, high=3, dtype=dtype)


def _sizes(d, lowest_rank=1, highest_rank=3):
    return [d.int(1, 4) for _ in range(d.int(lowest_rank, highest_rank))]


def _vector(d, values, dtype="int64"):
    return d.fed(values, dtype) if d.number % 2 else tf.constant(values, dtype)


def _sparse(d, sizes, dtype, *, ordered=True):
    """Where sizes are unknown, the two runs have different numbers of values."""
    masks = [d.random.random(sizes) < d.pick(0, 0.3, 0.5, 0.5, 1) for _ in d.runs]
    places = iter(
        [np.argwhere(mask) if ordered else d.random.permutation(np.argwhere(mask)) for mask in masks]
    )
    counts = [int(mask.sum()) for mask in masks]
    count = Size(counts) if len(counts) > 1 else counts[0]
    indices = d.tensor(lambda _: next(places), count, len(sizes), dtype="int64")
    return indices, _values(d, dtype, count), _vector(d, sizes)


def _named(names, tensors):
    return dict(zip(names.split(), tensors, strict=True))


def to_dense(d):
    dtype, ordered, index_type = d.each("string", *NUMBERS, "bool"), d.flag(), d.pick("int32", "int64")
    indices, values, shape = _sparse(d, _sizes(d), dtype, ordered=ordered)

    def dense(indices, shape, values, validate):
        indices, shape = tf.cast(indices, index_type), tf.cast(shape, index_type)
        return tf.compat.v1.sparse_to_dense(indices, shape, values, _values(d, dtype), validate)

    return [
        dense(indices, shape, values, ordered),
        dense(indices, shape, _values(d, dtype), ordered),
        dense(d.ints(5, low=0, high=3), [4], _values(d, dtype, 5), False),
        dense(d.ints(low=0, high=3), [4], _values(d, dtype), True),
    ]


def fill_empty_rows(d):
    dtype = d.each("int64", "string", "float32")
    indices, values, shape = _sparse(d, _sizes(d), dtype, ordered=d.flag())
    default = _values(d, dtype)
    return [
        raw.SparseFillEmptyRows(indices=indices, values=values, dense_shape=shape, default_value=default),
        raw.RaggedFillEmptyRows(
            value_rowids=indices[:, 0], values=values, nrows=shape[0], default_value=default
        ),
    ]


def rearrange(d):
    sizes, dtype = _sizes(d), d.each("float32", "string", "int32")
    indices, values, shape = _sparse(d, sizes, dtype, ordered=False)
    new_shape = d.pick([-1], [sizes[-1], -1], [1, -1, sizes[0]], sizes[::-1])
    start, size = (_vector(d, [d.int(0, 4) for _ in sizes]) for _ in range(2))
    axis = d.int(-len(sizes), len(sizes) - 1)
    wider = [d.int(0, 3) if i == axis % len(sizes) else n for i, n in enumerate(sizes)]
    parts = [_sparse(d, part, dtype, ordered=d.flag()) for part in (sizes, wider, sizes)[: d.int(2, 3)]]
    tensor = {"indices": indices, "values": values, "shape": shape}
    return [
        raw.SparseReshape(input_indices=indices, input_shape=shape, new_shape=_vector(d, new_shape)),
        raw.SparseReorder(input_indices=indices, input_values=values, input_shape=shape),
        raw.SparseSlice(**tensor, start=start, size=size),
        raw.SparseSplit(**tensor, split_dim=axis, num_split=d.int(1, sizes[axis])),
        raw.SparseConcat(
            **_named("indices values shapes", map(list, zip(*parts, strict=True))), concat_dim=axis
        ),
    ]


def with_sparse(d):
    sizes, dtype = _sizes(d), d.each(*NUMBERS)
    both = _named(
        "a_indices a_values a_shape b_indices b_values b_shape",
        _sparse(d, sizes, dtype) + _sparse(d, sizes, dtype),
    )
    threshold = tf.constant(d.pick(0, 2), dtype)
    return (
        raw.SparseAdd(**both, thresh=threshold),
        raw.SparseSparseMaximum(**both),
        raw.SparseSparseMinimum(**both),
    )


def with_dense(d):
    sizes, dtype = _sizes(d), d.each(*NUMBERS)
    tensor = _sparse(d, sizes, dtype, ordered=False)
    dense = _values(d, dtype, *(d.pick(1, size) for size in sizes[d.int(0, len(sizes)) :]))
    cwise = _named("sp_indices sp_values sp_shape", tensor) | {"dense": tf.abs(dense) + 1}
    adjoint_a, adjoint_b, (rows, inner, columns) = d.flag(), d.flag(), _sizes(d, 3)
    matrix = _sparse(
        d, [inner, rows] if adjoint_a else [rows, inner], dtype.replace("int64", "int32"), ordered=False
    )
    b = _values(d, matrix[1].dtype.name, *([columns, inner] if adjoint_b else [inner, columns]))
    return [
        raw.SparseDenseCwiseAdd(**cwise),
        raw.SparseDenseCwiseMul(**cwise),
        raw.SparseDenseCwiseDiv(**cwise),
        raw.SparseTensorDenseAdd(**_named("a_indices a_values a_shape", tensor), b=_values(d, dtype, *sizes)),
        raw.SparseTensorDenseMatMul(
            **_named("a_indices a_values a_shape", matrix), b=b, adjoint_a=adjoint_a, adjoint_b=adjoint_b
        ),
    ]


def reduce(d):
    sizes = _sizes(d)
    axes = [axis - d.pick(0, len(sizes)) for axis in range(len(sizes)) if d.flag()]
    tensor = _named(
        "input_indices input_values input_shape", _sparse(d, sizes, d.each(*NUMBERS), ordered=False)
    )
    reductions = [
        raw.SparseReduceSum,
        raw.SparseReduceMax,
        raw.SparseReduceSumSparse,
        raw.SparseReduceMaxSparse,
    ]
    logits = _named("sp_indices sp_values sp_shape", _sparse(d, _sizes(d, 2), "float32", ordered=d.flag()))
    results = [
        reduction(**tensor, reduction_axes=tf.constant(axes, tf.int32), keep_dims=d.flag())
        for reduction in reductions
    ]
    return results, raw.SparseSoftmax(**logits)


def counts(d):
    def options(values):
        weights = tf.cast(values + 1, d.pick("float32", "int64")) if d.flag() else tf.zeros([0], tf.int32)
        limits = {"minlength": d.pick(-1, 0, 6), "maxlength": d.pick(-1, -1, 2, 9)}
        return limits | {
            "values": tf.abs(values),
            "weights": weights,
            "binary_output": d.pick(False, False, True),
        }

    indices, values, shape = _sparse(d, _sizes(d, 1, 2), d.pick("int32", "int64"))
    (splits,), flat_values = _ragged(d, 1, "int64", "int64", rows=d.int(1, 3))
    return [
        raw.DenseCountSparseOutput(**options(_values(d, "int32", *[d.size()] * d.each(1, 2)))),
        raw.SparseCountSparseOutput(indices=indices, dense_shape=shape, **options(values)),
        raw.RaggedCountSparseOutput(splits=splits, **options(flat_values)),
    ]


def sets(d):
    sizes, dtype = _sizes(d, 1, 2), d.each("string", "int64", "int32", "int8")
    dense = [_values(d, dtype, *sizes, d.size(0, 4)) for _ in range(2)]
    a, b = (_sparse(d, [*sizes, d.int(1, 4)], dtype) for _ in range(2))
    first, second = (
        _named("set1_indices set1_values set1_shape", a),
        _named("set2_indices set2_values set2_shape", b),
    )
    operations = ["a-b", "b-a", "intersection", "union"]
    return [
        raw.DenseToDenseSetOperation(set1=dense[0], set2=dense[1], set_operation=d.each(*operations)),
        raw.DenseToSparseSetOperation(set1=dense[0], **second, set_operation=d.each(*operations)),
        raw.SparseToSparseSetOperation(**first, **second, set_operation=d.each(*operations)),
        raw.SetSize(**_named("set_indices set_values set_shape", a)),
    ]


def _ragged(d, depth, dtype, splits_type, rows, inner=()):
    nested = []
    for _ in range(depth):
        splits = np.cumsum([0, *(d.pick(0, 1, 2, 3) for _ in range(rows))])
        nested.append(d.fed(splits, splits_type))
        rows = int(splits[-1])
    return nested, _values(d, dtype, rows, *inner)


def ragged_range(d):
    dtype, count, d.tolerance = d.each("int32", "float32", "int64", "float64"), d.size(0, 4), 0
    starts, limits = _values(d, dtype, *d.pick([], [count])), _values(d, dtype, *d.pick([], [count])) * 3
    steps = [-2, -1, 1, 3] + [0.1, -0.7] * ("float" in dtype)
    deltas = d.tensor(lambda sizes: d.random.choice(steps, sizes), *d.pick([], [count]), dtype=dtype)
    return raw.RaggedRange(starts=starts, limits=limits, deltas=deltas, Tsplits=d.pick("int32", "int64"))


def ragged_gather_and_sparse(d):
    rows, depth, rank = d.int(1, 4), d.int(1, 3), d.each(1, 2, 0, 3)
    nested, values = _ragged(
        d, depth, d.each("string", "float32"), d.pick("int32", "int64"), rows, _sizes(d, 0, 2)
    )
    indices = d.ints(
        *(d.size(0, 3) for _ in range(rank)), low=0, high=rows - 1, dtype=d.pick("int32", "int64")
    )
    return [
        raw.RaggedGather(
            params_nested_splits=nested,
            params_dense_values=values,
            indices=indices,
            OUTPUT_RAGGED_RANK=depth + rank - 1,
        ),
        raw.RaggedTensorToSparse(rt_nested_splits=nested, rt_dense_values=values),
    ]


def ragged_to_tensor(d):
    depth, dtype, inner = d.int(1, 3), d.each("int64", "string", "float32", "bool"), _sizes(d, 0, 2)
    nested, values = _ragged(d, depth, dtype, d.pick("int32", "int64"), d.int(0, 4), inner)
    by_splits = tf.RaggedTensor.from_nested_row_splits(values, nested, validate=False)
    by_rows = tf.RaggedTensor.from_nested_value_rowids(
        values,
        by_splits.nested_value_rowids(),
        [tf.size(splits, splits.dtype) - 1 for splits in nested],
        validate=False,
    )
    default = _values(d, dtype, *(d.pick(1, size) for size in d.pick([], inner)))
    shape = [d.pick(-1, -1, 1, 2, 5) for _ in range(depth + 1)] + [d.pick(-1, size) for size in inner]
    return [
        x.to_tensor(default, shape=limits)
        for x in (by_splits, by_rows)
        for limits in (None, _vector(d, shape))
    ]


for _case in (to_dense, rearrange, reduce, sets, ragged_gather_and_sparse):
    _case.draws = 3
