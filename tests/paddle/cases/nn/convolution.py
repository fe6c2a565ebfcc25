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


def conv3d_transpose(d):
    groups, strides, layout = d.pick(1, 2), _each(d, 1, 3, 3), d.pick("NCDHW", "NDHWC")
    x = d.floats(1, 2, d.size(3, 4), 3, 2) if layout == "NCDHW" else d.floats(1, d.size(3, 4), 3, 2, 2)
    weight, padding = d.weight(2, 1, 2, *_each(d, 1, 2)), d.each("SAME", [1, 0, 0], [0, 1, 1, 0, 0, 0])
    extra = 0 if padding == "SAME" else [d.int(0, stride - 1) for stride in strides]
    return (
        F.conv3d_transpose(x, weight, None, strides, padding, extra, groups, _each(d, 1, 2, 3), None, layout),
        F.conv3d_transpose(d.floats(1, 2, 2, 2, 1), d.weight(2, 1, 2, 2, 2), stride=2, output_size=[4, 5, 3]),
    )


def one_dimension(d):
    x, stride = d.floats(2, 2, d.size(5, 8)), d.int(1, 3)
    return (
        F.conv1d(x, d.weight(2, 2, 3), None, stride, d.pick("SAME", 1, [0, 2]), d.int(1, 2)),
        F.conv1d_transpose(
            x, d.weight(2, 1, 3), None, stride, d.int(0, 2), d.int(0, stride - 1), d.pick(1, 2)
        ),
    )


conv2d.draws = conv2d_transpose.draws = 6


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
