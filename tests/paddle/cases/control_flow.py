import paddle


def branch(d):
    x = d.floats(d.size(), 3)
    return [
        paddle.static.nn.cond(d.fed([flag], "bool"), lambda: x * 2, lambda: x[:, :1].exp()) for flag in (0, 1)
    ]


def loop(d):
    x, limit = d.floats(d.size(), 3), d.fed([d.each(3, 0)])

    def step(i, a, b):
        return i + 1, paddle.static.nn.cond(i < 1, lambda: a + b, lambda: a - b), b * 2

    return paddle.static.nn.while_loop(
        lambda i, a, b: i < limit, step, [paddle.full([1], 0, "int64"), x * 1, x + 1]
    )[1]
