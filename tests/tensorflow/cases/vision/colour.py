import tensorflow as tf

raw = tf.raw_ops


def _image(d, dtype="float32"):
    """Few levels, so that there are greys and ties."""
    return (
        d.ints(*[d.size(1, 2)][: d.int(0, 1)], d.size(2, 3), 4, 3, low=d.pick(0, -2), high=4, dtype=dtype) / 4
    )


def spaces(d):
    x = _image(d, d.pick("float32", "float64"))
    return raw.RGBToHSV(images=x), raw.HSVToRGB(images=x)


def adjustments(d):
    x = _image(d)
    return (
        raw.AdjustHue(images=x, delta=d.floats(low=-1, high=1)),
        raw.AdjustSaturation(images=x, scale=d.floats(low=-0.5, high=3)),
        raw.AdjustContrastv2(images=x, contrast_factor=d.floats()),
    )
