import numpy as np
import paddle


def _set(x, subscript, value):
    return paddle.static.setitem(x * 2, subscript, value)


def set_numbers(d):
    dtype = d.each("float32", "int64", "float64")
    x, fed = d.ints(d.size(3, 4), 4, 3, dtype=dtype), d.fed([1], "int32")
    return [
        _set(x, np.s_[:, d.int(-4, 1) : d.pick(2, 99, -1) : d.int(1, 2)], 7),
        _set(x, np.s_[d.int(-3, 2), ..., -1], -2.5),
        _set(x, np.s_[::-1, d.pick(3, -1, 9) : d.pick(None, 0, -4, -5, -9, -1) : -d.int(1, 2), 0], 1),
        _set(x, np.s_[1, :2], np.array([[1, 2, 3], [4, 5, 6]], dtype)),
        _set(x, np.s_[fed:, : fed + 1], 0),
        _set(x, np.s_[...], 4),
    ]


def set_tensors(d):
    rows = d.size(3, 4)
    x = d.floats(rows, 4, 3)
    return [
        _set(x, np.s_[:, 1], d.floats(rows, 3)),
        _set(x, np.s_[1:3, ::-2], d.floats(*d.pick((2, 2, 3), (2, 1), (3,), (1, 2, 1, 1), ()))),
        _set(x, np.s_[0, None, :, 1], d.floats(1, 4)),
        _set(x, np.s_[:2, 2, :, None], d.floats(2, 3, 1)),
        _set(x, np.s_[d.fed(1), 1:1], d.floats(3)),
    ]


def set_by_tensor_index(d):
    rows = d.size(3, 4)
    x = d.floats(rows, 4)
    return (
        _set(x, x > 0, 1.5),
        _set(x, np.s_[:, d.fed([3, 0])], d.floats(1)),
        _set(x, d.bools(rows), d.floats(4)),
    )


def scatter(d):
    dtype, count = d.each("float32", "int64"), d.size(1, 5)
    x = d.ints(d.size(3, 4), 2, dtype=dtype)
    index = d.ints(count, *[1][: d.int(0, 1)], low=-3 if d.pir else 0, high=2, dtype=d.pick("int32", "int64"))
    updates = d.ints(count, 2, dtype=dtype)
    single = x.scatter(d.ints(low=0, high=2), updates[0], d.flag())
    return x.scatter(index, updates), x.scatter(index, updates, overwrite=False), single


def scatter_nd_add(d):
    x, count, depth = d.floats(d.size(2, 3), 3, 2), d.size(1, 5), d.int(1, 3)
    index = d.ints(count, 2, depth, low=-2 if d.pir else 0, high=1, dtype=d.pick("int32", "int64"))
    updates = d.floats(count, 2, *[3, 2][depth - 1 :])
    return x.scatter_nd_add(index, updates), paddle.scatter_nd(index, updates, [2, 3, 2])


def index_add(d):
    x, count = d.floats(3, 3), d.size(1, 5)
    index = d.ints(count, low=0, high=2, dtype=d.each("int32", "int64"))
    return x.index_add(index, 0, d.floats(count, 3)), x.index_add(index, d.pick(1, -1), d.floats(3, count))


def index_put(d):
    x, count, adds = d.floats(3, 4, 2), d.size(1, 5), d.each(False, True)
    rows, columns = d.ints(count, low=-3, high=2), d.ints(2, 1, low=0, high=3)
    mask = d.fed(np.arange(12).reshape(3, 4) % 5 == 1, "bool")
    return [
        x.index_put((rows,), d.floats(count, 4, 1), adds),
        x.index_put((rows, columns), d.floats(2), adds),
        x.index_put((mask,), d.floats(3, 2), adds),
        x.index_put((d.bools(3, 4, 2),), d.floats(), adds),
        x.index_put((d.fed([1, 0, 1], "bool"), d.fed([3, 1])), d.floats(2, 2), adds),
    ]


def masks(d):
    rows = d.size()
    x, mask = d.floats(rows, 3), d.bools(*d.pick((rows, 3), (3,), (rows, 1)))
    spread = [paddle.masked_scatter(d.floats(2, 2), d.bools(2, 2), d.floats(4))] if d.pir else []
    return x.masked_fill(mask, d.pick(-np.inf, 2)), x.masked_fill(mask, d.floats()), *spread
