import paddle
import paddle.nn.functional as F
from translation import gpu_op, old_op

from support.draws import legacy_only, pir_only


def slices(d):
    x = d.floats(d.size(3, 5), 4, 5)
    start, end = d.int(-7, 2), d.pick(3, 4, -1, 100)
    by_tensor = paddle.slice(x, [2, 0], [d.fed([1], "int32"), 0], [d.fed([-1], "int32"), 2])
    return paddle.slice(x, [1], [start], [end]), x[-1], x[1, :, -2], x[:, 1:-1], x[0, 0, 0], by_tensor


def embedding(d):
    ids = d.ints(d.size(), 5, low=0, high=3, dtype=d.each("int64", "int32"))
    return F.embedding(ids, d.weight(4, 3)), F.embedding(ids, d.weight(4, 3), padding_idx=d.pick(0, 2, -1))


def strided_slice(d):
    x = d.floats(d.size(4, 6), 6)
    forwards = paddle.strided_slice(x, [1], [d.int(-8, 1)], [d.pick(4, -1, 99)], [d.int(1, 3)])
    backwards = paddle.strided_slice(
        x,
        [1],
        [d.pick(5, -1, -2, 99, -9 if d.pir else 5)],
        [d.each(0, 1, -5, -7, -99, -4 if d.pir else -1)],
        [-d.int(1, 3)],
    )
    return forwards, backwards, x[::-1], x[-1, ::2], x[1:, 4:0:-2]


def gather_nd(d):
    x = d.floats(d.size(2, 4), 3, 2)
    return [
        paddle.gather_nd(x, d.ints(2, depth, low=0, high=1, dtype=d.pick("int32", "int64")))
        for depth in (1, 3)
    ]


def repeat_interleave(d):
    x = d.floats(d.size(), 3)
    return x.repeat_interleave(2, d.pick(0, 1, None)), x.repeat_interleave(d.fed([d.int(0, 2), 0, 3]), 1)


def gather_tree(d):
    steps = d.size(1, 7)
    return F.gather_tree(d.ints(steps, 2, 3), d.ints(steps, 2, 3, low=0, high=2))


strided_slice.draws = 6


def gather(d):
    x = d.floats(3, 4)
    picks = [
        paddle.gather(x, d.ints(*shape, low=0, high=2), d.int(0, 1)) for shape in ([d.size()], [2, 1], [])
    ]
    index = d.ints(3, 2, low=0, high=3, dtype=d.each("int64", "int32"))
    selected = x.index_select(d.ints(d.size(), low=0, high=2), d.int(0, 1))
    return *picks, selected, x.index_sample(index)


def masks(d):
    rows = d.size()
    x, mask = d.ints(rows, 3, low=0, high=2, dtype=d.each("float32", "int64")), d.bools(rows, 3)
    return x.masked_select(mask), x.nonzero(), mask.nonzero()


@pir_only
def restrict_nonzero(d):
    mask = d.fed([[0, 1, 1], [1, 0, 0]], "bool")
    return gpu_op(d, "restrict_nonzero", {"condition": mask}, {"out": mask.nonzero()}, total_true_num=3)


def lookup_table(d):
    ids, table = d.ints(d.size(), 2, 1, low=0, high=3), d.weight(4, 3)
    return old_op(d, "lookup_table", {"W": table, "Ids": ids}, {"Out": "float32"}, padding_idx=d.each(-1, 2))


def sharded_embedding(d):
    ids = d.ints(d.size(), 1, low=0, high=9, dtype=d.each("int64", "int32"))
    rows = old_op(d, "c_embedding", {"W": d.weight(4, 3), "Ids": ids}, {"Out": "float32"}, start_index=3)
    return *rows, paddle.shard_index(ids, 10, 3, d.int(0, 2), d.pick(-1, 7))


@pir_only
def embedding_with_scaled_gradient(d):
    return F.embedding(
        d.ints(d.size(), low=0, high=3), d.weight(4, 3), d.each(None, 1), scale_grad_by_freq=True
    )


def one_hot(d):
    x = d.ints(*[d.size(), 1][: d.int(0, 2)], low=0, high=2, dtype=d.each("int64", "int32"))
    return F.one_hot(x, 3), F.one_hot(x, d.fed([4], "int32"))


@legacy_only
def retired_one_hot(d):
    d.keeps_extras, x = True, d.ints(d.size(), 1, low=0, high=3)
    expected = F.one_hot(x.squeeze(1), 4)
    return [
        *gpu_op(d, "one_hot", {"X": x}, {"Out": expected}, depth=4),
        *gpu_op(d, "one_hot", {"X": x}, {"Out": expected[:, :2]}, depth=2, allow_out_of_range=True),
    ]


def multiplex(d):
    rows = d.size()
    return paddle.multiplex(
        [d.floats(rows, 2) for _ in range(3)], d.ints(rows, 1, low=0, high=2, dtype="int32")
    )


def tree_children(d):
    tree = d.fed(
        [[0, 0, 0, 1, 2], [0, 1, 0, 3, 4], [0, 1, 0, 5, 0], [7, 2, 1, 0, 0], [8, 2, 1, 0, 0], [9, 2, 2, 0, 0]]
    )
    operands = {"X": d.ints(d.size(3, 6), 1, low=0, high=5), "TreeInfo": tree}
    return old_op(d, "tdm_child", operands, {"Child": "int64", "LeafMask": "int64"}, child_nums=2, dtype=3)


@pir_only
def empty_tensors(d):
    rows = d.size(0, 0)
    x, index, table = d.floats(rows, 3), d.ints(rows, low=0, high=1), d.floats(2, 3)
    return [
        *(table.gather(index), table.index_select(index, 1), table.gather_nd(index.unsqueeze(1))),
        *(F.embedding(index, table), F.one_hot(index, 2), x.nonzero(), x.masked_select(x > 0)),
        *(table.scatter(index, x), table.index_add(index, 0, x), table.index_put((index,), x)),
        *(x[::-1], x.flip([0]), x.tile([2, 2]), x.roll(1, 0), paddle.concat([x, table]), x.flatten()),
        *(x.sort(0), x.argmax(1), x.matmul(x, True), x.diagonal(), x.kron(table), x.tril()),
    ]


def other_dtypes(d):
    dtype = d.each("int32", "float64", *["bool"] * d.pir)
    x, index = d.ints(3, 3, low=0, high=3, dtype=dtype), d.fed([2, 0, 2])
    return [
        *(x.gather(index), x.gather_nd(index.unsqueeze(1))),
        *(
            x.index_put((index,), x),
            paddle.static.setitem(x.tile([2, 1]), (slice(1, 5, 2), 0), 1),
            x[::-1, 1],
        ),
    ]


other_dtypes.draws = 3
