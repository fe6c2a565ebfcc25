"""Paddle's distribute_fpn_proposals, with all levels in one tensor."""

import math

import numpy as np

from graphferry.custom_ops.body import Body, Value
from graphferry.custom_ops.declaration import CustomOp
from graphferry.custom_ops.ops.detection import geometry, ranking
from graphferry.errors import GraphferryError


def _body(
    op: Body,
    boxes: Value,
    region_counts: Value,
    *,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool,
) -> list[Value]:
    if not 0 <= min_level <= max_level < 64 or refer_scale <= 0:
        raise GraphferryError(
            "DistributeFpnProposals needs 0 <= min_level <= max_level < 64 and a positive refer_scale"
        )
    bounds = op.CumSum(op.Pad(ranking.checked_counts(op, region_counts), [1, 0]), 0)
    boxes = op.Slice(boxes, [0], bounds[[-1]])

    side = op.Sqrt(geometry.load_boxes(op, boxes, float(pixel_offset)).area)
    octaves = op.Log(op.cast(side / float(refer_scale) + 1e-6, "float64")) / np.log(2)
    level = op.Floor(op.cast(octaves, "float32") + float(refer_level))
    level = op.Clip(op.Where(level < math.inf, level, 0.0), float(min_level), float(max_level))

    # A matrix with a row for each level: reading it row by row sorts the regions.
    belongs = op.Equal(level, np.arange(min_level, max_level + 1, dtype=np.float32)[:, None])
    order = op.NonZero(belongs)[1]
    positions = op.ScatterElements(order, order, op.Range(0, op.Size(order), 1))
    so_far = op.Gather(op.CumSum(op.Pad(op.cast(belongs, "int32"), [0, 1, 0, 0]), 1), bounds, axis=1)
    counts = op.Slice(so_far, [1], [ranking.NO_LIMIT], [1]) - op.Slice(so_far, [0], [-1], [1])
    return [boxes[order], op.Unsqueeze(op.cast(positions, "int32"), [1]), counts]


DISTRIBUTE_FPN_PROPOSALS = CustomOp(
    name="DistributeFpnProposals",
    inputs={"boxes": "float32[regions, 4]", "region_counts": "host int32[images]"},
    outputs={
        "sorted_boxes": "float32[counted, 4]",
        "positions": "int32[counted, 1]",
        "counts": "int32[max_level - min_level + 1, images]",
    },
    attributes={"min_level": 2, "max_level": 5, "refer_level": 4, "refer_scale": 224, "pixel_offset": False},
    body=_body,
)
