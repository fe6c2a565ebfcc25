import paddle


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
