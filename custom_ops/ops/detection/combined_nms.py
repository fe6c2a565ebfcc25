"""TensorFlow's NMS over a batch and its classes, with each image's detections best first and padded."""

from graphferry.custom_ops.body import Body, Value
from graphferry.custom_ops.declaration import CustomOp
from graphferry.custom_ops.ops.detection import ranking
from graphferry.custom_ops.ops.detection.suppression import Batch


def _body(
    op: Body,
    boxes: Value,
    scores: Value,
    class_limit: Value,
    image_limit: Value,
    iou_threshold: Value,
    score_threshold: Value,
) -> list[Value]:
    """ONNX's own op reads boxes as TensorFlow does."""
    own_boxes, shape = op.fixed_size("variants") != 1, op.shape("images", "classes", "box_count")
    boxes = op.Transpose(boxes, perm=[0, 2, 1, 3])
    if own_boxes:
        boxes = op.Expand(boxes, op.shape("classes", 1, 1))
    boxes = op.reshape(boxes, op.size("images") * (op.size("classes") if own_boxes else 1), "box_count", 4)
    batch = Batch(op, boxes, op.Transpose(scores, perm=[0, 2, 1]), shape, margin=0, own_boxes=own_boxes)
    slots = op.cast(image_limit[0], "int64")
    limit = op.shape(op.Min(op.cast(class_limit[0], "int64"), slots))
    ids = batch.select_with_onnx(batch.scores, limit, iou_threshold, score_threshold)
    ids = ranking.best_of_each(op, ranking.sort(op, ids, by=ids), batch.scores, batch.image, -1)

    found = op.Unsqueeze(ranking.tally(op, batch.image(ids), batch.images), [1])
    slot = op.Range(0, slots, 1)
    source = op.Where(slot < found, op.CumSum(found, 0, exclusive=1) + slot, -1)
    table, _, _ = batch.detections(ids, batch.scores[ids], ids)
    table = op.Pad(table, [0, 0, 1, 0])[source]
    labels, kept_scores = (op.Gather(table, column, axis=2) for column in (0, 1))
    counts = op.cast(op.Min(op.Squeeze(found, [1]), slots), "int32")
    return [op.Slice(table, [2], [6], [2]), kept_scores, labels, counts]


COMBINED_NMS = CustomOp(
    name="CombinedNms",
    inputs={
        "boxes": "float32[images, box_count, variants, 4]",
        "scores": "float32[images, box_count, classes]",
        "class_limit": "host int32[1]",
        "image_limit": "host int32[1]",
        "iou_threshold": "host float32[1]",
        "score_threshold": "host float32[1]",
    },
    outputs={
        "kept_boxes": "float32[images, padded, 4]",
        "kept_scores": "float32[images, padded]",
        "labels": "float32[images, padded]",
        "counts": "int32[images]",
    },
    body=_body,
    row_axis="images",
)
