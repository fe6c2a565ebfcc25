"""The CTC loss."""

from graphferry.exporter.composites.nn import ctc
from graphferry.exporter.lowering import Emitter, Ints, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir


@pir.rule("warpctc", ignores="norm_by_times")  # which scales only the gradient
@legacy.rule("warpctc", "Logits, Label, LogitsLength, LabelLength -> Loss", ignores="norm_by_times")
def warpctc(
    op: Emitter,
    logits: Value,
    labels: Value,
    lengths: Ints | None,
    label_counts: Ints | None,
    *,
    blank: int = 0,
) -> Value:
    """Labels that cannot fit in their steps cost nothing."""
    if lengths is None or label_counts is None:
        raise Unsupported("takes its lengths from a LoD", "Pad the sequences, and give their lengths")
    loss = ctc.loss(op, logits, lengths, op.cast(labels, "int64"), label_counts, blank=op.constant(blank))
    return op.Unsqueeze(op.Where(op.IsInf(loss), 0, loss), [1])
