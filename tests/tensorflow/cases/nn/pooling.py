import tensorflow as tf

raw = tf.raw_ops


def _window(d, rank=2):
    ksize, strides = ([1, *(d.int(1, 3) for _ in range(rank)), 1] for _ in range(2))
    return {"ksize": ksize, "strides": strides, "padding": d.each("SAME", "VALID", "SAME")}


def _image(d, rank=2, dtype="float32"):
    """Whole numbers, so that there are ties."""
    return d.ints(d.size(1, 2), d.size(3, 7), *[d.size(3, 6), 3][: rank - 1], 2, dtype=dtype)


def maximum(d):
    x, window = _image(d, dtype=d.pick("float32", "float32", "float64", "int32", "uint8")), _window(d)
    y = raw.MaxPool(input=x, **window)
    values = tf.reverse(x, [1, 2])
    pooled = {"orig_input": x, "orig_output": y, **window}
    return (
        y,
        raw.MaxPoolV2(input=x, **window),
        *(f(grad=y + 1, **pooled) for f in (raw.MaxPoolGrad, raw.MaxPoolGradV2)),
        values,  # a result, or TensorFlow may zero it to reuse its memory
        *(f(grad=values, **pooled) for f in (raw.MaxPoolGradGrad, raw.MaxPoolGradGradV2)),
    )


def maximum_with_explicit_padding(d):
    pads = [0, 0, *(d.int(0, 2) for _ in range(4)), 0, 0]
    return raw.MaxPool(
        input=_image(d), ksize=[1, 3, 3, 1], strides=[1, 2, 1, 1], padding="EXPLICIT", explicit_paddings=pads
    )


def maximum_over_channels(d):
    window = [1, 1, 1, d.pick(2, 3)]
    return raw.MaxPool(input=d.floats(d.size(), 2, 2, 6), ksize=window, strides=window, padding="VALID")


def with_argmax(d):
    x, window = _image(d, dtype=d.pick("float32", "int64")), _window(d) | {"include_batch_in_index": d.flag()}
    y, places = raw.MaxPoolWithArgmax(input=x, **window)
    return y, places, raw.MaxPoolGradWithArgmax(input=x, grad=y, argmax=places, **window)


def average(d):
    x, window = _image(d, dtype=d.pick("float32", "float32", "float64")), _window(d)
    y = raw.AvgPool(value=x, **window)
    return y, raw.AvgPoolGrad(orig_input_shape=tf.shape(x), grad=y, **window)


maximum.draws = average.draws = 6


def volumes(d):
    d.may_refuse = "two or more voxels over"
    x, window = _image(d, 3), _window(d, 3)
    largest, mean = raw.MaxPool3D(input=x, **window), raw.AvgPool3D(input=x, **window)
    return (
        largest,
        mean,
        raw.AvgPool3DGrad(orig_input_shape=tf.shape(x), grad=mean, **window),
        raw.MaxPool3DGrad(orig_input=x, orig_output=largest, grad=mean, **window),
    )


def fractional(d):
    x = d.ints(d.size(1, 2), d.int(4, 14), d.int(4, 9), 2, dtype=d.pick("float32", "int32"))
    options = {
        "pooling_ratio": [1, d.float(1, 3), d.float(1, 2), 1],
        "overlapping": d.flag(),
        "deterministic": True,
    }
    options |= {"pseudo_random": d.each(False, True), "seed": d.int(1, 2**40), "seed2": d.int(-9, 9)}
    return *raw.FractionalMaxPool(value=x, **options), *raw.FractionalAvgPool(value=x, **options)


def maximum_of_a_fed_window(d):
    window = (
        _window(d)
        if d.number % 4 < 3
        else {"ksize": [1, 1, 1, 2], "strides": [1, 1, 1, 2], "padding": "VALID"}
    )
    return raw.MaxPoolV2(
        input=_image(d), **window | {key: d.fed(window[key], "int32") for key in ("ksize", "strides")}
    )


def after_zero_padding(d):
    """A runtime may be tempted to merge the padding into the pool, where it would not count as zero."""
    x = tf.pad(d.floats(1, d.size(3, 5), 4, 2, high=-1), [[0, 0], [1, d.int(0, 3)], [1, 1], [0, 0]])
    window = {"ksize": [1, 3, 3, 1], "strides": [1, 2, 2, 1], "padding": d.pick("VALID", "SAME")}
    return d.each(tf.nn.max_pool2d, tf.nn.avg_pool2d)(x, **window)


def of_infinities(d):
    x = tf.math.log(d.ints(1, d.size(3, 5), 4, 1, low=0, high=1, dtype="float32"))
    return (
        raw.MaxPool(input=x, **_window(d)),
        raw.MaxPool(input=-x, **_window(d)),
        tf.nn.max_pool3d(x[None], [1, 1, 2], 1, "SAME"),
    )
