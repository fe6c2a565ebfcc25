"""Detection post-processing."""

from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir


@pir.rule("multiclass_nms3")
@legacy.rule("multiclass_nms3", "BBoxes, Scores -> Out, Index, NmsRoisNum")
def multiclass_nms(
    op: Emitter,
    boxes: Value,
    scores: Value,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    nms_eta: float = 1.0,
    normalized: bool = True,
    background_label: int = 0,
) -> tuple[Value, ...]:
    if scores.rank != 3:
        raise Unsupported("has a box for each class (scores of rank 2)")
    results = op.custom(
        "MulticlassNms",
        boxes,
        scores,
        score_threshold=score_threshold,
        nms_top_k=nms_top_k,
        keep_top_k=keep_top_k,
        nms_threshold=nms_threshold,
        nms_eta=nms_eta,
        normalized=normalized,
        background_label=background_label,
    )
    return tuple(results)
