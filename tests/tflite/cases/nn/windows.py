import math

import tensorflow as tf

PADDINGS = ("SAME", "VALID")


def _steps(d, axes, *, dilated=True):
    strides = {f"stride_{axis}": d.int(1, 3) for axis in axes}
    return strides | {f"dilation_{axis}_factor": d.int(1, 2) for axis in axes if dilated}


def _image(d, channels):
    return d.floats(d.size(1, 2), d.size(5, 8), d.size(5, 8), channels)


def conv(d):
    x, results = _image(d, 4), []
    for padding in PADDINGS:
        for groups in (1, 2):
            weight = d.weight(6, d.int(1, 3), d.int(1, 3), 4 // groups)
            fields = {"padding": padding, "fused_activation_function": d.pick("NONE", "RELU6")}
            results.append(
                d.builtin(
                    "CONV_2D", x, weight, d.weight(6), options="Conv2DOptions", **fields, **_steps(d, "hw")
                )
            )
    fed = d.floats(2, 3, 3, 4), d.floats(2)
    return [*results, d.builtin("CONV_2D", x, *fed, options="Conv2DOptions", **_steps(d, "hw"))]


def depthwise_conv(d):
    x, results = _image(d, 3), []
    for padding in PADDINGS:
        for multiplier in (1, 2):
            weight, bias = d.weight(1, d.int(1, 3), d.int(1, 3), 3 * multiplier), d.weight(3 * multiplier)
            fields = {"padding": padding, "depth_multiplier": d.pick(multiplier, 0), **_steps(d, "hw")}
            results.append(
                d.builtin("DEPTHWISE_CONV_2D", x, weight, bias, options="DepthwiseConv2DOptions", **fields)
            )
    return results


def conv_3d(d):
    x = d.floats(1, d.size(3, 5), d.size(3, 6), 4, 2)
    return [
        d.builtin(
            "CONV_3D",
            x,
            d.weight(d.int(1, 2), d.int(1, 2), 2, 2, 3),
            d.pick(d.weight(3), None),
            options="Conv3DOptions",
            padding=padding,
            **_steps(d, "dhw"),
        )
        for padding in PADDINGS
    ]


def _transposed(d, name, options, padding, axes):
    """The result may have any size from which the forward convolution gives that of the input."""
    steps, kernel = _steps(d, axes, dilated=len(axes) == 3), [d.int(1, 4) for _ in axes]
    sizes, shape = [], []
    for axis, taps in zip(axes, kernel, strict=True):
        span = (taps - 1) * steps.get(f"dilation_{axis}_factor", 1) + 1 if padding == "VALID" else 1
        shape.append(span + d.int(0, 4))
        sizes.append(math.ceil((shape[-1] - span + 1) / steps[f"stride_{axis}"]))
    shape, weight = [1, *shape, 2], d.weight(2, *kernel, 3) if len(axes) == 2 else d.weight(*kernel, 2, 3)
    x = d.floats(1, *(d.size(size, size) for size in sizes), 3)
    shape = d.fed(shape, "int32") if d.number % 2 else shape
    bias = d.pick([], [d.weight(2)], [d.weight(2)])
    return d.builtin(name, shape, weight, x, *bias, out="float32", options=options, padding=padding, **steps)


def conv_transpose(d):
    return [
        _transposed(d, "TRANSPOSE_CONV", "TransposeConvOptions", padding, "hw") for padding in PADDINGS * 2
    ]


def conv_3d_transpose(d):
    return [_transposed(d, "CONV_3D_TRANSPOSE", "Conv3DOptions", padding, "dhw") for padding in PADDINGS]


def pooling(d):
    x = _image(d, 2)
    return [
        d.builtin(
            name,
            x,
            options="Pool2DOptions",
            padding=padding,
            filter_height=d.int(1, 5 if padding == "VALID" else 9),
            filter_width=d.int(1, 4),
            **_steps(d, "hw", dilated=False),
        )
        for name in ("MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D")
        for padding in PADDINGS
    ]


def converted_network(d):
    x = tf.nn.relu6(tf.nn.conv2d(_image(d, 2), d.weight(3, 3, 2, 4), 2, "SAME") + d.weight(4))
    y = tf.nn.depthwise_conv2d(x, d.weight(3, 3, 4, 1), [1, 1, 1, 1], "SAME", dilations=[2, 2])
    y = x + y * tf.sigmoid(tf.reduce_mean(y, [1, 2], keepdims=True))
    doubled = tf.shape(y) * [1, 2, 2, 1]
    y = tf.nn.relu(tf.nn.conv2d_transpose(y, d.weight(3, 3, 4, 4), doubled, 2) + d.weight(4))
    return tf.nn.max_pool2d(y, 2, 2, "VALID")
