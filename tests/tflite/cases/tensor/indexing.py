import numpy as np
import tensorflow as tf


def gathering(d):
    x = d.ints(2, d.size(3, 4), 3, dtype=d.each("float32", "int32", "int64", "int8", "bool"))
    indices = d.ints(2, d.size(), low=0, high=1, dtype=d.each("int32", "int64", "int16"))
    words, rows = d.strings(3, choices=["a", "", "bc"]), d.ints(d.size(), low=0, high=2, dtype="int32")
    return [
        *(
            d.builtin("GATHER", x, indices, options="GatherOptions", axis=axis, batch_dims=batch_dims)
            for axis, batch_dims in ((0, 0), (-1, 0), (1, 1), (2, -1))
        ),
        d.builtin("GATHER", x, 1, options="GatherOptions", axis=1),
        d.builtin("GATHER", words, rows, options="GatherOptions"),
        *(d.builtin("GATHER_ND", x, d.ints(d.size(), depth, low=0, high=1)) for depth in (1, 3)),
        d.builtin("EMBEDDING_LOOKUP", rows, d.weight(3, 2, 2), out="float32"),
    ]


def placing(d):
    dtype, count = d.each("float32", "int32", "int64"), d.size()
    on, off, ids = d.ints(dtype=dtype), d.ints(dtype=dtype), d.ints(count, 2, low=-1, high=3, dtype="int32")
    places, sparse = (
        d.ints(count, 1, low=0, high=2, dtype="int32"),
        {"out": dtype, "options": "SparseToDenseOptions"},
    )
    return [
        *(
            d.builtin("ONE_HOT", ids, 3, on, off, out=dtype, options="OneHotOptions", axis=a)
            for a in (-1, 0, 1)
        ),
        d.builtin("SCATTER_ND", places, d.ints(count, 2, dtype=dtype), [3, 2], out=dtype),
        d.builtin("SCATTER_ND", places, d.bools(count), d.fed([3], "int32"), out="bool"),
        d.builtin(
            "SPARSE_TO_DENSE", places, [4], d.ints(count, dtype=dtype), off, validate_indices=True, **sparse
        ),
        d.builtin("SPARSE_TO_DENSE", d.fed([[1, 2], [0, 0]]), np.array([2, 3]), on, off, **sparse),
        *(d.builtin("SPARSE_TO_DENSE", d.fed(at, "int32"), [4], on, off, **sparse) for at in (2, [3, 1])),
    ]


def searching(d):
    """Few values, so that some tie."""
    dtype, out = d.each("float32", "int32", "int64", "uint8"), d.pick("int32", "int64")
    x, line = (d.ints(*shape, low=0, high=3, dtype=dtype) for shape in ((d.size(), 6), (d.size(4, 9),)))
    return [
        *(d.builtin("TOPK_V2", x, k, out=[dtype, "int32"]) for k in (1, 6, d.fed(3, "int32"))),
        d.builtin("TOPK_V2", line, 2, out=[dtype, "int16"]),
        d.builtin("UNIQUE", line, out=[dtype, out], options="UniqueOptions", idx_out_type=out.upper()),
        *(d.builtin("WHERE", y, out="int64") for y in (x, d.bools(d.size()))),
    ]


def converted_indexing(d):
    x, ids = d.floats(d.size(), 5), d.ints(d.size(), low=0, high=4, dtype="int32")
    return (
        tf.boolean_mask(x, x > 0),
        tf.gather(x, ids, axis=1),
        tf.sort(x),
        x[..., ::-2, None],
        tf.one_hot(ids, 5),
    )
