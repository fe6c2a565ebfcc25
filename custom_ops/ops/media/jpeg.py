"""JPEG files, decoded by libjpeg-turbo."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from graphferry.custom_ops.ops.media import exif
from graphferry.custom_ops.ops.media.files import Pixels, check_size

MAX_SCANS = 500  # each is a pass over the whole picture; encoders write about 10

_START, _END, _SCAN, _APP0, _APP1, _APP14, _COMMENT = 0xD8, 0xD9, 0xDA, 0xE0, 0xE1, 0xEE, 0xFE
_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL_FRAMES = {0xC0, 0xC1, 0xC9}
_METADATA = {*range(_APP0, _APP0 + 16), _COMMENT}
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")  # of a segment, or of the end
_PLAIN_JFIF = b"JFIF\0\x01\x01\0\0\x01\0\x01\0\0"
# The warnings of libjpeg that mean lost pixels.
_LOSSES = re.compile("premature end|bad (huffman|arithmetic) code|instead of rst", re.IGNORECASE)


@dataclass
class Jpeg:
    """What a file's segments say, and the file as it is given to the decoder."""

    data: bytes = b""
    height: int = 0
    width: int = 0
    components: int = 0
    bits: int = 8
    exif: bytes = b""
    is_adobe: bool = False
    has_end: bool = False


def read(data: bytes) -> Jpeg:
    """Keep what the pixels need, without the harmless faults of cameras, on which simplejpeg would fail."""
    jpeg = Jpeg()
    kept = bytearray([0xFF, _START])
    scans = 0
    is_sequential = False
    transform_at = 0  # of the byte in which Adobe's segment says how colours are stored
    for kind, body, coded in _segments(data):
        if kind == _END:
            jpeg.has_end = True
            break
        if kind in _FRAMES and not jpeg.components:
            jpeg.bits, jpeg.height, jpeg.width, jpeg.components = struct.unpack_from(">BHHB", body)
            is_sequential = kind in _SEQUENTIAL_FRAMES
        elif kind == _SCAN:
            scans += 1
            if is_sequential:  # Such a scan has every coefficient, though some phones write zeros here.
                body = body[:-3] + bytes([0, 63, 0])
        elif kind == _APP0 and body.startswith(b"JFIF\0") and len(body) >= len(_PLAIN_JFIF):
            body = _PLAIN_JFIF
        elif kind == _APP14 and body.startswith(b"Adobe") and len(body) >= 12:
            jpeg.is_adobe, transform_at = True, len(kept) + 15
        elif kind in _METADATA:
            if kind == _APP1 and body.startswith(exif.PREFIX):
                jpeg.exif = jpeg.exif or body
            continue
        kept += struct.pack(">BBH", 0xFF, kind, len(body) + 2) + body
        kept += coded
        if scans > MAX_SCANS:
            raise ValueError(f"it has more than {MAX_SCANS} scans, which is the limit")
    if not jpeg.components or not scans:
        raise ValueError("it holds no picture" if jpeg.has_end else "it is cut short")
    if jpeg.is_adobe and kept[transform_at]:  # Any transform but none is YCCK or YCbCr.
        kept[transform_at] = 2 if jpeg.components == 4 else 1
    jpeg.data = bytes(kept + bytes([0xFF, _END]))
    return jpeg


def decode(
    jpeg: Jpeg,
    *,
    grey: bool = False,
    fast_dct: bool = False,
    fancy_upsampling: bool = True,
    ratio: int = 1,
    allow_losses: bool = False,
) -> Pixels:
    """Return grey or RGB pixels, or the four stored channels of a CMYK picture, `ratio` times smaller."""
    import simplejpeg

    check_size(jpeg.height, jpeg.width)
    if jpeg.bits != 8:
        raise ValueError(f"it has {jpeg.bits} bits to a sample, and only 8 are supported")
    space = "CMYK" if jpeg.components == 4 else "GRAY" if grey else "RGB"
    height, width = -(-jpeg.height // ratio), -(-jpeg.width // ratio)

    def run(strict: bool) -> Pixels:
        # Zeros, so that a decoder that gives up shows nothing of this process's memory.
        buffer = np.zeros(height * width * {"GRAY": 1, "RGB": 3, "CMYK": 4}[space], np.uint8)
        return simplejpeg.decode_jpeg(
            jpeg.data, space, fast_dct, not fancy_upsampling, height, width, buffer=buffer, strict=strict
        )

    try:
        return run(strict=True)
    except ValueError as error:
        complaint = str(error)
    if not allow_losses and not jpeg.has_end:
        raise ValueError("it is cut short")
    if not allow_losses and _LOSSES.search(complaint):
        raise ValueError(complaint)
    if "subsampling" in complaint:
        return _decode_with_pillow(jpeg, space, (width, height), ratio)
    return run(strict=False)


def _segments(data: bytes) -> Iterator[tuple[int, bytes, memoryview]]:
    """Yield each segment's marker, its body, and the coded pixels after it if it starts a scan."""
    marker = _MARKER.search(data)
    while marker:
        kind, start = marker[0][1], marker.end()
        end = start + max(2, int.from_bytes(data[start : start + 2], "big"))
        if kind != _END and end > len(data):
            return
        marker = _MARKER.search(data, end)
        following = marker.start() if marker else len(data)
        yield kind, data[start + 2 : end], memoryview(data)[end : following if kind == _SCAN else end]


def _decode_with_pillow(jpeg: Jpeg, space: str, size: tuple[int, int], ratio: int) -> Pixels:
    """Decode a picture whose subsampling, such as 4:1:0, simplejpeg has no name for."""
    from PIL import Image

    mode = "L" if space == "GRAY" else space
    return np.atleast_3d(np.asarray(Image.frombytes(mode, size, jpeg.data, "jpeg", mode, "", ratio, 0)))
