import paddle
import paddle.nn.functional as F


def _image(d, channels, rank=2, low=5):
    sizes = [d.size(low, 9) for _ in range(rank)]
    if rank == 2 and d.flag():
        return d.floats(d.size(1, 2), *sizes, channels), "NHWC"
    return d.floats(d.size(1, 2), channels, *sizes), "NCHW" if rank == 2 else "NCDHW"


def _each(d, low, high, count=2):
    return [d.int(low, high) for _ in range(count)]


def _padding(d, high=2):
    return d.each("SAME", _each(d, 0, high), _each(d, 0, high, 4), "SAME", "VALID")


def conv2d(d):
    groups = d.pick(1, 2, 4)
    x, layout = _image(d, 4)
    weight = d.weight(4, 4 // groups, *_each(d, 1, 3))
    return F.conv2d(x, weight, d.weight(4), _each(d, 1, 3), _padding(d), _each(d, 1, 2), groups, layout)


def depthwise_conv2d(d):
    x, weight, strides = d.floats(1, 2, d.size(4, 6), 5), d.weight(4, 1, 3, 3), _each(d, 1, 2)
    if d.pir:
        return paddle._C_ops.depthwise_conv2d(x, weight, strides, [1, 1], "EXPLICIT", 2, [1, 1], "NCHW")
    attributes = {"strides": strides, "paddings": [1, 1], "groups": 2, "dilations": [1, 1]}
    return d.legacy_op(
        "depthwise_conv2d", {"Input": x, "Filter": weight}, {"Output": "float32"}, **attributes
    )


def conv3d(d):
    x, _ = _image(d, 1, rank=3)
    return F.conv3d(x, d.weight(2, 1, 2, 3, 1), None, _each(d, 2, 3, 3), d.each(_each(d, 0, 1, 6), "SAME"))


def conv2d_transpose(d):
    groups, strides = d.pick(1, 2), _each(d, 1, 3)
    x, layout = _image(d, 4, low=4)
    padding = _padding(d, high=1)
    extra = 0 if isinstance(padding, str) else [d.int(0, stride - 1) for stride in strides]
    weight = d.weight(4, 2, *_each(d, 1, 3))
    return F.conv2d_transpose(
        x, weight, None, strides, padding, extra, dilation=_each(d, 1, 2), groups=groups, data_format=layout
    )


def conv2d_transpose_to_size(d):
    x, size = d.floats(d.size(), 2, 3, 4), [d.int(5, 6), d.int(7, 8)]
    return F.conv2d_transpose(
        x, d.weight(2, 1, 3, 3), stride=2, padding=1, groups=d.each(1, 2), output_size=size
    )


def max_pool2d(d):
    (x, layout), padding = _image(d, 1), _padding(d)
    ceil = d.flag() and not isinstance(padding, str)
    return F.max_pool2d(x, _each(d, 1, 4), _each(d, 1, 3), padding, ceil_mode=ceil, data_format=layout)


def avg_pool2d(d):
    (x, layout), padding = _image(d, 1), _padding(d, high=1)
    ceil, kernel, strides = d.flag() and not isinstance(padding, str), _each(d, 2, 4), _each(d, 1, 3)
    return [
        F.avg_pool2d(x, kernel, strides, padding, ceil, exclusive, data_format=layout)
        for exclusive in (True, False)
    ]


def adaptive_pool2d(d):
    x, layout = _image(d, 2)
    return [F.adaptive_avg_pool2d(x, size, layout) for size in (1, _each(d, 1, 4), [1, 10])]


def global_pool(d):
    x = d.floats(1, 2, d.size(4, 7), 6)
    attributes = {"pooling_type": d.each("max", "avg"), "global_pooling": True, "ksize": [2, 2]}
    return d.legacy_op("pool2d", {"X": x}, {"Out": "float32"}, **attributes)


conv2d.draws = conv2d_transpose.draws = max_pool2d.draws = avg_pool2d.draws = 10
adaptive_pool2d.draws = 4


def deformable_conv(d):
    images, groups, shared = d.size(1, 2), d.pick(1, 2), d.pick(1, 2)
    stride, padding, dilation = _each(d, 1, 2), _each(d, 0, 1), _each(d, 1, 2)
    out = [
        (5 + 2 * p - spacing - 1) // s + 1 for s, p, spacing in zip(stride, padding, dilation, strict=True)
    ]
    x, offsets = d.floats(images, 4, 5, 5), d.floats(images, shared * 8, *out)
    mask = d.floats(images, shared * 4, *out) if d.each(True, False) else None
    weight = d.weight(2, 4 // groups, 2, 2)
    return paddle.vision.ops.deform_conv2d(
        x, offsets, weight, None, stride, padding, dilation, shared, groups, mask
    )


def max_pool_with_index(d):
    d.may_refuse = "output 1 read" if d.number > 1 else ""  # a window may lie wholly in the padding
    x = d.floats(2, 2, d.size(4, 7), d.size(4, 7))
    pooled = F.max_pool2d(
        x,
        _each(d, 2, 3),
        _each(d, 1, 2),
        d.int(0, 1),
        return_mask=True,
        ceil_mode=d.pir and d.number % 4 == 2,
    )
    return *pooled, F.adaptive_max_pool2d(x, _each(d, 1, 4))


def max_unpool(d):
    return F.max_unpool2d(
        *F.max_pool2d(d.floats(d.size(), 2, 4, 5), 2, return_mask=True), 2, output_size=[4, 5]
    )
