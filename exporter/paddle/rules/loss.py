"""Losses, for programs whose loss is asked for as an output."""

from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir
from graphferry.exporter.paddle.rules.activation import clipped_logits


@pir.rule("cross_entropy_with_softmax", ignores="numeric_stable_mode")
@legacy.rule("softmax_with_cross_entropy", "Logits, Label -> Softmax, Loss", ignores="numeric_stable_mode")
def cross_entropy_with_softmax(
    op: Emitter,
    logits: Value,
    label: Value,
    *,
    soft_label: bool = False,
    use_softmax: bool = True,
    ignore_index: int = -100,
    axis: int = -1,
) -> tuple[Value, Value]:
    if not use_softmax:
        logs = op.Max(op.Log(logits), -1e20)  # Paddle's stand-in for the logarithm of 0
        probabilities = logits
    else:
        shifted = clipped_logits(op, logits, axis)
        logs, probabilities = op.LogSoftmax(shifted, axis=axis), op.Softmax(shifted, axis=axis)
    if soft_label:
        return probabilities, -op.ReduceSum(label * logs, [axis])
    if label.rank != logits.rank:
        raise Unsupported(f"has labels of rank {label.rank} for logits of rank {logits.rank}")
    label = op.cast(label, "int64")
    is_ignored = op.Equal(label, ignore_index)
    picked = op.GatherElements(logs, op.Where(is_ignored, 0, label), axis=axis)
    return probabilities, op.Where(is_ignored, 0, -picked)
