"""Operators that Paddle 2.6 no longer has."""

from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.paddle.dialects import legacy


def _row_sums(op: Emitter, x: Value) -> Value:
    return op.ReduceSum(op.Flatten(x), [1])


@legacy.rule("cos_sim", "X, Y -> Out, XNorm, YNorm")
def cosine_similarity(op: Emitter, x: Value, y: Value) -> tuple[Value, Value, Value]:
    x_norm, y_norm = (op.Sqrt(_row_sums(op, z * z)) for z in (x, y))
    return _row_sums(op, x * y) / (x_norm * y_norm), x_norm, y_norm


@legacy.rule("squared_l2_distance", "X, Y -> Out, sub_result")
def squared_distance(op: Emitter, x: Value, y: Value) -> tuple[Value, Value]:
    difference = op.Flatten(x) - op.Flatten(y)
    return _row_sums(op, difference * difference), difference


@legacy.rule("smooth_l1_loss", "X, Y, InsideWeight, OutsideWeight -> Out, Diff")
def smooth_l1(
    op: Emitter, x: Value, y: Value, inside: Value | None, outside: Value | None, *, sigma: float = 1.0
) -> tuple[Value, Value]:
    difference = x - y if inside is None or outside is None else (x - y) * inside
    size, knee = op.Abs(difference), 1 / sigma**2
    errors = op.Where(size < knee, size * size * (0.5 / knee), size - 0.5 * knee)
    return _row_sums(op, errors if inside is None or outside is None else errors * outside), difference


@legacy.rule("margin_rank_loss", "X1, X2, Label -> Out, Activated")
def margin_rank(
    op: Emitter, first: Value, second: Value, sign: Value, *, margin: float = 0.0
) -> tuple[Value, Value]:
    loss = op.Relu(margin - sign * (first - second))
    return loss, op.cast(loss > 0, loss.dtype)


@legacy.rule("conv_shift", "X, Y -> Out")
def circular_convolution(op: Emitter, x: Value, filters: Value) -> Value:
    width, taps = op.size(x, 1), op.size(filters, 1)
    places = op.Unsqueeze(op.Range(0, width, 1), [1]) + op.Range(0, taps, 1) - (taps - 1) / 2
    return op.Squeeze(op.Gather(x, op.Mod(places, width), axis=1) @ op.Unsqueeze(filters, [2]), [2])


@legacy.rule("isfinite", "X -> Out")
def all_finite(op: Emitter, x: Value) -> Value:
    faults = op.cast(op.IsNaN(x - x), "int32")
    return op.Equal(op.ReduceSum(op.Reshape(faults, [-1])), 0)


@legacy.rule("space_to_depth", "X -> Out")
def darknet_reorg(op: Emitter, x: Value, *, blocksize: int = 2) -> Value:
    """Despite its name it moves depth to space, and then reads the result with the opposite shape."""
    sizes = op.Shape(x) * [1, blocksize**2, 1, 1] / [1, 1, blocksize, blocksize]
    return op.reshape(op.DepthToSpace(x, blocksize=blocksize), sizes)
