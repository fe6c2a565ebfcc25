"""A PNG's pixels as TensorFlow has libpng give them."""

from typing import Any

import numpy as np
import numpy.typing as npt

from graphferry.custom_ops.ops.media import png
from graphferry.custom_ops.ops.media.files import Samples

_GREY_WEIGHTS = np.array([9797, 19234, 3737], np.uint32)  # in 32768ths
_UNIT, _SRGB_GAMMA = 100_000, 45_455  # A file states its gamma in 100,000ths.


def png_pixels(data: bytes, channels: int, *, is_wide: bool) -> Samples:
    """Return uint16 if `is_wide`, and else uint8."""
    file = png.read(data)
    stored = png.samples(file)
    if not channels and file.colour_type == png.PALETTE:
        channels = 4 if b"tRNS" in file.chunks else 3
    channels = channels or file.channels

    pixels = png.colours(file, stored)
    if channels >= 3:
        pixels = np.broadcast_to(pixels, (file.height, file.width, 3))
    elif pixels.shape[2] == 3:
        pixels = _grey(file, pixels)
    if channels in (2, 4):
        pixels = np.dstack([pixels, _alpha(file, stored)])

    if file.depth == 16:
        return pixels if is_wide else (pixels >> 8).astype(np.uint8)
    return pixels * np.uint16(257) if is_wide else pixels


def _alpha(file: png.Png, stored: Samples) -> Samples:
    if file.colour_type in (png.GREY_ALPHA, png.RGBA):
        return stored[..., -1]
    transparency = file.chunks.get(b"tRNS")
    if transparency and file.colour_type == png.PALETTE:
        return np.frombuffer(transparency.ljust(256, b"\xff"), np.uint8).take(stored[..., 0])
    if transparency and len(transparency) == 2 * file.channels:
        is_opaque = (stored != np.frombuffer(transparency, ">u2") & (2**file.depth - 1)).any(axis=2)
        return np.where(is_opaque, np.iinfo(stored.dtype).max, 0).astype(stored.dtype)
    return np.full(stored.shape[:2], 2**file.depth - 1, stored.dtype)  # not scaled, so 1 in a 1-bit picture


def _grey(file: png.Png, colours: Samples) -> Samples:
    """libpng weighs the colours in linear light if the file states a gamma."""
    gamma = _SRGB_GAMMA if b"sRGB" in file.chunks else int.from_bytes(file.chunks.get(b"gAMA", b""), "big")
    inverse = round(_UNIT**2 / gamma) if gamma else 0
    if not gamma or max(abs(gamma - _UNIT), abs(inverse - _UNIT)) <= _UNIT // 20:
        rounding = 1 << 14 if file.depth == 16 else 0
        return ((colours @ _GREY_WEIGHTS + rounding) >> 15).astype(colours.dtype)[..., None]
    if file.depth == 16:
        raise ValueError("it has 16-bit colour and a gamma, which cannot be made grey as TensorFlow does it")
    light = (_powers(inverse)[colours] @ _GREY_WEIGHTS + (1 << 14)) >> 15
    is_grey = (colours == colours[..., :1]).all(axis=2)
    return np.where(is_grey, colours[..., 0], _powers(round(_UNIT**2 / inverse))[light])[..., None]


def _powers(exponent: int) -> npt.NDArray[Any]:
    return np.floor(255 * (np.arange(256) / 255) ** (exponent / _UNIT) + 0.5).astype(np.uint8)
