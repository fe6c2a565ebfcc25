import paddle


def matmul(d):
    rows, flip_x, flip_y = d.size(), d.flag(), d.flag()
    x = d.floats(*d.each((rows, 3, 3), (3,), (2, 1, 3, 3), (3, 3)))
    y = d.floats(*d.pick((3, 3), (3,), (1, 3, 3)))
    return (
        paddle.matmul(x, y, flip_x, flip_y),
        paddle.matmul(x, y, not flip_x, not flip_y),
        paddle.matmul(y, x, flip_x, True),
    )


matmul.draws = 4


def bmm(d):
    rows = d.size()
    return paddle.bmm(d.floats(rows, 2, 3), d.floats(rows, 3, 1))


def legacy_matmul(d):
    operands = {"X": d.floats(d.size(), 3, 3), "Y": d.floats(3, 3)}
    attributes = {"transpose_X": d.flag(), "transpose_Y": d.flag(), "alpha": d.each(0.5, 1.0)}
    return d.legacy_op("matmul", operands, {"Out": "float32"}, **attributes)
