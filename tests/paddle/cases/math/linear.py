import paddle
from translation import old_op

from support.draws import pir_only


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
    return old_op(d, "matmul", operands, {"Out": "float32"}, **attributes)


def flat_matmul(d):
    operands = {"X": d.floats(d.size(), 2, 3), "Y": d.floats(*d.each((6, 2), (3, 2, 2), (3, 2)))}
    ranks = [(1, 1), (1, 2), (2, 1)][d.number % 3]
    return old_op(d, "mul", operands, {"Out": "float32"}, x_num_col_dims=ranks[0], y_num_col_dims=ranks[1])


def addmm(d):
    rows, beta, alpha = d.size(), d.each(0.5, 0.0, 1.0), d.pick(1.0, -2.0)
    plain = paddle.addmm(
        d.floats(*d.pick((rows, 2), (1, 2), (2,))), d.floats(rows, 3), d.floats(3, 2), beta, alpha
    )
    if not hasattr(paddle, "baddbmm"):
        return plain
    return plain, paddle.baddbmm(d.floats(2, 1, 2), d.floats(2, 4, 3), d.floats(2, 3, 2), beta, alpha)


def vectors(d):
    size, dtype = d.size(), d.each("float32", "int64")
    pairs = [[d.ints(*shape, dtype=dtype) for _ in range(2)] for shape in ([size], [2, size])]
    chain = [
        d.floats(*d.pick([3], [2, 3])),
        d.floats(3, size),
        d.floats(size, 2),
        d.floats(*d.pick([2], [2, 1])),
    ]
    return *(x.dot(y) for x, y in pairs), d.floats(2, size).mv(d.floats(size)), paddle.linalg.multi_dot(chain)


def kron(d):
    dtype = d.each("float32", "int64")
    return [d.ints(d.size(), 2, dtype=dtype).kron(d.ints(*shape, dtype=dtype)) for shape in ([3], [2, 1, 2])]


def cross(d):
    rows = d.size(2, 3)
    x, y = d.floats(rows, 3, 3), d.floats(rows, 3, 3)
    return x.cross(y), x.cross(y, d.pick(1, -1))


def bilinear(d):
    rows = d.size()
    bias = d.each(None, d.weight(1, 4))
    return paddle.nn.functional.bilinear(d.floats(rows, 2), d.floats(rows, 3), d.weight(4, 2, 3), bias)


def einsum(d):
    rows = d.size()
    x, square = d.floats(rows, 2, 3), d.floats(3, 3)
    return [
        paddle.einsum("bij,jk", x, square),
        paddle.einsum("...j,jj->...", x, square),
        paddle.einsum("bij,bkj,kl->lib", x, d.floats(rows, 3, 3), square),
        paddle.einsum("...ij,...kj->...ik", x, d.floats(2, 1, 4, 3)),
        paddle.einsum("ii", square),
        paddle.einsum("bij->jb", x),
    ]


@pir_only
def einsum_broadcasts_letters(d):
    x = d.floats(d.size(), 2, 3)
    return paddle.einsum("bij,bij->bi", x, d.floats(1, 2, 1)), paddle.einsum(
        "bij,ijk->bk", x, d.floats(1, 3, 2)
    )


def complex_products(d):
    x, y = (paddle.complex(d.floats(3, 3), d.floats(3, 3)) for _ in range(2))
    products = x.matmul(y, d.flag(), d.flag()), x[0].dot(y[1])
    products += (x.kron(y), x.trace(), paddle.einsum("ij,kj->ik", x, y)) if d.pir else ()
    return [paddle.as_real(z.reshape([-1])) for z in products]


flat_matmul.draws = 3
