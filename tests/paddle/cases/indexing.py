import paddle
import paddle.nn.functional as F


def slices(d):
    x = d.floats(d.size(3, 5), 4, 5)
    start, end = d.int(-7, 2), d.pick(3, 4, -1, 100)
    by_tensor = paddle.slice(x, [2, 0], [d.fed([1], "int32"), 0], [d.fed([-1], "int32"), 2])
    return paddle.slice(x, [1], [start], [end]), x[-1], x[1, :, -2], x[:, 1:-1], x[0, 0, 0], by_tensor


def embedding(d):
    ids = d.ints(d.size(), 5, low=0, high=3, dtype=d.each("int64", "int32"))
    return F.embedding(ids, d.weight(4, 3)), F.embedding(ids, d.weight(4, 3), padding_idx=d.pick(0, 2, -1))
