"""How Paddle's element-wise operators broadcast and promote their operands."""

from collections.abc import Callable

from graphferry.exporter.composites.tensor.layout import with_trailing_axes
from graphferry.exporter.lowering import Complex, Emitter, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir
from graphferry.ir.types import is_float

Binary = Callable[[Emitter, Value, Value], Value]


def binary(
    pir_type: str,
    legacy_type: str,
    compute: Binary,
    on_complex: Callable[[Emitter, Complex, Complex], Value | Complex] | None = None,
) -> None:
    """Register an operator of two operands, which broadcast."""

    @pir.rule(pir_type)
    @legacy.rule(legacy_type, "X, Y -> Out")
    def rule(op: Emitter, x: Value | Complex, y: Value | Complex, *, axis: int = -1) -> Value | Complex:
        if isinstance(x, Complex) or isinstance(y, Complex):
            if on_complex is None or axis != -1:
                raise Unsupported("takes a complex tensor, which its rule does not handle")
            return on_complex(op, Complex.of(x), Complex.of(y))
        if x.dtype != y.dtype:
            raise Unsupported(f"mixes {x.dtype} and {y.dtype}", "Cast one of them, and save the model again")
        return compute(op, *aligned(op, x, y, axis))


def aligned(op: Emitter, x: Value, y: Value, axis: int) -> tuple[Value, Value]:
    """`axis` says where the shorter operand's axes start among the longer one's."""
    if axis == -1 or x.rank == y.rank:
        return x, y
    spare = abs(x.rank - y.rank) - axis
    if axis < 0 or spare < 0:
        raise Unsupported(f"cannot line up ranks {x.rank} and {y.rank} at axis={axis}")
    return (x, with_trailing_axes(op, y, spare)) if x.rank > y.rank else (with_trailing_axes(op, x, spare), y)


def as_real(op: Emitter, x: Value) -> Value:
    """Paddle 3 computes a real function of integers in float32."""
    return x if is_float(x.dtype) else op.cast(x, "float32")
