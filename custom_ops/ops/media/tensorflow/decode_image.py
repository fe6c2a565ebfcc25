"""One op for all of TensorFlow's decoders, which share a kernel there too. None follows EXIF."""

import itertools
from typing import Any

import numpy as np
import numpy.typing as npt

from graphferry.custom_ops.declaration import CustomOp
from graphferry.custom_ops.ops.media import bmp, gif, jpeg, webp
from graphferry.custom_ops.ops.media.files import (
    FORMATS,
    MAX_FRAMES,
    Pixels,
    Samples,
    check_size,
    describe,
    format_of,
    reading,
)
from graphferry.custom_ops.ops.media.tensorflow.jpeg_pixels import jpeg_pixels
from graphferry.custom_ops.ops.media.tensorflow.png_pixels import png_pixels
from graphferry.errors import GraphferryError

_CHANNELS = {"JPEG": (1, 3), "PNG": (1, 3, 4), "BMP": (3, 4), "GIF": (3,), "WebP": (3, 4)}


def decode_image(
    data: npt.NDArray[np.object_],
    window: npt.NDArray[np.int32],
    like: npt.NDArray[Any],
    *,
    formats: str,
    channels: int,
    all_frames: bool,
    **jpeg_options: Any,
) -> tuple[npt.NDArray[Any], bool]:
    file: bytes = data.item()
    name = format_of(file)
    if name not in formats.split():
        raise GraphferryError(f"this model reads only {', '.join(formats.split())}, but {describe(file)}")
    if channels and channels not in _CHANNELS[name]:
        raise GraphferryError(f"this model asks for channels={channels}, which a {name} file cannot give")
    frames: Samples
    with reading(name):
        if name == "JPEG":
            frames = jpeg_pixels(file, window.tolist(), channels, **jpeg_options)[None]
        elif name == "PNG":
            frames = png_pixels(file, channels, is_wide=like.dtype != np.uint8)[None]
        elif name == "BMP":
            frames = _bmp(file, channels)[None]
        elif name == "GIF":
            frames = _gif(file, all_frames)
        else:
            frames = _webp(file, channels, all_frames)
    return _converted(frames, like.dtype), name in ("GIF", "WebP")


def jpeg_shape(data: npt.NDArray[np.object_]) -> list[int]:
    file: bytes = data.item()
    if not file.startswith(b"\xff\xd8"):
        raise GraphferryError(f"this model reads only JPEG, but {describe(file)}")
    with reading("JPEG"):
        header = jpeg.read(file)
    return [header.height, header.width, header.components]


def _bmp(data: bytes, channels: int) -> Pixels:
    stored = bmp.stored_pixels(data)
    if channels in (0, stored.shape[2]):
        return stored
    pixels = np.full((*stored.shape[:2], channels), 255, np.uint8)
    pixels[..., :3] = stored[..., :3]
    return pixels


def _gif(data: bytes, all_frames: bool) -> Pixels:
    """The canvas starts black, is as large as the largest frame, and is never cleared."""
    frames = list(itertools.islice(gif.frames(data), MAX_FRAMES + 1))
    height, width = max(frame.height for frame in frames), max(frame.width for frame in frames)
    shown = frames if all_frames else frames[:1]
    check_size(height, width, len(shown))
    canvases = np.zeros((len(shown), height, width, 3), np.uint8)
    for index, frame in enumerate(shown):
        if index:
            canvases[index] = canvases[index - 1]
        frame.draw(canvases[index])
    return canvases


def _webp(data: bytes, channels: int, all_frames: bool) -> Pixels:
    frames, _ = webp.decode(data, all_frames=all_frames)
    if webp.is_animation(data) and frames.shape[3] == 3 != channels:  # TensorFlow's animations are RGBA.
        return np.insert(frames, 3, 255, axis=3)
    if channels not in (0, frames.shape[3]):
        raise ValueError(f"it has {frames.shape[3]} channels, and this model asks for {channels}")
    return frames


def _converted(frames: Samples, dtype: np.dtype[Any]) -> npt.NDArray[Any]:
    if dtype == np.float32:
        return frames * np.float32(1 / np.iinfo(frames.dtype).max)
    return frames if frames.dtype == dtype else frames.astype(np.uint16) << 8


# `window` is empty, or a JPEG's top, left, height and width. `like` gives the dtype. `channels` may be 0, for
# those of the file. `has_frames` tells of a GIF or WebP file, which TensorFlow gives an axis of frames.
DECODE_IMAGE = CustomOp(
    name="DecodeImage",
    inputs={"data": "string[]", "window": "int32[sides]", "like": "uint8|uint16|float32[]"},
    outputs={"pixels": "uint8|uint16|float32[frames, height, width, depth]", "has_frames": "bool[]"},
    attributes={
        "formats": " ".join(FORMATS),
        "channels": 0,
        "all_frames": True,
        "ratio": 1,
        "fast_dct": True,
        "fancy_upsampling": True,
        "allow_truncated": False,
    },
    python=decode_image,
)

JPEG_SHAPE = CustomOp(
    name="JpegShape", inputs={"data": "string[]"}, outputs={"shape": "int64[3]"}, python=jpeg_shape
)
