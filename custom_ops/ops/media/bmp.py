"""BMP files."""

import io
import struct

import numpy as np

from graphferry.custom_ops.ops.media.files import Pixels, check_size

MAX_RUN_LENGTH_SIZE = 1 << 22  # in pixels and in bytes, since Pillow decodes runs in Python

_FILE_HEADER = 14
_OS2_HEADER = 12
_RUN_LENGTH_8, _RUN_LENGTH_4, _BIT_FIELDS = 1, 2, 3


def decode(data: bytes) -> Pixels:
    """Return RGB pixels, of any kind of BMP that Pillow reads."""
    from PIL.BmpImagePlugin import BmpImageFile

    header_size, bits, compression = struct.unpack_from("<I10xHI", data.ljust(34), _FILE_HEADER)
    picture = BmpImageFile(io.BytesIO(data))
    check_size(picture.height, picture.width)
    has_runs = header_size != _OS2_HEADER and compression in (_RUN_LENGTH_8, _RUN_LENGTH_4)
    if has_runs and max(picture.height * picture.width, len(data)) > MAX_RUN_LENGTH_SIZE:
        raise ValueError(f"with run-length coding, the limit is {MAX_RUN_LENGTH_SIZE:,} pixels or bytes")
    if picture.mode in ("1", "L"):
        # Pillow ignores the bits to a pixel if the palette is grey. So tint its black for a while.
        first_colour = _FILE_HEADER + header_size
        picture = BmpImageFile(io.BytesIO(data[:first_colour] + b"\1" + data[first_colour + 1 :]))
        picture.putpalette([0, 0, 0, *(picture.getpalette() or [])[3:]])
    pixels: Pixels = np.asarray(picture.convert("RGB"))
    if header_size != _OS2_HEADER and bits == 16:  # OpenCV leaves the low bits 0, where Pillow scales.
        has_six_greens = compression == _BIT_FIELDS and data[58:60] == b"\xe0\x07"
        pixels = pixels & np.array([0xF8, 0xFC if has_six_greens else 0xF8, 0xF8], np.uint8)
    return pixels


def stored_pixels(data: bytes) -> Pixels:
    """Return the bytes of an uncompressed picture as grey, RGB or RGBA, whatever its palette or masks say."""
    start, width, height, bits = struct.unpack_from("<I4xii2xH", data, 10)
    if bits not in (8, 24, 32):
        raise ValueError(f"it has {bits} bits to a pixel, and TensorFlow reads only 8, 24 or 32")
    check_size(abs(height), width)
    channels = bits // 8
    row_size = (width * channels + 3) // 4 * 4
    if len(data) != start + abs(height) * row_size:
        raise ValueError("it is cut short, compressed, or longer than its rows, which TensorFlow refuses")
    rows = np.frombuffer(data, np.uint8, offset=start).reshape(-1, row_size)[:: 1 if height < 0 else -1]
    pixels = rows[:, : width * channels].reshape(-1, width, channels)
    return pixels if channels == 1 else pixels[..., [2, 1, 0, 3][:channels]]
