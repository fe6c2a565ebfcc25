"""Reductions along axes, and running ones."""

from collections.abc import Callable
from dataclasses import replace

from graphferry.exporter.composites.math import complex_maths, cumulative
from graphferry.exporter.composites.math.reductions import Over
from graphferry.exporter.lowering import Complex, Emitter, Ints, Unsupported, Value, partwise
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.ir.types import DType, Type, is_float


def _reduction(
    op_type: str,
    compute: Callable[[Over, Value], Value],
    on_complex: Callable[[Over, Complex], Complex] | None = None,
) -> None:
    @tf.rule(op_type)
    def rule(op: Emitter, x: Value | Complex, axes: Ints, *, keep_dims: bool) -> Value | Complex:
        if isinstance(x, Value):
            return compute(Over(op, axes, keep_dims), x)
        if on_complex is None:
            raise Unsupported("takes a complex tensor, which its rule does not handle")
        return on_complex(Over(op, axes, keep_dims), x)


def _euclidean_norm(over: Over, x: Value) -> Value:
    op = over.op
    return (
        over.norm(x) if is_float(x.dtype) else op.cast(op.Sqrt(op.cast(over.sum(x * x), "float64")), x.dtype)
    )


_reduction("Sum", Over.sum, lambda over, z: z.map(over.sum))
_reduction("Mean", Over.mean, lambda over, z: z.map(over.mean))
_reduction("Prod", Over.product, Over.complex_product)
_reduction("Max", Over.max)
_reduction("Min", Over.min)
_reduction("All", Over.all)
_reduction("Any", Over.any)
_reduction(
    "EuclideanNorm",
    _euclidean_norm,
    lambda over, z: Complex.of(over.op.Sqrt(over.sum(complex_maths.squared_size(z)))),
)


def _in_three_axes(op: Emitter, x: Value, axis: Value) -> Value:
    """Merge the axes before `axis`, and those after it, for when it or the rank is not known."""
    shape, rank = op.Shape(x), op.Shape(op.Shape(x))
    axis = op.Mod(axis, rank)
    before, after = op.Slice(shape, [0], axis), op.Slice(shape, axis + 1, rank)
    return op.reshape(x, op.ReduceProd(before), op.Gather(shape, axis), op.ReduceProd(after))


def _position_of(op_type: str) -> None:
    @tf.rule(op_type)
    def rule(op: Emitter, x: Value, axis: Ints, *, output_type: DType) -> Value:
        if axis.constant is not None:
            known = int(axis.constant.item())
            known = known if x.type.shape is None else x.axis(known)
            return op.cast(op.several(op_type, 1, x, axis=known, keepdims=0)[0], output_type)
        axis, rank = op.Reshape(axis, [1]), op.Size(op.Shape(x))
        others = op.Range(0, rank - 1, 1)
        shape = op.Gather(op.Shape(x), others + op.cast(others >= op.Mod(axis, rank), "int64"))
        return op.cast(
            op.reshape(op.several(op_type, 1, _in_three_axes(op, x, axis), axis=1)[0], shape), output_type
        )


_position_of("ArgMax")
_position_of("ArgMin")


@tf.rule("Cumsum")
@partwise
def cumsum(op: Emitter, x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Value:
    return op.CumSum(x, op.scalar(axis), exclusive=exclusive, reverse=reverse)


def _along(op: Emitter, x: Value, axis: Value) -> tuple[Value, int]:
    """Return the same elements in a tensor of known rank, and the axis in that one."""
    if axis.constant is not None and x.type.shape is not None:
        return x, int(axis.constant.item())
    return _in_three_axes(op, x, op.Reshape(axis, [1])), 1


def _shaped_like(op: Emitter, y: Value, x: Value) -> Value:
    return replace(op.reshape(y, op.Shape(x)), type=Type(x.dtype, x.type.shape))


@tf.rule("Cumprod")
def cumprod(
    op: Emitter, x: Value | Complex, axis: Ints, *, exclusive: bool, reverse: bool
) -> Value | Complex:
    if isinstance(x, Value):
        return _shaped_like(
            op, cumulative.product(op, *_along(op, x, axis), exclusive=exclusive, reverse=reverse), x
        )
    (real, known), (imaginary, _), like = _along(op, x.real, axis), _along(op, x.imaginary, axis), x.real
    z = cumulative.complex_product(op, Complex(real, imaginary), known, exclusive=exclusive, reverse=reverse)
    return z.map(lambda part: _shaped_like(op, part, like))


@tf.rule("CumulativeLogsumexp")
def log_cumsum_exp(op: Emitter, x: Value, axis: Ints, *, exclusive: bool, reverse: bool) -> Value:
    return _shaped_like(
        op, cumulative.log_sum_exp(op, *_along(op, x, axis), exclusive=exclusive, reverse=reverse), x
    )
