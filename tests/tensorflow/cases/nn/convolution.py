import tensorflow as tf

raw = tf.raw_ops


def _each(d, low, high, count=2):
    return [d.int(low, high) for _ in range(count)]


def _window(d, rank=2, dilated=True, square=False):
    """TensorFlow's kernels take a stride or a dilation, not both."""
    strides, ones = [d.int(1, 3)] * rank if square else _each(d, 1, 3, rank), [1] * rank
    strides, dilations = (ones, _each(d, 1, 2, rank)) if dilated and d.flag() else (strides, ones)
    window = {"strides": [1, *strides, 1], "dilations": [1, *dilations, 1]}
    window["padding"] = d.pick("SAME", "VALID", "EXPLICIT" if rank == 2 else "SAME")
    if window["padding"] == "EXPLICIT":
        window["explicit_paddings"] = [0, 0, *_each(d, 0, 2, 4), 0, 0]
    return window


def _with_gradients(forward, of_input, of_filter, x, weight, window):
    y = forward(input=x, filter=weight, **window)
    return [
        y,
        of_input(input_sizes=tf.shape(x), filter=weight, out_backprop=y, **window),
        of_filter(input=x, filter_sizes=weight.shape, out_backprop=y / 64, **window),
    ]


def conv2d(d):
    x, weight = d.floats(d.size(1, 2), d.size(5, 8), d.size(5, 7), 2), d.weight(*_each(d, 1, 3), 2, 3)
    operators = raw.Conv2D, raw.Conv2DBackpropInput, raw.Conv2DBackpropFilter
    return _with_gradients(*operators, x, weight, _window(d, dilated=False))


def conv3d(d):
    d.may_refuse = "two or more voxels over"
    x, weight = d.floats(1, d.size(3, 5), 4, 3, 2), d.weight(*_each(d, 1, 2, 3), 2, 2)
    operators = raw.Conv3D, raw.Conv3DBackpropInputV2, raw.Conv3DBackpropFilterV2
    return _with_gradients(*operators, x, weight, _window(d, 3, dilated=False))


def depthwise(d):
    x, weight = d.floats(1, d.size(5, 8), 6, 2), d.weight(*_each(d, 1, 3), 2, d.int(1, 2))
    gradients = raw.DepthwiseConv2dNativeBackpropInput, raw.DepthwiseConv2dNativeBackpropFilter
    return _with_gradients(raw.DepthwiseConv2dNative, *gradients, x, weight, _window(d, square=True))


conv2d.draws = 8
depthwise.draws = 4


def grouped(d):
    dtype = d.each("float32", "float64", "int32", "float16")
    x, weight = d.ints(1, d.size(5, 7), 5, 4, dtype=dtype), d.ints(2, 3, d.pick(1, 2, 4), 4, dtype=dtype)
    return raw.Conv2D(input=x, filter=weight, **_window(d))


grouped.draws = 4


def strided_and_dilated(d):
    window = {
        "strides": [1, 2, d.int(1, 3), 1],
        "dilations": [1, 2, 2, 1],
        "padding": d.pick("SAME", "VALID"),
    }
    return raw.Conv2D(input=d.floats(1, d.size(5, 8), 7, 1), filter=d.weight(2, 3, 1, 2), **window)


def transposed_to_a_fed_size(d):
    size = d.fed(d.pick([2, d.int(5, 6), d.int(3, 4), 2], [d.int(5, 6), 4]), "int32")
    x, weight = d.floats(2, 3, 2, 3), d.weight(*_each(d, 1, 4), 2, 3)
    return raw.Conv2DBackpropInput(
        input_sizes=size, filter=weight, out_backprop=x, strides=[1, 2, 2, 1], padding="SAME"
    )


def of_any_rank(d):
    d.may_refuse = "two or more voxels over"
    rank, batch = d.pick(2, 3), [d.size(1, 2), 2][: d.int(1, 2)]
    x, weight = d.floats(*batch, *[4] * rank, 2), d.weight(*[2] * rank, 2, 2)
    return raw.Conv(input=x, filter=weight, batch_dims=len(batch), **_window(d, rank, dilated=False))


def through_the_batch(d):
    """Dilated convolutions, as TensorFlow 1 writes them."""
    x, padding = d.floats(d.size(1, 2), d.size(5, 8), 7, 2), d.pick("SAME", "VALID")
    return tf.nn.depthwise_conv2d(x, d.weight(3, 2, 2, 1), [1] * 4, padding, dilations=[2, d.int(1, 3)])


def morphology(d):
    dtype = d.pick("float32", "int32", "float64")
    inputs = {
        "input": d.ints(2, d.size(5, 7), 6, 2, dtype=dtype),
        "filter": d.ints(3, d.int(1, 3), 2, dtype=dtype),
    }
    window = {
        "strides": [1, *_each(d, 1, 2), 1],
        "rates": [1, *_each(d, 1, 2), 1],
        "padding": d.each("SAME", "VALID"),
    }
    y = raw.Dilation2D(**inputs, **window)
    return y, *(
        f(**inputs, out_backprop=y, **window)
        for f in (raw.Dilation2DBackpropInput, raw.Dilation2DBackpropFilter)
    )


def of_no_images(d):
    x, window = d.floats(d.size(0, 0), 4, 4, 2), {"strides": [1, 2, 2, 1], "padding": "SAME"}
    y, ones = raw.Conv2D(input=x, filter=d.weight(3, 3, 2, 2), **window), [1.0, 1.0]
    return (
        y,
        tf.nn.conv2d_transpose(y, d.weight(3, 3, 2, 2), tf.shape(x), **window),
        tf.nn.max_pool2d(x, 2, **window),
        tf.nn.avg_pool2d(x, 2, **window),
        raw.FusedBatchNormV3(x=x, scale=ones, offset=ones, mean=ones, variance=ones, is_training=False)[0],
        tf.nn.lrn(x),
        tf.signal.rfft(x),
        *(tf.image.resize(x, [8, 8], method) for method in ("bilinear", "nearest", "bicubic", "area")),
    )


def of_unknown_rank(d):
    x = d.floats(1, 4, 4, 2)
    shaped = tf.reshape(x, tf.boolean_mask(tf.shape(x), d.fed([True] * 4, "bool")))
    return tf.nn.max_pool2d(raw.Conv2D(input=shaped, filter=d.weight(2, 2, 2, 1), **_window(d)), 2, 1, "SAME")
