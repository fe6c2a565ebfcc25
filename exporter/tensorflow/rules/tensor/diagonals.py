"""Diagonals and bands of matrices."""

from graphferry.exporter.composites.math.complex_linear import partwise_in
from graphferry.exporter.composites.tensor import diagonals, indexing
from graphferry.exporter.lowering import Const, Emitter, Unsupported, Value, partwise
from graphferry.exporter.tensorflow.dialect import tf

_ALIGNMENTS = ("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT")


def _band(k: list[int] | None, align: str) -> diagonals.Band:
    if align not in _ALIGNMENTS:
        raise Unsupported(f"has align={align!r}")
    low, high = (k[0], k[-1]) if k else (0, 0)
    if low > high:
        raise Unsupported(f"has k={k}, whose first diagonal is above its last")
    return diagonals.Band(low, high, align.startswith("RIGHT"), align.endswith("RIGHT"))


@tf.rule("Diag")
@partwise
def diag(op: Emitter, x: Value) -> Value:
    square = diagonals.embed(op, op.Reshape(x, [-1]), 0, indexing.zero(op, x.dtype))
    return op.reshape(square, op.Shape(x), op.Shape(x))


@tf.rule("DiagPart")
@partwise
def diag_part(op: Emitter, x: Value) -> Value:
    half = x.rank // 2
    return op.reshape(diagonals.Band().read(op, op.Flatten(x, axis=half)), op.Shape(x, end=half))


@tf.rule("MatrixDiag MatrixDiagV2 MatrixDiagV3")
@partwise_in("x", "padding")
def matrix_diag(
    op: Emitter,
    x: Value,
    k: Const[list[int]] | None = None,
    rows: Value | None = None,
    columns: Value | None = None,
    padding: Value | None = None,
    *,
    align: str = "LEFT_LEFT",
) -> Value:
    if rows is None or columns is None or padding is None:
        return diagonals.embed(op, x, 0, indexing.zero(op, x.dtype))
    band, rows, columns = _band(k, align), op.scalar(rows, "int64"), op.scalar(columns, "int64")
    # A size of -1 is the least that holds the band; with both at -1, the matrix is square.
    height, width = op.size(x, -1) - min(band.high, 0), op.size(x, -1) + max(band.low, 0)
    side = op.Max(height, width)
    sizes = (
        op.Where(rows < 0, op.Where(columns < 0, side, height), rows),
        op.Where(columns < 0, op.Where(rows < 0, side, width), columns),
    )
    return band.write(
        op, op.Expand(padding, op.ints(op.Shape(x, end=-1 if band.is_single else -2), *sizes)), x
    )


@tf.rule("MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3")
@partwise_in("x", "padding")
def matrix_diag_part(
    op: Emitter,
    x: Value,
    k: Const[list[int]] | None = None,
    padding: Value | None = None,
    *,
    align: str = "LEFT_LEFT",
) -> Value:
    return _band(k, align).read(op, x, padding)


@tf.rule("MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3")
@partwise_in("x", "values")
def matrix_set_diag(
    op: Emitter, x: Value, values: Value, k: Const[list[int]] | None = None, *, align: str = "LEFT_LEFT"
) -> Value:
    return _band(k, align).write(op, x, values)


@tf.rule("MatrixBandPart")
@partwise
def band_part(op: Emitter, x: Value, below: Value, above: Value) -> Value:
    """A negative number of diagonals keeps that whole triangle."""
    for count, is_upper in ((below, True), (above, False)):
        if count.constant is None or count.constant >= 0:
            count = op.Where(count < 0, 2**31 - 1, count)
            x = op.Trilu(x, op.cast(-count if is_upper else count, "int64"), upper=is_upper)
    return x
