import tensorflow as tf

ops = tf.raw_ops

# With the shape of each operand; "n" is a size that may be unknown or 0.
_EQUATIONS = [
    ("abc,cde->abde", "n 2 3", "3 2 2"),
    ("aecd,abcd->acbe", "n 2 2 3", "n 4 2 3"),
    ("abcd,cde->abe", "n 2 2 3", "2 3 2"),
    ("...ij,...jk->...ik", "n 1 2 3", "2 3 2"),
    ("i...j,j->...", "2 n 3", "3"),
    ("iij,jkk->ki", "n n 3", "3 2 2"),
    ("ab,cd->dcb", "2 n", "2 3"),
    ("nab,nbcd->cand", "n 2 3", "n 3 2 n"),
    ("anc,acb->bna", "2 n 3", "2 3 1"),
    ("abnc,ac->abn", "2 3 n 2", "2 2"),
    ("ab,ab->", "n 2", "n 2"),
    ("ab,ab->ba", "n 2", "n 2"),
    ("an,bn->ab", "2 n", "3 n"),
    (",a->a", "", "n"),
    ("ii->", "n n"),
    ("iji->jii", "2 n 2"),
    ("iii->i", "2 2 2"),
    ("a...b->b...", "2 n 3"),
]


def _numbers(d):
    dtype = d.each("float32", "complex", "int32", "float64", "int64")
    return d.complex if dtype == "complex" else lambda *shape: d.ints(*shape, dtype=dtype)


def matmul(d):
    draw, rows, inner, results = _numbers(d), d.size(0, 3), d.size(0, 3), []
    for flip_a, flip_b in ((False, False), (True, d.flag()), (False, True)):
        a, b = draw(*[rows, inner][:: -1 if flip_a else 1]), draw(*[inner, 2][:: -1 if flip_b else 1])
        results.append(ops.MatMul(a=a, b=b, transpose_a=flip_a, transpose_b=flip_b))
    mixed = tf.cast(d.ints(2, 3), tf.bfloat16)
    return results, ops.SparseMatMul(a=mixed, b=d.floats(2, 3), transpose_b=True, a_is_sparse=d.flag())


def batch_matmul(d):
    draw, rows = _numbers(d), d.size(0, 3)
    x, y, small = draw(rows, 1, 3, 3), draw(2, 3, 3), d.ints(2, 2, low=-100, high=100, dtype="int8")
    return (
        ops.BatchMatMul(x=x, y=x * x, adj_x=d.flag(), adj_y=True),
        ops.BatchMatMulV2(x=x, y=y, adj_x=True, adj_y=d.flag()),
        ops.BatchMatMulV3(x=y[0], y=x, Tout=x.dtype, adj_x=d.flag()),
        ops.BatchMatMulV3(x=small, y=small, Tout=tf.int32),
    )


def einsum(d):
    draw, n = _numbers(d), d.size(0, 3)
    return [
        ops.Einsum(
            inputs=[draw(*(n if s == "n" else int(s) for s in shape.split())) for shape in shapes], equation=e
        )
        for e, *shapes in _EQUATIONS
    ]


def cross(d):
    rows, dtype = d.size(0, 3), d.each("float32", "int32")
    return ops.Cross(a=d.ints(rows, 3, dtype=dtype), b=d.ints(rows, 3, dtype=dtype))
