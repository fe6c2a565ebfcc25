"""Multi-scale deformable attention, as in Deformable DETR and RT-DETR."""

from graphferry.custom_ops.body import Body, Value
from graphferry.custom_ops.declaration import CustomOp


def _body(op: Body, value: Value, level_shapes: Value, locations: Value, weights: Value) -> Value | str:
    levels = op.fixed_size("levels")
    if not levels:
        return "the number of levels is unknown, or 0"
    image_heads = op.size("images") * op.size("heads")
    areas = op.ReduceProd(level_shapes, [1], keepdims=0)
    maps = op.node("Split", op.Transpose(value, perm=[0, 2, 3, 1]), areas, outputs=levels, axis=3)
    # With queries last, the sum over points adds whole rows.
    grids = op.Transpose(locations * 2.0 - 1.0, perm=[3, 0, 2, 4, 1, 5])
    grids = op.reshape(grids, levels, image_heads, "points", "queries", 2)
    weights = op.reshape(
        op.Transpose(weights, perm=[3, 0, 2, 4, 1]), levels, image_heads, 1, "points", "queries"
    )

    sums = []
    for level, flat in enumerate(maps):
        shape = op.Concat(op.shape(image_heads, "channels"), level_shapes[level], axis=0)
        samples = op.GridSample(op.Reshape(flat, shape, allowzero=1), grids[level])
        sums.append(op.ReduceSum(samples * weights[level], [2], keepdims=0))
    attended = op.reshape(op.Sum(*sums), "images", op.size("heads") * op.size("channels"), "queries")
    return op.Transpose(attended, perm=[0, 2, 1])


DEFORMABLE_ATTENTION = CustomOp(
    name="DeformableAttention",
    inputs={
        "value": "float32[images, pixels, heads, channels]",
        "level_shapes": "host int64[levels, 2]",
        "locations": "float32[images, queries, heads, levels, points, 2]",
        "weights": "float32[images, queries, heads, levels, points]",
    },
    outputs={"attended": "float32[images, queries, heads * channels]"},
    body=_body,
    row_axis="images",
)
