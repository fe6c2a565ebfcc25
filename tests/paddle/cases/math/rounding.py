import numpy as np
import paddle
import paddle.nn.functional as F


def _flat_images(d, *sizes):
    """Each image has one whole number everywhere."""
    return d.tensor(
        lambda s: np.ones(s) * d.random.integers(0, 256, (s[0], 1, 1, 1)), *sizes, dtype="float32"
    )


def whole_means(d):
    x = _flat_images(d, 12, 1, d.size(7, 8), d.size(7, 8))
    box = F.conv2d(x, paddle.ones([1, 1, 5, 5])) / 25
    pooled = F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, exclusive=False)
    return [y.astype("int32") for y in (box, pooled, x.mean([2, 3]))]
