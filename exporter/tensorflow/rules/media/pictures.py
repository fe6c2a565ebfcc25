"""Decoding and encoding pictures. Most decoders take other formats than the one in their name."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphferry.exporter.composites.tensor.checks import checked
from graphferry.exporter.composites.text.strings import Text, known_text
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.ir.onnx.emit.control_flow import repeat
from graphferry.ir.types import STRING, DType, as_dtype

_UINT8 = as_dtype("uint8")


def _decoded(
    op: Emitter,
    contents: Value,
    formats: str,
    channels: int,
    dtype: DType = _UINT8,
    window: Value | None = None,
    **options: Any,
) -> tuple[Value, Value]:
    """Return [frames, height, width, channels], and whether TensorFlow would keep the axis of frames."""
    if channels not in (0, 1, 3, 4):
        raise Unsupported(f"has channels={channels}, and TensorFlow takes only 0, 1, 3 or 4")
    window = op.constant([], "int32") if window is None else op.reshape(window, 4)
    inputs = op.reshape(contents, []), window, op.constant(0, dtype)
    frames, has_frames = op.custom("DecodeImage", *inputs, formats=formats, channels=channels, **options)
    return op.reshape(frames, op.Shape(frames, end=3), channels) if channels else frames, has_frames


def _still(op: Emitter, frames: Value) -> Value:
    is_still = op.Equal(op.size(frames, 0), 1)
    shape = checked(op, op.Shape(frames, start=1, end=3), is_still, "this model takes no animated GIF")
    return op.reshape(frames, shape, op.size(frames, 3))


@tf.rule("DecodeAndCropJpeg", ignores="acceptable_fraction")  # With any, a truncated file fails its call.
def decode_and_crop_jpeg(
    op: Emitter,
    contents: Value,
    window: Value | None,
    *,
    channels: int,
    ratio: int,
    fancy_upscaling: bool,
    try_recover_truncated: bool,
    dct_method: str,
) -> Value:
    if ratio not in (1, 2, 4, 8):
        raise Unsupported(f"has ratio={ratio}, and TensorFlow takes only 1, 2, 4 or 8")
    if dct_method not in ("", "INTEGER_FAST", "INTEGER_ACCURATE"):
        raise Unsupported(f"has dct_method={dct_method!r}, which TensorFlow does not know")
    frames, _ = _decoded(
        op,
        contents,
        "JPEG PNG GIF" if window is None else "JPEG",
        channels,
        window=window,
        ratio=ratio,
        fast_dct=dct_method != "INTEGER_ACCURATE",
        fancy_upsampling=fancy_upscaling,
        allow_truncated=try_recover_truncated,
    )
    return _still(op, frames)


@tf.rule("DecodeJpeg", ignores="acceptable_fraction")
def decode_jpeg(
    op: Emitter,
    contents: Value,
    *,
    channels: int,
    ratio: int,
    fancy_upscaling: bool,
    try_recover_truncated: bool,
    dct_method: str,
) -> Value:
    return decode_and_crop_jpeg(
        op,
        contents,
        None,
        channels=channels,
        ratio=ratio,
        fancy_upscaling=fancy_upscaling,
        try_recover_truncated=try_recover_truncated,
        dct_method=dct_method,
    )


@tf.rule("DecodePng")
def decode_png(op: Emitter, contents: Value, *, channels: int, dtype: DType) -> Value:
    return _still(op, _decoded(op, contents, "JPEG PNG GIF", channels, dtype)[0])


@tf.rule("DecodeBmp")
def decode_bmp(op: Emitter, contents: Value, *, channels: int) -> Value:
    return op.Squeeze(_decoded(op, contents, "BMP", channels)[0], [0])


@tf.rule("DecodeGif")
def decode_gif(op: Emitter, contents: Value) -> Value:
    return _decoded(op, contents, "JPEG PNG GIF WebP", 3)[0]


@tf.rule("DecodeWebP")
def decode_webp(op: Emitter, contents: Value, *, channels: int, dtype: DType) -> Value:
    return _decoded(op, contents, "WebP", channels, dtype)[0]


@tf.rule("DecodeImage")
def decode_image(
    op: Emitter, contents: Value, *, channels: int, dtype: DType, expand_animations: bool
) -> Value:
    formats = "JPEG PNG BMP GIF WebP"
    frames, has_frames = _decoded(op, contents, formats, channels, dtype, all_frames=expand_animations)
    if not expand_animations:
        return op.Squeeze(frames, [0])
    first_axis = op.ints(op.cast(~has_frames, "int64"))
    return op.Reshape(frames, op.Slice(op.Shape(frames), first_axis, [4]))


@tf.rule("ExtractJpegShape")
def extract_jpeg_shape(op: Emitter, contents: Value, *, output_type: DType) -> Value:
    return op.cast(op.custom("JpegShape", op.reshape(contents, []))[0], output_type)


@tf.rule("EncodePng")
def encode_png(op: Emitter, images: Value, *, compression: int) -> Value:
    def encoded(pixels: Value) -> Value:
        return op.custom("EncodePng", pixels, thorough=True, level=compression)[0]

    if images.rank == 3:
        return encoded(images)
    count = op.ReduceProd(op.Shape(images, end=-3), keepdims=0)
    batch = op.reshape(images, count, op.Shape(images, start=-3))

    def append(i: Value, files: Value) -> list[Value]:
        return [op.Concat(files, op.Unsqueeze(encoded(op.Gather(batch, i)), [0]), axis=0)]

    (files,) = repeat(op, count, [op.constant(np.empty(0, STRING))], append)
    return op.reshape(files, op.Shape(images, end=-3))


@tf.rule("EncodeJpeg")
def encode_jpeg(
    op: Emitter,
    image: Value,
    *,
    format: str,
    quality: int,
    progressive: bool,
    optimize_size: bool,
    chroma_downsampling: bool,
    density_unit: str,
    x_density: int,
    y_density: int,
    xmp_metadata: Text,
) -> Value:
    if format:
        fits = op.Equal(op.size(image, 2), 1 if format == "grayscale" else 3)
        image = checked(op, image, fits, f"the picture's channels do not fit format={format!r}")
    return op.custom(
        "EncodeJpeg",
        image,
        op.constant(quality, "int32"),
        progressive=progressive,
        optimize=optimize_size,
        halve_chroma=chroma_downsampling,
        density=(2 if density_unit == "cm" else 1, x_density & 0xFFFF, y_density & 0xFFFF),
        xmp=known_text(op, xmp_metadata, "xmp_metadata"),
    )[0]


@tf.rule("EncodeJpegVariableQuality")
def encode_jpeg_variable_quality(op: Emitter, image: Value, quality: Value) -> Value:
    return op.custom("EncodeJpeg", image, op.reshape(quality, []), density=(1, 300, 300))[0]
