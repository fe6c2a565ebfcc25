"""JPEG files, decoded by libjpeg-turbo."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from graphferry.custom_ops.ops.media import exif
from graphferry.custom_ops.ops.media.files import Pixels, check_size, parts

MAX_SCANS = 500  # each is a pass over the whole picture; encoders write about 10

_END, _SCAN, _APP0, _APP1, _APP14, _COMMENT = 0xD9, 0xDA, 0xE0, 0xE1, 0xEE, 0xFE
_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL_FRAMES = {0xC0, 0xC1, 0xC9}
_LOSSLESS_FRAMES = {0xC3, 0xC7, 0xCB, 0xCF}
_METADATA = {*range(_APP0, _APP0 + 16), _COMMENT}
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")  # of a segment, or of the end
# The warnings of libjpeg that mean lost pixels.
_LOSSES = re.compile("premature end|bad (huffman|arithmetic) code|instead of rst", re.IGNORECASE)


@dataclass
class Jpeg:
    """What a file's segments say, and those of them that hold the pixels."""

    segments: bytes = b""
    height: int = 0
    width: int = 0
    bits: int = 8
    process: int = 0  # the marker of its frame
    sampling: tuple[int, ...] = ()  # of each component: 0x21 is twice across and once down
    is_transformed: bool = True  # stored as YCbCr or YCCK, and not as RGB or CMYK
    is_adobe: bool = False
    exif: bytes = b""
    has_end: bool = False

    @property
    def components(self) -> int:
        return len(self.sampling)

    def plain_file(self) -> bytes:
        """Return it without metadata, since simplejpeg fails on cameras' harmless faults there."""
        transform = 0 if not self.is_transformed else 2 if self.components == 4 else 1
        adobe = _segment(_APP14, b"Adobe\0\x64\0\0\0\0" + bytes([transform]))
        return b"".join([b"\xff\xd8", adobe, self.segments, b"\xff\xd9"])


def read(data: bytes) -> Jpeg:
    jpeg = Jpeg()
    kept = bytearray()
    scans = 0
    is_jfif = False
    names = b""
    for kind, body, coded in _segments(data):
        if kind == _END:
            jpeg.has_end = True
            break
        if kind in _FRAMES and not jpeg.sampling:
            jpeg.bits, jpeg.height, jpeg.width = struct.unpack_from(">BHH", body)
            names, jpeg.sampling = body[6::3], tuple(body[7::3])
            jpeg.process = kind
        elif kind == _SCAN:
            scans += 1
            # A sequential scan has every coefficient, though some phones write zeros for the range.
            if jpeg.process in _SEQUENTIAL_FRAMES:
                body = body[:-3] + bytes([0, 63, 0])
        elif kind == _APP0 and body.startswith(b"JFIF\0"):
            is_jfif = True
        elif kind == _APP1 and body.startswith(exif.PREFIX):
            jpeg.exif = jpeg.exif or body
        elif kind == _APP14 and body.startswith(b"Adobe") and len(body) >= 12:
            jpeg.is_adobe, jpeg.is_transformed = True, body[11] != 0
        if kind not in _METADATA:
            kept += _segment(kind, body)
            kept += coded
    if not jpeg.sampling or not scans:
        raise ValueError("it holds no picture" if jpeg.has_end else "it is cut short")
    if scans > MAX_SCANS:
        raise ValueError(f"it has {scans} scans, and the limit is {MAX_SCANS}")
    # The colour space, as libjpeg guesses it.
    if is_jfif and jpeg.components == 3:
        jpeg.is_transformed = True
    elif not jpeg.is_adobe:
        jpeg.is_transformed = jpeg.components == 3 and names != b"RGB"
    jpeg.segments = bytes(kept)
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
    if ratio != 1 and jpeg.process in _LOSSLESS_FRAMES:  # libjpeg would write the full size, past the buffer.
        raise ValueError("it is lossless, so it cannot be decoded at a smaller size")
    space = "CMYK" if jpeg.components == 4 else "GRAY" if grey else "RGB"
    height, width = -(-jpeg.height // ratio), -(-jpeg.width // ratio)
    data = jpeg.plain_file()

    def run(strict: bool) -> Pixels:
        # Zeros, so that a decoder that gives up shows nothing of this process's memory.
        buffer = np.zeros(height * width * {"GRAY": 1, "RGB": 3, "CMYK": 4}[space], np.uint8)
        pixels: Pixels = simplejpeg.decode_jpeg(
            data, space, fast_dct, not fancy_upsampling, height, width, buffer=buffer, strict=strict
        )
        return pixels

    try:
        return run(strict=True)
    except ValueError as error:
        complaint = str(error)
    if not allow_losses and not jpeg.has_end:
        raise ValueError("it is cut short")
    if not allow_losses and _LOSSES.search(complaint):
        raise ValueError(complaint)
    if "subsampling" in complaint:
        return _decode_with_pillow(data, space, (width, height), ratio)
    return run(strict=False)


def _segment(kind: int, body: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, kind, len(body) + 2) + body


def _segments(data: bytes) -> Iterator[tuple[int, bytes, memoryview]]:
    """Yield each segment's marker, its body, and the coded pixels after it if it starts a scan."""
    marker = _MARKER.search(data)
    for _ in parts():
        if marker is None:
            return
        kind, start = marker[0][1], marker.end()
        end = start + max(2, int.from_bytes(data[start : start + 2], "big"))
        if kind != _END and end > len(data):
            return
        marker = _MARKER.search(data, end)
        following = marker.start() if marker else len(data)
        yield kind, data[start + 2 : end], memoryview(data)[end : following if kind == _SCAN else end]


def _decode_with_pillow(data: bytes, space: str, size: tuple[int, int], ratio: int) -> Pixels:
    """Decode a picture whose subsampling, such as 4:1:0, simplejpeg has no name for."""
    from PIL import Image

    mode = "L" if space == "GRAY" else space
    return np.atleast_3d(np.asarray(Image.frombytes(mode, size, data, "jpeg", mode, "", ratio, 0)))
