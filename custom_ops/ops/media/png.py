"""PNG files. Pillow inflates and unfilters the rows.

We read the chunks, since Pillow's reader drops the low bytes of 16-bit colour, and fails on comments and
profiles that are large or damaged.
"""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from graphferry.custom_ops.ops.media.files import Pixels, Samples, check_size, parts

SIGNATURE = b"\x89PNG\r\n\x1a\n"
GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
CHANNELS = {GREY: 1, RGB: 3, PALETTE: 1, GREY_ALPHA: 2, RGBA: 4}

_DEPTHS = {GREY: (1, 2, 4, 8, 16), RGB: (8, 16), PALETTE: (1, 2, 4, 8), GREY_ALPHA: (8, 16), RGBA: (8, 16)}
_MODES = {1: "P", 2: "LA", 3: "RGB", 4: "RGBA"}  # Pillow's, by the bytes in a pixel
# The first column, the first row and the steps between them, for each pass of an interlaced picture.
_PASSES = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]


@dataclass
class Png:
    """A file's header, its compressed rows, and the first chunk of each other type."""

    width: int
    height: int
    depth: int
    colour_type: int
    is_interlaced: bool
    rows: bytes
    chunks: dict[bytes, bytes]

    @property
    def channels(self) -> int:
        return CHANNELS[self.colour_type]


def read(data: bytes) -> Png:
    chunks: dict[bytes, bytes] = {}
    rows = bytearray()
    for kind, body in _chunks(data):
        if kind == b"IDAT":
            rows += body
        else:
            chunks.setdefault(kind, body)
    if b"CgBI" in chunks:
        raise ValueError("it is in Apple's CgBI variant, which is not supported")
    if len(chunks.get(b"IHDR", b"")) != 13:
        raise ValueError("it lacks its header")
    width, height, depth, colour_type, interlace = struct.unpack(">IIBBxxB", chunks[b"IHDR"])
    check_size(height, width)
    if depth not in _DEPTHS.get(colour_type, ()):
        raise ValueError(f"no PNG has the colour type {colour_type} with {depth} bits")
    return Png(width, height, depth, colour_type, bool(interlace), bytes(rows), chunks)


def samples(png: Png) -> Samples:
    """Return the stored numbers [height, width, channels]: not scaled, and not looked up in a palette."""
    if png.depth < 8:
        stored = _unfilter(png, "P", f"P;{png.depth}")
    elif png.depth == 8 or png.channels <= 2:
        mode = _MODES[png.channels * png.depth // 8]
        stored = _unfilter(png, mode, mode)
    else:  # Pillow keeps one byte of each sample, so ask for each in turn.
        mode = _MODES[png.channels]
        halves = [_unfilter(png, mode, f"{mode};16{order}") for order in "BL"]
        stored = np.stack(halves, axis=-1).reshape(png.height, png.width, -1)
    # Pillow leaves zeros if the rows end early.
    if png.is_interlaced or not stored[-1].any():
        _check_length(png)
    return stored.view(">u2").astype(np.uint16) if png.depth == 16 else stored


def colours(png: Png, stored: Samples) -> Samples:
    """Return the grey or RGB of `samples`, in 8 or 16 bits, without alpha."""
    if png.colour_type == PALETTE:
        if b"PLTE" not in png.chunks:
            raise ValueError("it lacks its palette")
        palette = np.frombuffer(png.chunks[b"PLTE"].ljust(768, b"\0"), np.uint8, 768).reshape(256, 3)
        return palette.take(stored[..., 0], axis=0)
    if png.depth < 8:
        return stored * np.uint8(255 // (2**png.depth - 1))
    return stored[..., :3] if png.channels >= 3 else stored[..., :1]


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield each chunk's type and body. As libpng does, skip a damaged one that the pixels do not need."""
    position = len(SIGNATURE)
    for _ in parts():
        length, kind = struct.unpack_from(">I4s", data, position)
        if kind == b"IEND":
            return
        start, position = position + 8, position + 12 + length
        (checksum,) = struct.unpack_from(">I", data, start + length)
        body = data[start : start + length]
        if checksum == zlib.crc32(body, zlib.crc32(kind)):
            yield kind, body
        elif not kind[:1].islower():
            raise ValueError(f"the chunk at byte {start - 8} has a wrong checksum")


def _unfilter(png: Png, mode: str, layout: str) -> Pixels:
    from PIL import Image

    picture = Image.frombytes(mode, (png.width, png.height), png.rows, "zip", layout, png.is_interlaced)
    return np.atleast_3d(np.asarray(picture))


def _check_length(png: Png) -> None:
    missing = 0
    for left, top, across, down in _PASSES if png.is_interlaced else [(0, 0, 1, 1)]:
        if columns := len(range(left, png.width, across)):
            missing += len(range(top, png.height, down)) * (1 + (columns * png.channels * png.depth + 7) // 8)
    if len(zlib.decompressobj().decompress(png.rows, missing)) < missing:
        raise ValueError("it has fewer rows than its header says")
