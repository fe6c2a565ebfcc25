"""Picture and sound files. Recording these needs Pillow too."""

import io
import struct

import numpy as np
import tensorflow as tf
from PIL import Image

from support import media_files as files

raw = tf.raw_ops
v1 = tf.compat.v1


def _photo(d, height, width, channels=3):
    coarse = d.random.integers(0, 256, (height // 3 + 1, width // 3 + 1, channels), "uint8")
    return coarse.repeat(3, 0).repeat(3, 1)[:height, :width]


def _saved(d, kind, mode="RGB", size=(11, 13), frames=1, **options):
    first, *more = (Image.fromarray(_photo(d, *size, 4)).convert(mode) for _ in range(frames))
    stream = io.BytesIO()
    first.save(stream, kind, **options, **({"save_all": True, "append_images": more} if more else {}))
    return stream.getvalue()


def _palette(d, colours):
    """A few colours over and over, which keeps the recording small."""
    return (d.random.bytes(21) * 37)[: 3 * colours]


def _png(d, colour_type, depth, transparent=False, **chunks):
    samples = d.random.integers(0, 2**depth, (2, 5, files.PNG_CHANNELS[colour_type]))
    if colour_type == 3:
        chunks["PLTE"] = _palette(d, 2**depth)
    if transparent:
        chunks["tRNS"] = d.random.bytes(2) if colour_type == 3 else samples[0, 0].astype(">u2").tobytes()
    return files.png(samples, colour_type, depth, d.flag(), **chunks)


def _gif(d, *frames):
    return files.gif(6, 5, _palette(d, 128), files.gif_frame(d.random.integers(0, 128, (6, 5))), *frames)


def _fed(d, data):
    return d.fed(np.array(data, object), object)


def _in_a_loop(d, contents, decode):
    """Decode each file, and join the results' ranks, shapes and elements."""
    d.tolerance = 0
    batch = _fed(d, contents)

    def step(i, so_far):
        y = decode(batch[i])
        parts = [[tf.rank(y)], tf.shape(y), tf.reshape(y, [-1])]
        return i + 1, tf.concat([so_far, *(tf.cast(part, "float32") for part in parts)], 0)

    shapes = [tf.TensorShape([]), tf.TensorShape([None])]
    return tf.while_loop(lambda i, _: i < len(contents), step, [0, tf.zeros([0])], shapes)[1]


def decode_jpeg(d):
    options = {
        "channels": d.each(0, 1, 3),
        "ratio": (1, 2, 1, 8, 4)[d.number % 5],
        "fancy_upscaling": d.number != 2,
        "dct_method": d.each("", "INTEGER_ACCURATE", "INTEGER_FAST"),
        "try_recover_truncated": d.flag(),
        "acceptable_fraction": d.pick(1, 0.5),
    }
    contents = [
        files.with_segment(_saved(d, "JPEG", optimize=True), 0xE1, b"Exif\0\0" + files.exif(6)),
        _saved(d, "JPEG", subsampling="4:2:2", progressive=True),
        _saved(d, "JPEG", "L", optimize=True),
        _png(d, 6, 8),
    ]
    if options["channels"] != 1:
        cmyk = _saved(d, "JPEG", "CMYK", optimize=True)
        contents += [cmyk, cmyk.replace(b"Adobe", b"Other"), _gif(d)]
    return _in_a_loop(d, contents, lambda x: raw.DecodeJpeg(contents=x, **options))


decode_jpeg.draws = 4


def decode_and_crop_jpeg(d):
    """libjpeg blends no chroma from beyond a window's sides."""
    subsampling, ratio = d.each(("4:2:0", 1), ("4:2:2", 1), ("4:2:2", 2), ("4:2:0", 2))
    file = _fed(d, _saved(d, "JPEG", size=(12 * ratio, 30 * ratio), subsampling=subsampling, optimize=True))
    windows = [(0, 16, 12, 6), (1, 3, 4, 9), (2, 16, 5, 2), (3, 17, 2, 1), (0, 8, 3, 22), (5, 0, 7, 3)]
    return [
        *(
            tf.io.decode_and_crop_jpeg(file, window, ratio=ratio)
            for window in tf.unstack(d.fed(windows, "int32"))
        ),
        tf.io.extract_jpeg_shape(file, d.pick("int32", "int64")),
    ]


decode_and_crop_jpeg.draws = 3


def decode_png(d):
    channels, dtype = (0, 1, 4, 3, 1)[d.number % 5], ("uint16", "uint8")[d.number % 2]
    contents = [_png(d, *kind) for kind in files.PNG_KINDS]
    contents += [_png(d, *kind, transparent=True) for kind in [(0, 2), (0, 16), (2, 8), (3, 2)]]
    contents += [_png(d, 2, 8, sRGB=b"\0"), _png(d, 3, 4, gAMA=struct.pack(">I", 55556))]
    if channels != 4:
        contents.append(_saved(d, "JPEG", "L", size=(3, 3), optimize=True))
    return _in_a_loop(d, contents, lambda x: tf.io.decode_png(x, channels, dtype))


decode_png.draws = 5


def decode_bmp(d):
    channels = d.each(0, 4, 3)
    contents = [
        files.bmp(_photo(d, 4, 5, bits // 8), bits, top_down, bytes(1024 if bits == 8 else 0))
        for bits, top_down in [(8, False), (24, False), (24, True), (32, False)]
    ]
    return _in_a_loop(d, contents, lambda x: tf.io.decode_bmp(x, channels))


def decode_gif(d):
    """TensorFlow ignores disposal, and the size of the screen."""

    def frame(height, width, **options):
        return files.gif_frame(d.random.integers(0, 4, (height, width)), disposal=d.int(0, 3), **options)

    patches = (
        frame(3, 2, left=1, top=2, palette=_palette(d, 128), transparent=1),
        frame(4, 4, left=3, top=4),
    )
    contents = [
        _gif(d, *patches, frame(6, 5, transparent=0, interlaced=True)),
        files.gif(9, 9, _palette(d, 128), frame(4, 3, left=1, transparent=2), background=7),
        _saved(d, "GIF", size=(5, 4), frames=2),
        _png(d, 0, 8),
    ]
    return _in_a_loop(d, contents, tf.io.decode_gif)


decode_gif.draws = 1


def decode_webp(d):
    kinds = [("RGB", False, 1), ("RGBA", True, 1), ("RGB", True, 2), ("RGBA", False, 2)]
    contents = [
        _saved(d, "WEBP", mode, (5, 6), frames, lossless=lossless) for mode, lossless, frames in kinds
    ]
    return _in_a_loop(d, contents, lambda x: raw.DecodeWebP(contents=x))


decode_webp.draws = 1


def _one_of_each(d):
    still = [_saved(d, kind, size=(6, 5), optimize=True) for kind in ("JPEG", "BMP")]
    return [*still, _png(d, 6, 16), _png(d, 0, 8), _gif(d, files.gif_frame(np.ones((2, 2))))]


def decode_image(d):
    dtype, expands = d.each(("uint8", True), ("float32", False), ("uint16", True), ("uint8", False))
    contents = _one_of_each(d) + [_saved(d, "WEBP", size=(4, 4))] * (dtype == "uint8")
    channels = d.pick(0, 3)
    return _in_a_loop(
        d, contents, lambda x: tf.io.decode_image(x, channels, dtype, expand_animations=expands)
    )


decode_image.draws = 3


def _decode_by_branches(file):
    """`tf.io.decode_image` until TensorFlow 2.3."""

    def starts(prefix):
        return tf.equal(tf.strings.substr(file, 0, len(prefix)), prefix)

    def bmp():
        with tf.control_dependencies([tf.Assert(starts(b"BM"), ["Unable to decode bytes"])]):
            return tf.io.decode_bmp(file)

    def others():
        gif_or_bmp = lambda: v1.cond(starts(b"GIF"), lambda: tf.io.decode_gif(file), bmp)  # noqa: E731
        return v1.cond(starts(b"\211PN"), lambda: tf.io.decode_png(file, 3), gif_or_bmp)

    return v1.cond(tf.io.is_jpeg(file), lambda: tf.io.decode_jpeg(file, 3), others)


def decode_image_of_old(d):
    if d.number % 2:
        v1.disable_control_flow_v2()
    return _in_a_loop(d, _one_of_each(d), _decode_by_branches)


decode_image_of_old.draws = 1


def classifier_of_files(d):
    """The model promises a rank that the decoder does not."""
    d.form, is_old = d.each(("graph", False), ("saved_model", True), ("saved_model", False))
    if is_old:
        v1.disable_control_flow_v2()

    def prepared(file):
        image = _decode_by_branches(file) if is_old else tf.io.decode_image(file, 3)
        image.set_shape([None, None, 3])
        image = tf.image.convert_image_dtype(image, "float32")[..., ::-1]
        return tf.image.resize(tf.image.central_crop(image, 0.8), [4, 4])

    batch = d.strings(d.size(2, 4), choices=_one_of_each(d)[:4])
    images = tf.map_fn(prepared, batch, fn_output_signature="float32")
    return tf.nn.conv2d(images, d.weight(3, 3, 3, 2), 1, "VALID")


def encode_png(d):
    """Only the pixels are compared, since each build of zlib may compress them in its own way."""
    dtype, channels, rows = d.each(("uint8", 3, ()), ("uint16", 2, (2, 1)), ("uint8", 4, (2,)))
    x = d.ints(*rows, d.size(1, 5), 6, channels, low=0, high=np.iinfo(dtype).max, dtype=dtype)
    written = tf.io.encode_png(x, d.pick(-1, 1, 9))
    last = tf.reshape(written, [-1])[-1]
    return tf.shape(written), tf.strings.substr(last, 0, 33), tf.io.decode_png(last, dtype=dtype)


def encode_jpeg(d):
    channels = d.each(3, 1, 3)
    x = d.tensor(lambda shape: _photo(d, *shape), d.size(5, 12), 17, channels, dtype="uint8")
    options = {
        "format": d.pick("", "rgb" if channels == 3 else "grayscale"),
        "quality": d.int(0, 100),
        "progressive": d.number == 2,
        "optimize_size": d.number == 1,
        "chroma_downsampling": d.number != 2,
        "density_unit": d.each("in", "cm"),
        "x_density": 72,
        "xmp_metadata": d.each("", "<x/>"),
    }
    return tf.io.encode_jpeg(x, **options), tf.image.adjust_jpeg_quality(x, d.fed(d.int(1, 99), "int32"))


encode_jpeg.draws = 3


def decode_wav(d):
    def sound(length, channels):
        return d.random.integers(-(2**15), 2**15, (length, channels))

    other = files.riff_chunk(b"JUNK", b"ab")
    contents = [
        files.wav(sound(9, 1), 16000),
        files.wav(sound(3, 2), 44100, before=other, between=other, after=other, extension=bytes(2)),
        b"RIFF\0\0\0\0" + files.wav(sound(7, 4), 8000)[8:],
    ]
    channels, samples = d.each((-1, -1), (3, 6), (1, -1))
    rate = tf.audio.decode_wav(_fed(d, contents[1])).sample_rate
    return _in_a_loop(d, contents, lambda x: tf.audio.decode_wav(x, channels, samples).audio), rate


def encode_wav(d):
    halves = tf.constant([[0.5, -0.5], [1.5, -2.5], [32767.5, -32768.5]]) / 2**15
    x = tf.concat([d.floats(d.size(0, 5), 2, low=-1.2, high=1.2) * 0.9, halves], 0)
    return tf.audio.encode_wav(x, d.fed(22050, "int32"))


encode_wav.draws = 1


def detector_of_examples(d):
    """The Object Detection API's `tf_example` signature, around one layer."""
    d.form = "saved_model"

    def example(file, kind):
        features = {"image/encoded": file, "image/format": kind}
        lists = {key: {"bytes_list": {"value": [value]}} for key, value in features.items()}
        return tf.train.Example(features={"feature": lists}).SerializeToString(deterministic=True)

    def prepared(record):
        features = {
            "image/encoded": tf.io.FixedLenFeature((), "string", ""),
            "image/format": tf.io.FixedLenFeature((), "string", "jpeg"),
            "image/object/class/label": tf.io.VarLenFeature("int64"),
        }
        parsed = tf.io.parse_single_example(record, features)
        file, kind = parsed["image/encoded"], parsed["image/format"]

        def decoded():
            return tf.cond(
                tf.io.is_jpeg(file), lambda: tf.io.decode_jpeg(file, 3), lambda: tf.io.decode_image(file, 3)
            )

        is_raw = tf.logical_or(tf.equal(kind, "raw"), tf.equal(kind, "RAW"))
        image = tf.case([(is_raw, lambda: tf.io.decode_raw(file, "uint8"))], decoded, exclusive=True)
        image.set_shape([None, None, 3])
        return tf.image.resize(tf.cast(image, "float32") / 127.5 - 1, [6, 6]), tf.shape(image)

    records = [example(_saved(d, "JPEG", optimize=True), b"jpeg"), example(_png(d, 6, 8), b"png")]
    batch = d.tensor(lambda shape: np.resize(np.array(records, object), shape), d.size(2, 3), dtype=object)
    images, sizes = tf.map_fn(prepared, batch, fn_output_signature=("float32", "int32"))
    heads = tf.reshape(tf.nn.conv2d(images, d.weight(3, 3, 3, 6), 1, "VALID"), [-1, 16, 6])
    boxes, scores = tf.sigmoid(heads[..., None, :4]), tf.sigmoid(heads[..., 4:] / 4)
    return tf.image.combined_non_max_suppression(boxes, scores, 3, 4), sizes


detector_of_examples.draws = 1
