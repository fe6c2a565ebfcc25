"""Coding, clipping and matching of boxes. Pairs of coordinates are x, then y."""

from collections.abc import Sequence

from graphferry.exporter.composites.tensor.layout import with_trailing_axes
from graphferry.exporter.composites.tensor.sequences import Sequences
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.paddle.boxes import (
    centre_and_size,
    decoded,
    image_of_each_box,
    last_pixels,
    split_pairs,
)
from graphferry.exporter.paddle.dialects import legacy, pir
from graphferry.ir.onnx.emit.control_flow import Results, loop


@pir.rule("box_coder")
@legacy.rule("box_coder", "PriorBox, PriorBoxVar, TargetBox -> OutputBox")
def box_coder(
    op: Emitter,
    priors: Value,
    prior_variances: Value | None,
    targets: Value,
    *,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
    variance: Sequence[float] = (),
) -> Value:
    margin = 0 if box_normalized else 1
    scales = op.constant(variance or [1] * 4, priors.dtype) if prior_variances is None else prior_variances
    if code_type == "decode_center_size" and axis == 1:
        priors, scales = op.Unsqueeze(priors, [1]), op.Unsqueeze(scales, [-2])
    if code_type == "decode_center_size":
        return decoded(op, priors, targets * scales, margin=margin)
    if code_type != "encode_center_size":
        raise Unsupported(f"has code_type={code_type!r}")
    (centre, size), (low, high) = (
        centre_and_size(op, priors, margin),
        split_pairs(op, op.Unsqueeze(targets, [1])),
    )
    shift, growth = ((low + high) / 2 - centre) / size, op.Log(op.Abs((high - low + margin) / size))
    return op.Concat(shift, growth, axis=-1) / scales


@legacy.rule(
    "box_decoder_and_assign", "PriorBox, PriorBoxVar, TargetBox, BoxScore -> DecodeBox, OutputAssignBox"
)
def box_decoder_and_assign(
    op: Emitter, priors: Value, variances: Value, deltas: Value, scores: Value, *, box_clip: float = 4.135
) -> tuple[Value, Value]:
    """Decode a box for each class, and pick the best other than the background's; failing that, the prior."""
    priors, scales = op.Unsqueeze(priors, [1]), op.Slice(op.Reshape(variances, [-1]), [0], [4])
    boxes = decoded(
        op, priors, op.reshape(deltas, op.Shape(scores), 4) * scales, margin=1, max_growth=box_clip
    )
    others, their_scores = (op.Slice(x, [1], op.Shape(scores, start=1), [1]) for x in (boxes, scores))
    best = op.ArgMax(op.Pad(their_scores, [0, 1, 0, 0], -1), axis=1)
    return op.Flatten(boxes, axis=1), op.GatherND(op.Concat(priors, others, axis=1), best, batch_dims=1)


@pir.rule("box_clip")
@legacy.rule("box_clip", "Input, ImInfo, Input.lod -> Output")
def box_clip(op: Emitter, boxes: Value, images: Value, lod: Value | None = None) -> Value:
    limits = op.Gather(last_pixels(op, images), image_of_each_box(op, images, boxes, None, lod))
    fours = op.reshape(boxes, op.size(boxes, 0), op.ReduceProd(op.Shape(boxes, start=1)) / 4, 4)
    return op.reshape(op.Max(op.Min(fours, op.Unsqueeze(limits, [1])), 0), op.Shape(boxes))


@legacy.rule("iou_similarity", "X, Y -> Out")
def iou_similarity(op: Emitter, first: Value, second: Value, *, box_normalized: bool = True) -> Value:
    def area(sides: Value) -> Value:
        return op.Gather(sides, 0, axis=-1) * op.Gather(sides, 1, axis=-1)

    margin = 0 if box_normalized else 1
    (low, high), (other_low, other_high) = split_pairs(op, op.Unsqueeze(first, [1])), split_pairs(op, second)
    shared = area(op.Max(op.Min(high, other_high) - op.Max(low, other_low) + margin, 0))
    return shared / (area(high - low + margin) + area(other_high - other_low + margin) - shared + 1e-10)


@pir.rule("bipartite_match")
@legacy.rule("bipartite_match", "DistMat, DistMat.lod -> ColToRowMatchIndices, ColToRowMatchDist")
def bipartite_match(
    op: Emitter,
    likeness: Value,
    lod: Value | None = None,
    *,
    match_type: str = "bipartite",
    dist_threshold: float = 0.5,
) -> tuple[Value, Value]:
    """In each image, pair the likest row and column that are left, until none are alike."""
    images = Sequences(op, op.ints(0, op.size(likeness, 0)) if lod is None else lod)
    height = images.longest + 1  # so that a match of -1 leads to a row of zeros
    alike = op.Transpose(images.padded(op.Where(likeness >= 1e-6, likeness, 0), height), perm=[0, 2, 1])
    rows, columns = op.Range(0, height, 1), op.Unsqueeze(op.Range(0, op.size(likeness, 1), 1), [1])

    def pair_best(state: Results) -> Results:
        left, matches = state
        best = op.Unsqueeze(op.ArgMax(op.Flatten(left, axis=1), axis=1), [2])
        row, is_column = (
            op.Mod(best, height),
            op.Equal(columns, best / height) & (op.ReduceMax(left, [1, 2]) > 0),
        )
        left = op.Where(is_column | op.Equal(rows, row), 0, left)
        return [op.ReduceMax(left) > 0, left, op.Where(is_column, row, matches)]

    unmatched = op.Expand(-1, op.ints(op.Shape(alike, end=2), 1))
    _, matches = loop(op, op.ReduceMax(alike) > 0, [alike, unmatched], pair_best)
    if match_type == "per_prediction":
        likest = op.ReduceMax(alike, [2])
        is_enough = (matches < 0) & (likest >= dist_threshold) & (likest > 0)
        matches = op.Where(is_enough, op.ArgMax(alike, axis=2), matches)
    return op.cast(op.Squeeze(matches, [2]), "int32"), op.Squeeze(
        op.GatherElements(alike, matches, axis=2), [2]
    )


@legacy.rule("polygon_box_transform", "Input -> Output")
def polygon_box_transform(op: Emitter, offsets: Value) -> Value:
    """Channels hold x and y in turn, as offsets from cells that are 4 pixels apart."""
    channels, rows, columns = (
        with_trailing_axes(op, op.Range(0, op.size(offsets, axis), 1), 3 - axis) for axis in (1, 2, 3)
    )
    return op.cast(op.Where(op.Equal(op.Mod(channels, 2), 0), columns, rows) * 4, offsets.dtype) - offsets
