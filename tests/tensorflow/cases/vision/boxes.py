import numpy as np
import tensorflow as tf

raw = tf.raw_ops


def _images(d, count, dtype="float32", channels=2):
    high = 2**40 if dtype == "int64" else 200
    return d.tensor(
        lambda s: d.random.uniform(0, high, s), count, d.size(1, 5), d.size(1, 5), channels, dtype=dtype
    )


def _size(d):
    size = [d.int(1, 5), d.int(1, 4)]
    return d.fed(size, "int32") if d.flag() else size


def _corners(d, *shape):
    def make(full):
        on_grid = d.random.random(full) < 0.5
        return np.where(on_grid, d.random.choice([0, 0.5, 1], full), d.random.uniform(-0.3, 1.3, full))

    return d.tensor(make, *shape, 4, dtype="float32")


def crop_and_resize(d):
    count = d.size(0, 4)
    x, boxes = _images(d, 2, d.pick("float32", "uint8", "float16", "float64")), _corners(d, count)
    given = {"box_ind": d.ints(count, low=0, high=1, dtype="int32"), "crop_size": _size(d)}
    return [
        raw.CropAndResize(image=x, boxes=boxes, method=method, extrapolation_value=d.float(-2, 2), **given)
        for method in ("bilinear", "nearest")
    ]


def projective_transform(d):
    def make(shape):
        numbers = d.random.integers(-12, 13, shape) / 8 if d.flag() else d.random.uniform(-1.5, 1.5, shape)
        return numbers * [1, 1, 8, 1, 1, 8, *d.pick([0, 0], [0.25, 0.5])]

    count, dtype = d.size(1, 2), d.each("float32", "int64", "uint8", "float16", "float64", "int32")
    given = {"images": _images(d, count, dtype), "output_shape": _size(d)}
    given["transforms"] = d.tensor(make, d.pick(1, count), 8, dtype="float32")
    interpolations = ["BILINEAR", "NEAREST"]
    return [
        raw.ImageProjectiveTransformV2(
            **given, interpolation=d.pick(*interpolations), fill_mode=d.pick("CONSTANT", "WRAP")
        ),
        *(
            raw.ImageProjectiveTransformV3(
                **given, fill_value=7.5, interpolation=interpolations[(i + d.number // 6) % 2], fill_mode=mode
            )
            for i, mode in enumerate(["REFLECT", "CONSTANT", "WRAP", "NEAREST"])
        ),
    ]


projective_transform.draws = 3


def extract_glimpse(d):
    count = d.size(1, 3)
    x, size, offsets = _images(d, count), _size(d), d.floats(count, 2, low=-1, high=1)
    return [
        extract(
            input=x,
            size=size,
            offsets=offsets if normalized else offsets * 4,
            centered=centered,
            normalized=normalized,
            uniform_noise=False,
            noise="zero",
        )
        for extract in (raw.ExtractGlimpse, raw.ExtractGlimpseV2)
        for centered in (False, True)
        for normalized in (False, True)
    ]


def glimpse_with_noise(d):
    """Only the lower right of the glimpse is the image's. The rest is random, within the image's range."""
    x, noise = d.floats(1, 4, 4, 2), d.each("uniform", "gaussian")
    options = {"centered": False, "normalized": False, "uniform_noise": False, "noise": noise}
    glimpse = raw.ExtractGlimpseV2(input=x, size=[8, 8], offsets=[[-6.0, -6.0]], **options)
    around = glimpse[:, :6]
    is_in_range = tf.reduce_all((around >= tf.reduce_min(x)) & (around <= tf.reduce_max(x)))
    return glimpse[:, 6:, 6:], is_in_range, tf.reduce_max(around) - tf.reduce_min(around) > 2


def draw_bounding_boxes(d):
    count, channels = d.size(1, 2), d.each(3, 1, 4)
    x, boxes = _images(d, count, channels=channels), _corners(d, count, d.size(0, 13))
    ordered = tf.concat(
        [tf.minimum(boxes[..., :2], boxes[..., 2:]), tf.maximum(boxes[..., :2], boxes[..., 2:])], -1
    )
    colours = d.floats(d.size(0, 3), d.pick(channels, 4))
    return raw.DrawBoundingBoxes(images=x, boxes=ordered), raw.DrawBoundingBoxesV2(
        images=x, boxes=boxes, colors=colours
    )
