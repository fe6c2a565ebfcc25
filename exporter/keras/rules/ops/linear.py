"""Products of vectors and matrices, their diagonals, and linear algebra."""

import string
from collections.abc import Callable
from typing import Any

from graphferry.exporter.composites.math import einsum, linalg
from graphferry.exporter.composites.math.reductions import Over
from graphferry.exporter.composites.tensor import diagonals, indexing, movement
from graphferry.exporter.composites.tensor.layout import moved, swap_last_axes
from graphferry.exporter.keras.functions import alike, applied, function, listed, tensor, wrappers
from graphferry.exporter.keras.precision import widened
from graphferry.exporter.keras.promotion import as_accumulator, promoted
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.raw_ops import raw_op

_MASKED_SCORE = -0.7 * 3.38953e38

wrappers(
    {
        "ops.Det tf.linalg.det": "MatrixDeterminant x",
        "ops.Inv tf.linalg.inv": "MatrixInverse x; adjoint",
        "ops.Slogdet": "LogMatrixDeterminant x",
        "tf.linalg.band_part": "MatrixBandPart input num_lower num_upper",
        "tf.linalg.cross": "Cross a b",
        "tf.linalg.diag": "MatrixDiagV3 diagonal k=0 num_rows=-1 num_cols=-1 padding_value=0; align",
        "tf.linalg.diag_part": "MatrixDiagPartV3 input k=0 padding_value=0; align",
        "tf.linalg.solve": "MatrixSolve matrix rhs; adjoint",
        "tf.linalg.triangular_solve": "MatrixTriangularSolve matrix rhs; lower adjoint",
    }
)


def _factors(op: Emitter, *operands: Any) -> list[Value]:
    """The products of int8 have 32 bits."""
    factors = promoted(op, *operands)
    return [op.cast(x, "int32") if x.dtype == "int8" else x for x in factors]


function("ops.Matmul")(lambda op, x1, x2: op.MatMul(*_factors(op, x1, x2)))


@function("tf.linalg.matmul", ignores="a_is_sparse b_is_sparse grad_a grad_b")
def matmul(
    op: Emitter,
    a: Any,
    b: Any,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    output_type: str | None = None,
) -> Any:
    a, b = (tensor(op, x, output_type) for x in alike(op, a, b))
    return raw_op(op, "BatchMatMulV2", a, b, adj_x=transpose_a or adjoint_a, adj_y=transpose_b or adjoint_b)


@function("tf.linalg.matvec", ignores="a_is_sparse b_is_sparse")
def matvec(op: Emitter, a: Any, b: Any, *, transpose_a: bool = False, adjoint_a: bool = False) -> Value:
    a, b = alike(op, a, b)
    return op.Squeeze(matmul(op, a, op.Unsqueeze(b, [-1]), transpose_a=transpose_a or adjoint_a), [-1])


@function("ops.Einsum", ignores="optimize")
def einstein_sum(op: Emitter, *operands: Any, subscripts: str) -> Any:
    return einsum.einsum(op, subscripts, _factors(op, *operands))


def _contracted(op: Emitter, axes: Any, a: Value, b: Value) -> Any:
    pairs = (list(range(a.rank - axes, a.rank)), list(range(axes))) if isinstance(axes, int) else axes
    left, right = list(string.ascii_lowercase[: a.rank]), list(string.ascii_uppercase[: b.rank])
    for i, j in zip(*map(listed, pairs), strict=True):
        right[j] = left[i]
    kept = [label for label in left + right if (label in left) != (label in right)]
    return einsum.einsum(op, f"{''.join(left)},{''.join(right)}->{''.join(kept)}", [a, b])


function("tf.tensordot")(lambda op, a, b, axes: _contracted(op, axes, *alike(op, a, b)))
function("ops.Tensordot")(lambda op, x1, x2, *, axes=2: _contracted(op, axes, *promoted(op, x1, x2)))


def _product(name: str, compute: Callable[[Emitter, Value, Value], Value]) -> None:
    function(f"ops.{name}")(lambda op, x1, x2: compute(op, *promoted(op, x1, x2)))


_product("Dot", lambda op, a, b: _contracted(op, (-1, -min(b.rank, 2)), a, b) if a.rank and b.rank else a * b)
_product("Inner", lambda op, a, b: _contracted(op, (-1, -1), a, b) if a.rank and b.rank else a * b)
_product("Outer", lambda op, a, b: op.Reshape(a, [-1, 1]) * op.Reshape(b, [-1]))
_product("Vdot", lambda op, a, b: Over(op).sum(op.Reshape(a, [-1]) * op.Reshape(b, [-1])))
_product("CDist", lambda op, a, b: Over(op, [-1]).norm(op.Unsqueeze(a, [-2]) - op.Unsqueeze(b, [-3])))


@function("ops.Cross")
def cross(
    op: Emitter,
    x1: Any,
    x2: Any,
    *,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> Value:
    axisa, axisb, axisc = (axisa, axisb, axisc) if axis is None else (axis, axis, axis)
    a, b = (moved(op, x, i, -1) for x, i in zip(promoted(op, x1, x2), (axisa, axisb), strict=True))
    if {a.shape[-1], b.shape[-1]} != {3}:
        raise Unsupported("takes vectors that may not have three elements")
    return moved(op, raw_op(op, "Cross", a, b), -1, axisc)


function("ops.Tril")(lambda op, x, *, k=0: op.Trilu(x, k, upper=0))
function("ops.Triu")(lambda op, x, *, k=0: op.Trilu(x, k, upper=1))


@function("ops.Diagonal")
def diagonal(op: Emitter, x: Value, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return applied(op, "MatrixDiagPartV3", movement.to_the_end(op, x, axis1, axis2), offset, 0)


@function("ops.Diagflat")
def diagonal_matrix(op: Emitter, x: Value, *, k: int = 0) -> Value:
    return diagonals.embed(op, op.Reshape(x, [-1]), k, indexing.zero(op, x.dtype))


@function("ops.Diag")
def diag(op: Emitter, x: Value, *, k: int = 0) -> Any:
    return diagonal_matrix(op, x, k=k) if x.rank == 1 else diagonal(op, x, offset=k)


@function("ops.Trace")
def trace(op: Emitter, x: Value, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    return Over(op, [-1]).sum(diagonal(op, as_accumulator(op, x), offset=offset, axis1=axis1, axis2=axis2))


function("tf.linalg.trace")(lambda op, x: Over(op, [-1]).sum(diagonal(op, x, axis1=-2, axis2=-1)))


@function("ops.Cholesky tf.linalg.cholesky")
def cholesky(op: Emitter, x: Value, *, upper: bool = False) -> Value:
    lower = linalg.cholesky(op, x)
    return swap_last_axes(op, lower) if upper else lower


def _solved(op: Emitter, op_type: str, a: Any, b: Any, **attributes: bool) -> Value:
    """A right-hand side of lower rank is a vector."""
    a, b = alike(op, a, b)
    is_vector = b.rank == a.rank - 1
    x: Value = raw_op(op, op_type, a, op.Unsqueeze(b, [-1]) if is_vector else b, **attributes)
    return op.Squeeze(x, [-1]) if is_vector else x


function("ops.Solve")(lambda op, a, b: _solved(op, "MatrixSolve", a, b))
function("ops.SolveTriangular")(
    lambda op, a, b, *, lower=False: _solved(op, "MatrixTriangularSolve", a, b, lower=lower)
)


@function("ops.DotProductAttention", ignores="flash_attention")
def attention(
    op: Emitter,
    query: Any,
    key: Any,
    value: Any,
    bias: Any = None,
    mask: Any = None,
    scale: Any = None,
    *,
    is_causal: bool = False,
    attn_logits_soft_cap: float | None = None,
) -> Value:
    """The tensors are [batch, steps, heads, size]. Several heads of the query may share a key."""
    if attn_logits_soft_cap is not None:
        raise Unsupported("has attn_logits_soft_cap, which Keras applies on some of its backends only")
    query, key, value = (moved(op, x, 2, 1) for x in promoted(op, query, key, value))
    if key.shape[1] not in (1, query.shape[1]):
        heads = indexing.positions_along(op, query, 1) / (op.size(query, 1) / op.size(key, 1))
        key, value = op.Gather(key, heads, axis=1), op.Gather(value, heads, axis=1)
    wide = widened(query.dtype)
    scale = op.Reciprocal(op.Sqrt(op.cast(op.size(key, -1), wide))) if scale is None else scale
    scores = op.cast(query @ swap_last_axes(op, key), wide) * tensor(op, scale, wide)
    if bias is not None:
        scores = scores + tensor(op, bias, wide)
    if mask is not None:
        scores = op.Where(tensor(op, mask, "bool"), scores, _MASKED_SCORE)
    if is_causal:
        steps, sources = (indexing.positions_along(op, scores, axis) for axis in (2, 3))
        scores = op.Where(sources <= op.Unsqueeze(steps, [1]), scores, _MASKED_SCORE)
    return moved(op, op.cast(op.Softmax(scores, axis=-1), value.dtype) @ value, 1, 2)
