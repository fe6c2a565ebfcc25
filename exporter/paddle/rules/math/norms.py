"""Norms of vectors and matrices, and scaling by them."""

from graphferry.exporter.composites.math.reductions import Over
from graphferry.exporter.lowering import Emitter, Ints, Value
from graphferry.exporter.paddle.axes import over
from graphferry.exporter.paddle.dialects import legacy, pir


@pir.rule("p_norm", ignores="epsilon")
@legacy.rule("p_norm", "X -> Out", ignores="epsilon")
def p_norm(
    op: Emitter,
    x: Value,
    *,
    porder: float = 2.0,
    axis: int = -1,
    keepdim: bool = False,
    asvector: bool = False,
) -> Value:
    return over(op, x, [axis], keepdim, asvector).norm(x, porder)


@pir.rule("frobenius_norm")
@legacy.rule("frobenius_norm", "X, dim -> Out", ignores="in_dtype out_dtype")
def frobenius_norm(
    op: Emitter, x: Value, axes: Ints | None = None, *, keep_dim: bool = False, reduce_all: bool = False
) -> Value:
    return over(op, x, axes, keep_dim, reduce_all).norm(x)


@pir.rule("dist")
@legacy.rule("dist", "X, Y -> Out")
def distance(op: Emitter, x: Value, y: Value, *, p: float = 2.0) -> Value:
    return Over(op).norm(x - y, p)


@pir.rule("l1_norm")
@legacy.rule("l1_norm", "X -> Out")
def l1_norm(op: Emitter, x: Value) -> Value:
    return Over(op).norm(x, 1)


@pir.rule("squared_l2_norm")
@legacy.rule("squared_l2_norm", "X -> Out")
def squared_l2_norm(op: Emitter, x: Value) -> Value:
    return op.Reshape(Over(op).sum(x * x), [1])


@pir.rule("norm", ignores="is_test")
@legacy.rule("norm", "X -> Out, Norm")
def l2_normalize(op: Emitter, x: Value, *, axis: int, epsilon: float = 1e-10) -> tuple[Value, Value]:
    norm = op.Sqrt(Over(op, [axis], keepdims=True).sum(x * x) + epsilon)
    return x / norm, norm


def _at_most(op: Emitter, x: Value, norm: Value, limit: float) -> Value:
    return x * op.Where(norm > limit, limit / norm, 1)


@pir.rule("clip_by_norm")
@legacy.rule("clip_by_norm", "X -> Out")
def clip_by_norm(op: Emitter, x: Value, *, max_norm: float) -> Value:
    return _at_most(op, x, Over(op).norm(x), max_norm)


@pir.rule("renorm")
@legacy.rule("renorm", "X -> Out")
def renorm(op: Emitter, x: Value, *, p: float, axis: int, max_norm: float) -> Value:
    others = [other for other in range(x.rank) if other != x.axis(axis)]
    return _at_most(op, x, Over(op, others, keepdims=True).norm(x, p), max_norm)
