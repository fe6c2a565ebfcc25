"""How Paddle's detection operators encode boxes, and share them out among images."""

from graphferry.exporter.composites.math.elementary import round_half_away
from graphferry.exporter.composites.tensor import indexing
from graphferry.exporter.composites.tensor.sequences import Sequences
from graphferry.exporter.lowering import Emitter, Value


def split_pairs(op: Emitter, boxes: Value) -> list[Value]:
    return op.several("Split", 2, boxes, [2, 2], axis=-1)


def centre_and_size(op: Emitter, boxes: Value, margin: int) -> tuple[Value, Value]:
    low, high = split_pairs(op, boxes)
    size = high - low + margin
    return low + size / 2, size


def decoded(
    op: Emitter, priors: Value, deltas: Value, *, margin: int, max_growth: float | None = None
) -> Value:
    """Move and stretch boxes. `margin` is 1 where coordinates name pixels, both ends included."""
    (centre, size), (shift, growth) = centre_and_size(op, priors, margin), split_pairs(op, deltas)
    growth = growth if max_growth is None else op.Min(growth, max_growth)
    centre, half = shift * size + centre, op.Exp(growth) * size / 2
    return op.Concat(centre - half, centre + half - margin, axis=-1)


def last_pixels(op: Emitter, images: Value) -> Value:
    """Return a box's greatest coordinates in each original image, from its height, width and scale."""
    return round_half_away(op, op.Gather(images, [1, 0, 1, 0], axis=1) / op.Gather(images, [2], axis=1)) - 1


def given_counts(op: Emitter, counts: Value | None, lod: Value | None) -> Value | None:
    """Return how many boxes each image has. Paddle 1 says it with a LoD."""
    if counts is not None:
        return op.ints(counts)
    return None if lod is None else Sequences(op, lod).lengths


def image_of_each_box(op: Emitter, x: Value, boxes: Value, counts: Value | None, lod: Value | None) -> Value:
    counts = given_counts(op, counts, lod)
    if counts is None:  # With more than one image, this fails.
        counts = op.Reshape(op.Shape(boxes, end=1), op.Shape(x, end=1))
    return op.Reshape(indexing.segment_ids(op, counts), op.Shape(boxes, end=1), allowzero=1)
