import paddle
import paddle.nn.functional as F


def batch_norm(d):
    n = d.size(2, 3)
    layout, shape = d.each(
        ("NCHW", (n, 3, 2, 3)), ("NHWC", (n, 3, 2, 3)), ("NC", (n, 3)), ("NCDHW", (n, 3, 1, 3, 2))
    )
    statistics = d.weight(3), d.weight(3, low=0.5, high=2), d.weight(3), d.weight(3)
    stored = False if d.pir and d.flag() else None  # False asks for the batch's statistics
    return F.batch_norm(
        d.floats(*shape), *statistics, epsilon=d.pick(1e-5, 1e-3), data_format=layout, use_global_stats=stored
    )


def layer_norm(d):
    x, shape = d.floats(d.size(), 2, 3), d.each([3], [2, 3])
    count = 3 if shape == [3] else 6
    return F.layer_norm(x, shape, d.weight(count), d.weight(count), d.pick(1e-5, 1e-3)), F.layer_norm(
        x, shape
    )


batch_norm.draws = 4


def group_and_instance_norm(d):
    x, layout = d.floats(d.size(), 4, d.size(2, 3), 4), d.each("NCHW", "NHWC")
    group = paddle.nn.GroupNorm(d.pick(1, 2, 4), 4, data_format=layout)
    group.weight, group.bias = d.weight(4), d.weight(4)
    return group(x), F.instance_norm(x, weight=d.weight(4), bias=d.weight(4)), F.instance_norm(x)
