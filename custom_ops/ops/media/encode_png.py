"""Writing PNG files. Pillow cannot write 16-bit colour, nor TensorFlow's very bytes."""

import struct
import zlib

import numpy as np

from graphferry.custom_ops.declaration import CustomOp
from graphferry.custom_ops.ops.media import png
from graphferry.custom_ops.ops.media.files import Pixels, Samples, check_size
from graphferry.errors import GraphferryError

_UP = 2  # the filter that subtracts the row above
_CHUNK_BYTES = 8192
_BAND_BYTES = 1 << 18  # filtered at once, to bound the memory that all five filters take


def encode_png(pixels: Samples, *, thorough: bool, level: int) -> bytes:
    height, width, channels = pixels.shape
    check_size(height, width)
    if not 1 <= channels <= 4:
        raise GraphferryError(f"a PNG has 1 to 4 channels, not {channels}")
    if not -1 <= level <= 9:
        raise GraphferryError(f"the level of compression must be from -1 to 9, not {level}")
    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">")).reshape(height, -1).view(np.uint8)
    compressed = _as_libpng(rows, channels * pixels.itemsize, level) if thorough else _quickly(rows)
    colour_type = (png.GREY, png.GREY_ALPHA, png.RGB, png.RGBA)[channels - 1]
    header = _chunk(b"IHDR", struct.pack(">IIBBxxx", width, height, 8 * pixels.itemsize, colour_type))
    starts = range(0, len(compressed), _CHUNK_BYTES)
    body = (_chunk(b"IDAT", compressed[start : start + _CHUNK_BYTES]) for start in starts)
    return b"".join([png.SIGNATURE, header, *body, _chunk(b"IEND", b"")])


def _chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def _quickly(rows: Pixels) -> bytes:
    """The result is still small where the picture has flat areas, as masks do."""
    filtered = np.insert(rows, 0, _UP, axis=1)
    filtered[1:, 1:] -= rows[:-1]
    compressor = zlib.compressobj(1, strategy=zlib.Z_RLE)
    return compressor.compress(filtered.data) + compressor.flush()


def _as_libpng(rows: Pixels, pixel_bytes: int, level: int) -> bytes:
    padded = np.pad(rows, [(1, 0), (pixel_bytes, 0)])
    step = max(1, _BAND_BYTES // rows.shape[1])
    bands = (padded[top : top + step + 1] for top in range(0, len(rows), step))
    filtered = b"".join(_best_filtered(band, pixel_bytes, len(rows)).tobytes() for band in bands)
    # libpng fits zlib's window to a small picture, and then states an even tighter one.
    window = min(15, (len(filtered) + 261).bit_length())
    strategy = zlib.Z_FILTERED if rows.size > pixel_bytes else zlib.Z_DEFAULT_STRATEGY
    compressor = zlib.compressobj(level, wbits=window, memLevel=9, strategy=strategy)
    compressed = compressor.compress(filtered) + compressor.flush()
    stated_window = min(window, max(8, (len(filtered) - 1).bit_length()))
    header = (stated_window - 8) << 12 | zlib.DEFLATED << 8 | compressed[1] & 0xE0
    return struct.pack(">H", header + 31 - header % 31) + compressed[2:]


def _best_filtered(band: Pixels, pixel_bytes: int, height: int) -> Pixels:
    """Give each row but the first the filter that leaves the smallest numbers, and put its code in front."""
    wide = band.astype(np.int16)
    rows, left = wide[1:, pixel_bytes:], wide[1:, :-pixel_bytes]
    above, corner = wide[:-1, pixel_bytes:], wide[:-1, :-pixel_bytes]
    to_left, to_above, to_corner = abs(above - corner), abs(left - corner), abs(left + above - 2 * corner)
    paeth = np.where(
        to_left <= np.minimum(to_above, to_corner), left, np.where(to_above <= to_corner, above, corner)
    )
    filtered = np.stack([rows - guess for guess in (0, left, above, (left + above) // 2, paeth)])
    costs = abs(filtered.astype(np.int8).astype(np.int16)).sum(axis=2)
    if height == 1 or rows.shape[1] == pixel_bytes:  # The last two need both a row and a column.
        costs = costs[:3]
    best = costs.argmin(axis=0)
    return np.column_stack([best, filtered[best, np.arange(len(best))]]).astype(np.uint8)


# If `thorough`, it writes what libpng does at zlib's `level`: smaller for photos, and much slower.
ENCODE_PNG = CustomOp(
    name="EncodePng",
    inputs={"pixels": "uint8|uint16[height, width, channels]"},
    outputs={"data": "string[]"},
    attributes={"thorough": False, "level": -1},
    python=encode_png,
)
