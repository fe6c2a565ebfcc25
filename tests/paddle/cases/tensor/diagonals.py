import paddle
from translation import gpu_op, old_op

from support.draws import legacy_only


def _two_axes(d, rank):
    return [int(axis) - rank * (d.flag() and axis > 0) for axis in d.random.permutation(rank)[:2]]


def triangles(d):
    x = d.ints(2, d.size(), 3, dtype=d.each("float32", "int64"))
    return x.tril(d.int(-2, 2)), x.triu(d.int(-2, 2))


def diagonal_and_trace(d):
    x = d.ints(d.size(2, 4), 3, 2, dtype=d.each("float32", "int64", "int32"))
    return x.diagonal(d.int(-3, 3), *_two_axes(d, 3)), x.trace(d.int(-3, 3), *_two_axes(d, 3)), x[0].trace()


def diag(d):
    dtype = d.each("float32", "int64")
    vector, matrix = d.ints(d.size(), dtype=dtype), d.ints(d.size(2, 4), 3, dtype=dtype)
    embedded = paddle.diag_embed(matrix, d.int(-2, 2), *_two_axes(d, 3))
    return vector.diag(d.int(-2, 2), d.pick(0, 7)), matrix.diag(d.int(-1, 2)), matrix.diagflat(1), embedded


@legacy_only
def retired_diag(d):
    d.keeps_extras, x = True, d.floats(3)
    return gpu_op(d, "diag", {"Diagonal": x}, {"Out": x.diag()})


def fill_diagonal(d):
    out, value = {"Out": "float32"}, d.float(-9, 9)
    flat = {"X": d.floats(d.size(2, 9), 3)}
    return [
        *old_op(d, "fill_diagonal", flat, out, value=value, offset=d.int(-2, 2), wrap=d.each(False, True)),
        *old_op(d, "fill_diagonal", {"X": d.floats(2, 2, 2)}, out, value=value, wrap=d.flag()),
    ]


def set_diagonal(d):
    offset = d.int(-2, 2)
    axes = [int(axis) for axis in d.random.permutation(3)[:2]]
    operands = {"X": d.floats(3, 3, 3), "Y": d.floats(3, 3 - abs(offset))}
    return old_op(
        d, "fill_diagonal_tensor", operands, {"Out": "float32"}, offset=offset, dim1=axes[0], dim2=axes[1]
    )
