"""Matrix products."""

from graphferry.exporter.helpers.layout import swap_last_axes
from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.paddle.dialects import legacy, pir


@pir.rule("matmul bmm")
@legacy.rule("matmul_v2 bmm", "X, Y -> Out", transpose_x="trans_x", transpose_y="trans_y")
def matmul(op: Emitter, x: Value, y: Value, *, transpose_x: bool = False, transpose_y: bool = False) -> Value:
    return (swap_last_axes(op, x) if transpose_x else x) @ (swap_last_axes(op, y) if transpose_y else y)


@legacy.rule("matmul", "X, Y -> Out", transpose_x="transpose_X", transpose_y="transpose_Y")
def scaled_matmul(
    op: Emitter,
    x: Value,
    y: Value,
    *,
    transpose_x: bool = False,
    transpose_y: bool = False,
    alpha: float = 1.0,
) -> Value:
    product = matmul(op, x, y, transpose_x=transpose_x, transpose_y=transpose_y)
    return product if alpha == 1 else product * alpha
