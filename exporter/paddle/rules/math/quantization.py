"""Quantization. Paddle keeps the levels in float tensors, and its scale is the largest size, not the step."""

from collections.abc import Callable, Sequence

from graphferry.exporter.composites.math import elementary
from graphferry.exporter.composites.math.reductions import Over
from graphferry.exporter.composites.tensor.layout import along
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir

_TO_EVEN, _AWAY_FROM_ZERO = 0, 1
_FLOAT8_LIMITS = (448, 57344)
_STATISTICS = "InAccum InState Iter moving_rate window_size"  # of training


def _limit(bit_length: int) -> int:
    return (1 << bit_length - 1) - 1


def _broadcast_scale(op: Emitter, scale: Value, axis: int, x: Value) -> Value:
    """A negative axis means that one scale serves the whole tensor."""
    return op.scalar(scale) if axis < 0 else along(op, op.Reshape(scale, [-1]), axis, x.rank)


def _levels(op: Emitter, x: Value, scale: Value, limit: int, round_type: int) -> Value:
    if limit in _FLOAT8_LIMITS:
        raise Unsupported(f"has qmax={limit}, which means a float8 format")
    scale = op.cast(scale, x.dtype)
    factor = op.Reciprocal(op.Where(scale <= 1e-30, scale + 1e-6, scale)) * limit
    if round_type != _TO_EVEN:
        return elementary.round_half_away(op, op.Min(op.Max(x, -scale), scale) * factor)
    if limit == 127 and x.dtype == "float32":
        # QuantizeLinear would divide by the step, and so round some values otherwise than this product does.
        return op.cast(op.QuantizeLinear(x * factor, 1.0, op.constant(0, "int8")), x.dtype)
    return op.Clip(op.Round(x * factor), -limit - 1, limit)


def _restored(op: Emitter, levels: Value, scale: Value, axis: int, limit: float) -> Value:
    # Around a DequantizeLinear, onnxruntime would quantize what Paddle leaves in floats, and would not
    # fold the weights.
    return op.cast(levels, scale.dtype) * (_broadcast_scale(op, scale, axis, levels) / limit)


def _require_test_mode(is_test: bool) -> None:
    if not is_test:
        raise Unsupported("is in training mode", "Prune the program first")


@pir.rule("quantize_linear", ignores="qmin")
@legacy.rule("quantize_linear", "X, Scale, ZeroPoint -> Y", ignores=f"qmin {_STATISTICS}")
def quantize_linear(
    op: Emitter,
    x: Value,
    scale: Value,
    zero_point: Value | None = None,  # which Paddle ignores
    accumulated: Value | None = None,
    state: Value | None = None,
    *,
    quant_axis: int = 0,
    bit_length: int = 8,
    qmax: int | None = None,
    round_type: int = _TO_EVEN,
    is_test: bool = True,
    only_observer: bool = False,
) -> Value:
    if only_observer:
        return x
    _require_test_mode(is_test)
    return _levels(op, x, _broadcast_scale(op, scale, quant_axis, x), qmax or _limit(bit_length), round_type)


@pir.rule("dequantize_linear", ignores="is_test qmin round_type")
@legacy.rule("dequantize_linear", "X, Scale, ZeroPoint -> Y", ignores=f"qmin round_type {_STATISTICS}")
def dequantize_linear(
    op: Emitter,
    x: Value,
    scale: Value,
    zero_point: Value | None = None,
    accumulated: Value | None = None,
    state: Value | None = None,
    *,
    quant_axis: int = 0,
    bit_length: int = 8,
    qmax: int | None = None,
    only_observer: bool = False,
) -> Value:
    """This is its definition. By mistake, Paddle 3.0 to 3.3 run quantize_linear's kernel for it."""
    return x if only_observer else _restored(op, x, scale, quant_axis, qmax or _limit(bit_length))


# What an operator returns of (op, levels, scale, axis, limit): the levels, or the values they stand for.
Finish = Callable[[Emitter, Value, Value, int, float], Value]


def _by_largest_size(pir_type: str, legacy_type: str, finish: Finish, *, per_channel: bool) -> None:
    @pir.rule(pir_type)
    @legacy.rule(legacy_type, "X -> Out, OutScale")
    def rule(
        op: Emitter,
        x: Value,
        *,
        bit_length: int = 8,
        round_type: int = _AWAY_FROM_ZERO,
        quant_axis: int = 0,
        is_test: bool = False,
    ) -> tuple[Value, Value]:
        if is_test and per_channel and finish is _as_levels:
            raise Unsupported(
                "has is_test=True, so it reads its scales from its own output",
                "Freeze the quantized model first",
            )
        axis, limit = quant_axis if per_channel else -1, _limit(bit_length)
        scale = op.Reshape(Over(op, [other for other in range(x.rank) if other != axis]).max(op.Abs(x)), [-1])
        return finish(
            op, _levels(op, x, _broadcast_scale(op, scale, axis, x), limit, round_type), scale, axis, limit
        ), scale


def _by_stored_scale(op_types: str, finish: Finish) -> None:
    @pir.rule(op_types, ignores=_STATISTICS)
    @legacy.rule(op_types, "X, InScale -> Out, OutScale", ignores=_STATISTICS)
    def rule(
        op: Emitter,
        x: Value,
        scale: Value,
        accumulated: Value | None = None,
        state: Value | None = None,
        *,
        bit_length: int = 8,
        round_type: int = _AWAY_FROM_ZERO,
        is_test: bool = False,
    ) -> tuple[Value, Value]:
        _require_test_mode(is_test)
        limit = _limit(bit_length)
        return finish(op, _levels(op, x, op.scalar(scale), limit, round_type), scale, -1, limit), scale


def _as_levels(op: Emitter, levels: Value, scale: Value, axis: int, limit: float) -> Value:
    return levels


for _name, _finish in (("quantize", _as_levels), ("quantize_dequantize", _restored)):
    _whole, _channels = f"fake_{_name}_abs_max", f"fake_channel_wise_{_name}_abs_max"
    _by_largest_size(_whole, _whole, _finish, per_channel=False)
    _by_largest_size(_channels if _finish is _restored else "", _channels, _finish, per_channel=True)
_by_stored_scale("fake_quantize_moving_average_abs_max fake_quantize_range_abs_max", _as_levels)
_by_stored_scale("fake_quantize_dequantize_moving_average_abs_max", _restored)


@pir.rule("moving_average_abs_max_scale", ignores=f"is_test {_STATISTICS}")
@legacy.rule("moving_average_abs_max_scale", "X -> Out", ignores=_STATISTICS)
def observe(op: Emitter, x: Value, accumulated: Value | None = None, state: Value | None = None) -> Value:
    return x


@pir.rule("fake_dequantize_max_abs dequantize_abs_max")
@legacy.rule("fake_dequantize_max_abs dequantize_abs_max", "X, Scale -> Out")
def dequantize(op: Emitter, x: Value, scale: Value, *, max_range: float) -> Value:
    return _restored(op, x, scale, -1, max_range)


@pir.rule("fake_channel_wise_dequantize_max_abs")
@legacy.rule("fake_channel_wise_dequantize_max_abs", "X, Scales -> Out")
def dequantize_channels(
    op: Emitter,
    x: Value,
    scales: list[Value],
    *,
    quant_bits: Sequence[int] = (8,),
    quant_axis: int = 0,
    x_num_col_dims: int = 1,
) -> Value:
    """Two scales are those of a weight's channels and of the input that it was multiplied with."""
    if len(scales) == 1:
        return _restored(op, x, scales[0], quant_axis, _limit(quant_bits[0]))
    limit = _limit(quant_bits[0]) * _limit(quant_bits[1])
    return _restored(op, x, scales[0] * op.scalar(scales[1]), max(x_num_col_dims, 1), limit)


@pir.rule("dequantize_log")
@legacy.rule("dequantize_log", "X, Dict -> Out")
def dequantize_log(op: Emitter, x: Value, table: Value) -> Value:
    """The low seven bits pick a size from the table, and the top one is the sign."""
    codes = op.cast(x, "int64")
    return elementary.negated_where(op, codes < 0, op.Gather(op.Reshape(table, [-1]), op.Mod(codes, 128)))
