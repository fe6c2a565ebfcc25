"""What every kind of NMS does, in standard ONNX. A row is the scores of one class in one image."""

import math
from dataclasses import dataclass

from graphferry.custom_ops.body import Body, Operand, Value
from graphferry.custom_ops.ops.detection import geometry, ranking

_EXACT_IN_FLOAT32 = 2**24


def exact_exp(op: Body, x: Value) -> Value:
    """Round as the kernels do: the last bit can decide an order."""
    return op.cast(op.Exp(op.cast(x, "float64")), "float32")


class Batch:
    """Scores [images, classes, boxes] with their boxes, flattened so that ids can index them.

    The boxes are [images, boxes, coordinates], or with `own_boxes` [images * classes, boxes, coordinates].
    """

    def __init__(
        self,
        op: Body,
        boxes: Value,
        scores: Value,
        shape: Value,
        *,
        margin: float,
        coordinates: int = 4,
        own_boxes: bool = False,
    ) -> None:
        self.op, self.margin, self.coordinates, self.own_boxes = op, margin, coordinates, own_boxes
        divisors = op.Max(shape, 1)
        self.images, self.classes, self.row_size = shape[0], divisors[1], divisors[2]
        self.image_size = self.classes * self.row_size
        self.grouped_boxes = boxes
        self.grouped_shape = op.shape(shape[0] * shape[1], 1, shape[2]) if own_boxes else shape
        self.boxes = op.Reshape(boxes, [-1, coordinates])
        self.scores = op.Reshape(scores, [-1])

    def row(self, ids: Value) -> Value:
        return ids / self.row_size

    def image(self, ids: Value) -> Value:
        return ids / self.image_size

    def label(self, ids: Value) -> Value:
        return self.row(ids) % self.classes

    def box_index(self, ids: Value) -> Value:
        return ids if self.own_boxes else self.image(ids) * self.row_size + ids % self.row_size

    def corners(self, ids: Value) -> Value:
        return self.boxes[self.box_index(ids)]

    def candidates(self, score_threshold: float, background_label: int, top_k: int) -> Value:
        """Return ids row by row, best first."""
        op = self.op
        ids = ranking.where(op, self.scores > score_threshold)
        if background_label >= 0:
            ids = op.Compress(ids, ~op.Equal(self.label(ids), background_label), axis=0)
        return ranking.best_of_each(op, ids, self.scores, self.row, top_k)

    def select_with_onnx(
        self, scores: Value, limit: Value, max_overlap: Operand, min_score: Operand
    ) -> Value:
        """Return the ids that ONNX's own op keeps of each row, given these flat scores."""
        op = self.op
        grouped = op.Reshape(scores, self.grouped_shape, allowzero=1)
        selected = op.NonMaxSuppression(self.grouped_boxes, grouped, limit, max_overlap, min_score)
        group, label, box = (op.Gather(selected, column, axis=1) for column in range(3))
        return (group * self.grouped_shape[1] + label) * self.row_size + box

    def detections(self, ids: Value, scores: Value, indices: Value) -> list[Value]:
        op = self.op
        label = op.cast(self.label(ids), "float32")
        table = op.Concat(op.Unsqueeze(label, [1]), op.Unsqueeze(scores, [1]), self.corners(ids), axis=1)
        counts = ranking.tally(op, self.image(ids), self.images)
        return [table, op.cast(op.Unsqueeze(indices, [1]), "int32"), op.cast(counts, "int32")]


@dataclass(frozen=True)
class Greedy:
    """Suppression in which a candidate survives unless a better survivor overlaps it too much."""

    batch: Batch
    threshold: float
    eta: float
    top_k: int  # survivors in a row; negative for no limit

    @property
    def adaptive(self) -> bool:
        return self.eta < 1 and self.threshold > 0.5

    def survivors(self, ids: Value) -> Value:
        """Suppress among candidates that come row by row, best first. Tied survivors stay in order."""
        batch, op = self.batch, self.batch.op
        if batch.margin or batch.coordinates != 4 or self.adaptive or not 0 <= self.threshold <= 1:
            return self._in_loop(ids)
        # ONNX's own op is faster, but mends inverted boxes and never suppresses one without area.
        area = geometry.load_boxes(op, batch.corners(ids), batch.margin).area
        ordinary = op.all((area > 0.0) & (area < math.inf)) & (op.Size(ids) < _EXACT_IN_FLOAT32)
        return op.branch(ordinary, lambda: self._with_onnx(ids), lambda: self._in_loop(ids))

    def _with_onnx(self, ids: Value) -> Value:
        batch, op = self.batch, self.batch.op
        # Places in the queue stand in for scores, because ONNX leaves the order of ties open.
        priority = op.cast(op.Range(op.Size(ids), 0, -1), "float32")
        scores = op.ScatterElements(op.filled(op.Shape(batch.scores), 0.0), ids, priority)
        limit = op.shape(op.Min(batch.row_size, ranking.limit(self.top_k)))
        return batch.select_with_onnx(scores, limit, [self.threshold], [0.0])

    def _in_loop(self, ids: Value) -> Value:
        """In each turn, the best candidate left in every row survives and suppresses its rivals."""
        batch, op = self.batch, self.batch.op

        def turn(ids: Value, worst: Value, threshold: Value, survivors: Value) -> list[Value]:
            wins = ranking.among_first(op, batch.row(ids), 1)
            winners = op.Compress(ids, wins, axis=0)
            own_winner = op.CumSum(op.cast(wins, "int64"), 0) - 1
            overlap = self._overlap(batch.corners(winners)[own_winner], batch.corners(ids))
            if self.adaptive:  # An overlap that was allowed earlier may no longer be.
                threshold = op.Where(threshold > 0.5, threshold * self.eta, threshold)
            worst = op.Where(overlap <= worst, worst, overlap)  # keeps a NaN, which suppresses
            stays = (worst <= threshold) & ~wins
            ids, worst = op.Compress(ids, stays, axis=0), op.Compress(worst, stays, axis=0)
            return [op.Size(ids) > 0, ids, worst, threshold, op.Concat(survivors, winners, axis=0)]

        worst, nobody = op.filled(op.Shape(ids), -math.inf), op.Slice(ids, [0], [0])
        state = ids, worst, self.threshold, nobody
        *_, survivors = op.loop(ranking.limit(self.top_k), op.Size(ids) > 0, turn, *state)
        return ranking.sort(op, survivors, by=survivors)

    def _overlap(self, better: Value, others: Value) -> Value:
        op, margin = self.batch.op, self.batch.margin
        if self.batch.coordinates != 4:
            return geometry.polygon_overlap(op, better, others, self.batch.coordinates // 2)
        pair = geometry.load_boxes(op, better, margin), geometry.load_boxes(op, others, margin)
        return geometry.box_overlap(op, *pair, margin)
