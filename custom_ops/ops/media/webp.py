"""WebP files, decoded by libwebp through Pillow."""

import io
import struct

import numpy as np

from graphferry.custom_ops.ops.media.files import Pixels, check_size


def decode(data: bytes, *, all_frames: bool) -> tuple[Pixels, bytes]:
    """Return RGB or RGBA frames [frames, height, width, channels], and the EXIF data."""
    from PIL.WebPImagePlugin import WebPImageFile

    height, width = _size(data)
    check_size(height, width)  # before opening, which allocates the canvas
    with WebPImageFile(io.BytesIO(data)) as picture:
        count = picture.n_frames if all_frames else 1
        check_size(height, width, count)
        frames = np.empty((count, height, width, len(picture.mode)), np.uint8)
        for index in range(count):
            picture.seek(index)
            frames[index] = np.asarray(picture)
        return frames, picture.info.get("exif", b"")


def is_animation(data: bytes) -> bool:
    return data[12:16] == b"VP8X" and bool(data[20] & 2)


def _size(data: bytes) -> tuple[int, int]:
    (kind,) = struct.unpack_from("4s", data, 12)
    if kind == b"VP8 ":
        width, height = struct.unpack_from("<HH", data, 26)
        return height & 0x3FFF, width & 0x3FFF
    if kind == b"VP8L":
        (bits,) = struct.unpack_from("<I", data, 21)
        return (bits >> 14 & 0x3FFF) + 1, (bits & 0x3FFF) + 1
    if kind == b"VP8X":
        width, height = (
            int.from_bytes(field, "little") + 1 for field in struct.unpack_from("3s3s", data, 24)
        )
        return height, width
    raise ValueError("it lacks its header")
