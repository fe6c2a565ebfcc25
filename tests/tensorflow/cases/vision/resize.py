import tensorflow as tf

raw = tf.raw_ops


def _image_and_size(d, dtype="float32"):
    x = d.ints(d.size(1, 2), d.size(1, 9), d.size(2, 7), 2, low=0, dtype=dtype)
    size, kind = [d.int(1, 12), d.int(1, 9)], d.pick("constant", "fed", "multiple")
    return x, size if kind == "constant" else d.fed(size, "int32") if kind == "fed" else tf.shape(x)[
        1:3
    ] * d.int(1, 3)


def _grid(d):
    corners, centres = d.each((False, False), (False, True), (True, False))
    return {"align_corners": corners, "half_pixel_centers": centres}


def nearest(d):
    (x, size), grid = _image_and_size(d, d.pick("float32", "uint8", "int64", "float64")), _grid(d)
    y = raw.ResizeNearestNeighbor(images=x, size=size, **grid)
    return y, raw.ResizeNearestNeighborGrad(grads=tf.cast(y, "float32"), size=tf.shape(x)[1:3], **grid)


def bilinear(d):
    (x, size), grid = _image_and_size(d, d.pick("float32", "uint8")), _grid(d)
    y = raw.ResizeBilinear(images=x, size=size, **grid)
    return y, raw.ResizeBilinearGrad(grads=y, original_image=tf.cast(x, "float32"), **grid)


def bilinear_to_integers(d):
    """A cast shows the last digit, above all in flat areas."""
    x = d.ints(d.size(1, 2), d.size(1, 9), d.size(2, 7), 3, low=0, high=2, dtype="uint8") * 127
    size = [d.int(1, 23), d.int(1, 19)]
    y = raw.ResizeBilinear(images=x, size=d.fed(size, "int32") if d.flag() else size, **_grid(d))
    if d.number % 2:
        tf.compat.v1.disable_control_flow_v2()
    each = tf.map_fn(lambda image: tf.image.resize(image, size), x, fn_output_signature="float32")
    return tf.cast(each, "int32"), tf.image.convert_image_dtype(y / 255, "uint8", saturate=True)


bilinear_to_integers.draws = 3


def bicubic(d):
    (x, size), grid = _image_and_size(d, d.pick("float32", "int32")), _grid(d)
    y = raw.ResizeBicubic(images=x, size=size, **grid)
    return y, raw.ResizeBicubicGrad(grads=y, original_image=tf.cast(x, "float32"), **grid)


nearest.draws = bilinear.draws = bicubic.draws = 6


def area(d):
    x, size = _image_and_size(d, d.pick("float32", "uint8"))
    return [raw.ResizeArea(images=x, size=size, align_corners=corners) for corners in (False, True)]


def filters(d):
    x, size = _image_and_size(d)
    methods = "bilinear", "bicubic", "lanczos3", "lanczos5", "gaussian", "mitchellcubic"
    return [tf.image.resize(x, size, method, antialias=d.flag()) for method in methods]


def scale_and_translate(d):
    (x, size), results = _image_and_size(d), []
    moves = {
        "scale": d.fed([d.pick(0.5, 2, 0.7), d.float(0.3, 3)], "float32"),
        "translation": [d.pick(0.0, 0.5), d.float(-2, 2)],
    }
    for kernel in ("box", d.pick("lanczos1", "triangle", "keyscubic")):
        options = moves | {"kernel_type": kernel, "antialias": d.flag()}
        y = raw.ScaleAndTranslate(images=x, size=size, **options)
        results += [y, raw.ScaleAndTranslateGrad(grads=y, original_image=x, **options)]
    return results


def computed_size_in_a_branch(d):
    x = d.floats(1, d.size(2, 5), d.size(2, 5), 2)

    def halved():
        return tf.image.resize(x, [tf.shape(x)[1] // 2, tf.shape(x)[2] // 2])

    return [tf.cond(d.fed(is_large, "bool"), halved, lambda: x) for is_large in (True, False)]


def computed_size_in_a_loop(d):
    x = d.floats(1, d.size(3, 5), 4, 2)

    def level(side, total):
        return side - 1, total + tf.reduce_max(tf.image.resize(x, [side, side + 1]), [1, 2])

    return tf.while_loop(lambda side, _: side > 1, level, [d.fed(4, "int32"), tf.zeros([1, 2])])[1]
