"""Operators whose index gives one coordinate for each element."""

from collections.abc import Callable

from graphferry.exporter.composites.tensor import indexing, layout, movement, scattering
from graphferry.exporter.lowering import Emitter, Unsupported, Value, partwise
from graphferry.exporter.paddle.dialects import legacy, pir, release
from graphferry.ir.types import is_float

_REDUCTIONS = {
    "assign": "none", "add": "add", "mean": "add", "mul": "mul", "multiply": "mul",
    "amax": "max", "amin": "min",
}  # fmt: skip


def _as_paddle_sees(
    op: Emitter, compute: Callable[..., Value], axis: int, like: Value, *operands: Value
) -> Value:
    """Call `compute(axis, *operands)`, whose result has the shape of `like`.

    Before 3.3, Paddle took the axes on each side of `axis` as one. That shows if the index is smaller there.
    """
    axis = like.axis(axis)
    others = {(*x.shape[1:axis], *x.shape[axis + 2 :]) for x in operands}
    if release(op) >= (3, 3) or (len(others) == 1 and None not in others.pop()):
        return compute(axis, *operands)
    boxes = (layout.merge_axes(op, layout.merge_axes(op, x, axis + 1, x.rank), 0, axis) for x in operands)
    return movement.reshaped(op, compute(1, *boxes), op.Shape(like))


@pir.rule("take_along_axis")
@legacy.rule("take_along_axis", "Input, Index -> Result", axis="Axis")
@partwise
def take_along_axis(op: Emitter, x: Value, index: Value, *, axis: int) -> Value:
    return _as_paddle_sees(
        op, lambda axis, *operands: op.GatherElements(*operands, axis=axis), axis, index, x, index
    )


@pir.rule("put_along_axis")
@legacy.rule(
    "put_along_axis",
    "Input, Index, Value -> Result",
    axis="Axis",
    reduce="Reduce",
    include_self="Include_self",
)
def put_along_axis(
    op: Emitter,
    x: Value,
    index: Value,
    values: Value,
    *,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
) -> Value:
    if reduce not in _REDUCTIONS:
        raise Unsupported(f"has reduce={reduce!r}")
    return _as_paddle_sees(
        op, lambda *operands: _put(op, reduce, include_self, *operands), axis, x, x, index, values
    )


def _put(
    op: Emitter, reduce: str, include_self: bool, axis: int, x: Value, index: Value, values: Value
) -> Value:
    reduction = _REDUCTIONS[reduce]
    if values.shape != index.shape or None in index.shape:  # The index may cover only a corner of them.
        values = op.Slice(values, [0] * index.rank, op.Shape(index))

    def write(x: Value, updates: Value, reduction: str = reduction) -> Value:
        return op.ScatterElements(x, index, updates, axis=axis, reduction=reduction)

    def filled(like: Value, number: float) -> Value:
        return op.Expand(op.constant(number, x.dtype), op.Shape(like))

    if reduction == "none":
        return write(x, values)
    if not include_self:
        x = write(x, filled(index, _neutral(x, reduction)), "none")
    y = scattering.despite_nan(op, x, values, reduction, write)
    if reduce != "mean":
        return y
    counts = op.Max(write(filled(x, int(include_self)), filled(index, 1)), 1)
    rounds_down = not is_float(x.dtype) and release(op) >= (3, 3)  # before, towards zero
    return (y - op.Mod(y, counts) if rounds_down else y) / counts


def _neutral(x: Value, reduction: str) -> float:
    if reduction in ("max", "min"):
        return indexing.worst_value(x.dtype, of_maximum=reduction == "max")
    return int(reduction == "mul")
