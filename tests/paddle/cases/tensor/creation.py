import paddle

from support.draws import pir_only


def full(d):
    x = d.floats(d.size(), 2)
    rows = paddle.shape(x)[0]
    return [
        paddle.full([2, 3], d.float(-5, 5)),
        paddle.full([], 2**40 + 1, "int64"),
        paddle.full([rows, 2], float("-inf")),
        paddle.full(paddle.shape(x), True, "bool"),
        paddle.full([2], d.floats(1), "float32"),
        paddle.full([1], 0.1, "float64"),
        paddle.full_like(x, d.float(-5, 5)),
        paddle.full_like(x, 7, "int32"),
    ]


def arange(d):
    rows = paddle.shape(d.floats(d.size(), 2))[0]
    falling = paddle.arange(d.int(5, 9), d.int(-3, 3), -d.int(1, 3))
    return (
        paddle.arange(rows),
        paddle.arange(rows, dtype="float32"),
        falling,
        paddle.arange(0.5, 3, 0.75, "float32"),
    )


def meshgrid(d):
    return paddle.meshgrid(*(d.floats(d.size()) for _ in range(d.each(2, 3))))


def assign_value(d):
    values = d.random.normal(size=(2, 3)) * 3
    return [paddle.assign(values.astype(dtype)) for dtype in ("float32", "int32", "int64", "bool")]


def spaced(d):
    dtype, count = d.each("float32", "int64", "float64", "int32"), d.pick(1, 2, 7, 10)
    number = d.fed([count], "int32") if d.flag() else count
    return (
        paddle.linspace(d.int(-9, 9), d.int(-9, 9), number, dtype),
        paddle.linspace(d.floats(1), d.floats(1), number),
        paddle.logspace(d.int(0, 3), d.int(0, 5), number, d.int(2, 3), dtype),
    )


@pir_only
def closed_range(d):
    end = d.fed(d.pick(6, 7), "float32")
    return paddle.range(0, end, 1.5), paddle.range(9, d.int(-2, 2), -2, "int64"), paddle.range(0, 1, 0.1)


def matrices(d):
    rows, sizes = paddle.shape(d.floats(d.size(), 1))[:1], (d.int(1, 4), d.int(1, 4), d.int(-3, 3))
    eyes = paddle.eye(3), paddle.eye(2, 4, "int32"), paddle.eye(rows, 3, "float64"), paddle.eye(rows)
    return *eyes, paddle.tril_indices(*sizes), paddle.triu_indices(*sizes, "int32")


def uninitialized(d):
    x = d.floats(d.size(), 2)
    like = paddle._C_ops.empty_like(x, paddle.float64, paddle.CPUPlace()) if d.pir else paddle.empty_like(x)
    return [paddle.isnan(y) & paddle.isinf(y) for y in (paddle.empty(paddle.shape(x)), like)]


def filled_like(d):
    x, value, axes = d.floats(2, d.size()), d.float(-5, 5), (d.int(0, 1), d.int(0, 2))
    if d.pir:
        ops, place = paddle._C_ops, paddle.CPUPlace()
        batch = ops.full_batch_size_like(x, [2, 1, 3], paddle.float32, value, *axes, place)
        return batch, ops.fill(x, value)
    out, sizes = {"Out": "float32"}, {"shape": [2, 1, 3], "input_dim_idx": axes[0], "output_dim_idx": axes[1]}
    return [
        *d.legacy_op("fill_constant_batch_size_like", {"Input": x}, out, value=value, dtype=5, **sizes),
        *d.legacy_op("fill_any", {"X": x}, out, value=value),
        *d.legacy_op("fill_zeros_like", {"X": x}, out),
        *d.legacy_op("fill_zeros_like2", {"X": x}, out),
    ]
