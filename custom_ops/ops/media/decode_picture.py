"""The op with which pipelines read a picture. It gives what OpenCV's `imread` gives."""

import numpy as np
import numpy.typing as npt

from graphferry.custom_ops.declaration import CustomOp
from graphferry.custom_ops.ops.media import bmp, exif, gif, jpeg, png, webp
from graphferry.custom_ops.ops.media.files import Pixels, check_size, format_of, reading


def decode_picture(data: npt.NDArray[np.object_]) -> Pixels:
    file: bytes = data.item()
    name = format_of(file)
    with reading(name):
        return np.ascontiguousarray(_DECODERS[name](file))


def _jpeg(data: bytes) -> Pixels:
    file = jpeg.read(data)
    pixels = jpeg.decode(file)
    if file.components == 4:
        black = pixels[..., 3:].astype(np.uint16)
        pixels = (black - ((255 - pixels[..., :3]) * black >> 8)).astype(np.uint8)
    return exif.upright(pixels, file.exif)


def _png(data: bytes) -> Pixels:
    file = png.read(data)
    colours = png.colours(file, png.samples(file))
    pixels = (colours >> 8 if file.depth == 16 else colours).astype(np.uint8, copy=False)
    if pixels.shape[2] == 1:
        pixels = np.dstack([pixels] * 3)
    return exif.upright(pixels, file.chunks.get(b"eXIf", b""))


def _gif(data: bytes) -> Pixels:
    height, width, background = gif.screen(data)
    frame = next(gif.frames(data))
    height, width = max(height, frame.top + frame.height), max(width, frame.left + frame.width)
    check_size(height, width)
    canvas = np.full((height, width, 3), background)
    frame.draw(canvas)
    return canvas


def _webp(data: bytes) -> Pixels:
    frames, tags = webp.decode(data, all_frames=False)
    return exif.upright(frames[0, ..., :3], tags)


_DECODERS = {"JPEG": _jpeg, "PNG": _png, "BMP": bmp.decode, "GIF": _gif, "WebP": _webp}

DECODE_PICTURE = CustomOp(
    name="DecodePicture",
    inputs={"data": "string[]"},
    outputs={"pixels": "uint8[height, width, 3]"},
    python=decode_picture,
)
