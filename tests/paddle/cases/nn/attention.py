import paddle
import paddle.nn.functional as F
from translation import old_op


def deformable_attention(d):
    """As Deformable DETR and RT-DETR write it. From the third draw on, the levels' sizes are an input."""
    images, queries, heads, channels, points = d.size(1, 2), d.size(2, 3), 2, 3, 2
    sizes = [(3, 4), (2, 2)]
    value = d.floats(images, 16, heads, channels)
    grids = 2 * d.floats(images, queries, heads, 2, points, 2, low=-0.2, high=1.2) - 1
    weights = d.floats(images, queries, heads, 2, points)
    if d.number >= 2:
        given = d.fed(sizes, "int32")
        sizes = [(given[i, 0], given[i, 1]) for i in range(2)]
    planes, count = paddle.shape(value)[0] * heads, paddle.shape(grids)[1]
    samples = []
    for level, (part, (height, width)) in enumerate(
        zip(value.split([h * w for h, w in sizes], 1), sizes, strict=True)
    ):
        features = part.flatten(2).transpose([0, 2, 1]).reshape([planes, channels, height, width])
        grid = grids[:, :, :, level].transpose([0, 2, 1, 3, 4]).flatten(0, 1)
        samples.append(F.grid_sample(features, grid, align_corners=False))
    weights = weights.transpose([0, 2, 1, 3, 4]).reshape([planes, 1, count, 2 * points])
    attended = (paddle.stack(samples, -2).flatten(-2) * weights).sum(-1)
    return attended.reshape([-1, heads * channels, count]).transpose([0, 2, 1])


def mean_of_samples(d):
    images = d.size(1, 2)
    return F.grid_sample(
        d.floats(images, 3, 4, 5), d.floats(images, 2, 3, 2, low=-1.2, high=1.2), align_corners=False
    ).mean(-1)


deformable_attention.draws = 4


def masked_softmax(d):
    images = d.size(1, 2)
    inputs = {"X": d.floats(images, 2, 3, 4), "Mask": d.floats(images, 1, 3, 4)}
    return old_op(d, "fused_softmax_mask", inputs, {"Out": "float32"})


def position_encoding(d):
    x = d.floats(2, d.size(), d.each(2, 6, 4))
    return old_op(
        d, "add_position_encoding", {"X": x}, {"Out": "float32"}, alpha=d.float(0, 2), beta=d.float(0, 2)
    )
