import numpy as np
import tensorflow as tf

raw = tf.raw_ops


def _batch(d):
    return d.each((), (d.size(0, 2),), (2, 1))


def _normal(d, *shape, dtype="float32"):
    """Numbers without ties, since a tie between pivots could go either way."""
    return d.tensor(d.random.standard_normal, *shape, dtype=dtype)


def _dominant(d, batch, order, dtype="float32"):
    def make(shape):
        return np.round(d.random.uniform(-1, 1, shape) * 64) / 64 + 6 * np.eye(shape[-1])

    return d.tensor(make, *batch, order, order, dtype=dtype)


def systems(d):
    batch, order, dtype = _batch(d), d.size(0, 4), d.pick("float32", "float64")
    a, b = _dominant(d, batch, order, dtype), d.floats(*batch, order, d.size(), dtype=dtype)
    broadcast = d.floats(*d.pick((), (2, 1, 1)), order, 2, dtype=dtype)
    return [
        raw.MatrixInverse(input=a, adjoint=d.flag()),
        raw.MatrixSolve(matrix=a, rhs=b, adjoint=d.flag()),
        raw.Cholesky(input=a),
        *(
            raw.MatrixTriangularSolve(matrix=a, rhs=broadcast, lower=lower, adjoint=d.flag())
            for lower in (False, True)
        ),
    ]


def complex_systems(d):
    order, adjoint = d.size(), d.each(True, False)
    a = tf.complex(_dominant(d, [2], order), d.floats(2, order, order, low=-1, high=1))
    return tf.linalg.inv(a, adjoint), tf.linalg.solve(a, d.complex(2, order, 2), adjoint)


def square_root(d):
    odd = d.fed([[[1, 1], [1, 1]], [[4, 0], [0, 0]], [[0, -1], [1, 0]], [[1, 2], [3, 4]]], "float32")
    return tf.linalg.sqrtm(_dominant(d, _batch(d), d.size()) * d.pick(1.0, 1e-4, 1e4)), tf.linalg.sqrtm(odd)


def least_squares(d):
    d.tolerance = 1e-6
    batch, rows = _batch(d), d.size(1, 5)
    given = {"matrix": _normal(d, *batch, rows, d.size(1, 5), dtype="float64")}
    given["rhs"] = d.floats(*batch, rows, 2, dtype="float64")
    return [
        raw.MatrixSolveLs(**given, l2_regularizer=ridge, fast=fast)
        for ridge in (0, 0.5)
        for fast in (False, True)
    ]


def least_squares_of_low_rank(d):
    column = d.floats(4, 1, low=1)
    return tf.linalg.lstsq(tf.concat([column, 0 * column, d.floats(4, 1)], 1), d.floats(4, 2), fast=False)


def banded(d):
    batch, order = d.each((), (d.size(1, 2), 2)), d.size(3, 6)
    b, bands = d.floats(*batch, order, 2), d.floats(*batch, d.int(1, 3), order, low=1, high=2)
    diagonals = d.floats(*batch, 3, order, low=-1, high=1) + tf.constant([[0.0], [3], [0]])
    above, main, below = tf.split(diagonals, 3, -2)
    return [
        raw.TridiagonalSolve(diagonals=diagonals, rhs=b, partial_pivoting=d.flag()),
        raw.TridiagonalSolve(
            diagonals=d.fed([[1, 2, 9], [0, 0, 1], [9, 3, 1]], "float32"), rhs=d.floats(3, 1)
        ),
        raw.TridiagonalMatMul(superdiag=above, maindiag=main, subdiag=below, rhs=b),
        *(
            raw.BandedTriangularSolve(matrix=bands, rhs=b, lower=lower, adjoint=d.flag())
            for lower in (False, True)
        ),
    ]


def determinants(d):
    order = d.size(0, 5)
    x, singular = _normal(d, *_batch(d), order, order), d.fed([[[1, 2], [2, 4]], [[0, 0], [0, 1]]], "float32")
    return [
        *(f(input=m) for f in (raw.MatrixDeterminant, raw.LogMatrixDeterminant) for m in (x, singular)),
        raw.LogMatrixDeterminant(input=x * 1e20),
        raw.Lu(input=x, output_idx_type=d.pick("int32", "int64")),
    ]


def qr(d):
    x = _normal(d, *_batch(d), d.size(0, 5), d.size(0, 5), dtype=d.pick("float32", "float64"))
    return tf.linalg.qr(x), tf.linalg.qr(x, full_matrices=True)


def svd(d):
    """The signs of vectors are free, and so are the vectors that complete a basis."""
    x = _normal(d, *_batch(d), d.size(0, 5), d.size(0, 5), dtype=d.pick("float32", "float64"))
    (s, u, v), (_, *bases) = tf.linalg.svd(x), tf.linalg.svd(x, full_matrices=True)
    products = tf.matmul(u * s[..., None, :], v, transpose_b=True), *(tf.matmul(m, m, True) for m in bases)
    return s, tf.abs(u), tf.abs(v), *products, tf.linalg.svd(x, compute_uv=False)


def svd_of_low_rank(d):
    s, u, v = tf.linalg.svd(
        d.floats(2, 4, 1) * d.floats(2, 1, d.size(2, 5)) * d.fed([[[1]], [[0]]], "float32")
    )
    return s, tf.matmul(u * s[:, None], v, transpose_b=True), tf.matmul(u, u, True), tf.matmul(v, v, True)


def eigen(d):
    order = d.size(0, 5)
    x = _normal(d, *_batch(d), order, order, dtype=d.pick("float32", "float64"))
    values, vectors = tf.linalg.eigh(x)
    rebuilt = tf.matmul(vectors * values[..., None, :], vectors, transpose_b=True)
    return values, tf.abs(vectors), rebuilt, tf.linalg.eigvalsh(x)


def _retired(op_type, *inputs):
    """TensorFlow runs these only in a graph that is old enough."""
    graph = tf.compat.v1.GraphDef(versions={"producer": 10})
    fed = {f"in{i}": x for i, x in enumerate(inputs)}
    for name, x in fed.items():
        graph.node.add(name=name, op="Placeholder", attr={"dtype": {"type": x.dtype.as_datatype_enum}})
    graph.node.add(name="op", op=op_type, input=fed, attr={"T": {"type": inputs[0].dtype.as_datatype_enum}})
    return tf.import_graph_def(graph, fed, ["op:0"])[0]


def retired_names(d):
    a, b = _dominant(d, [2], 3), d.floats(2, 3, 1)
    unary = [
        "BatchCholesky",
        "BatchMatrixDeterminant",
        "BatchMatrixInverse",
        "BatchSelfAdjointEigV2",
        "BatchSvd",
    ]
    return [
        *(_retired(name, a) for name in unary),
        *(_retired(name, a, b) for name in ("BatchMatrixSolve", "BatchMatrixTriangularSolve")),
        _retired("BatchMatrixSolveLs", a, b, tf.constant(0.5, "float64")),
        *(tf.abs(_retired(name, x)) for name, x in [("SelfAdjointEig", a[0]), ("BatchSelfAdjointEig", a)]),
    ]


def functions_built_on_decompositions(d):
    d.tolerance, x, square = 1e-3, _normal(d, 2, 4, 3), _dominant(d, [2], 3)
    return (
        tf.linalg.pinv(x),
        tf.linalg.matrix_rank(x),
        tf.linalg.logdet(square),
        tf.linalg.expm(square - 6 * tf.eye(3)),
        tf.linalg.lu_solve(*tf.linalg.lu(square), d.floats(2, 3, 1)),
    )


retired_names.draws = least_squares_of_low_rank.draws = functions_built_on_decompositions.draws = 1
