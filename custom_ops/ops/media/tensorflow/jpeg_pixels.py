"""A JPEG's pixels as TensorFlow gives them, whole or in a window."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from graphferry.custom_ops.ops.media import jpeg
from graphferry.custom_ops.ops.media.files import Pixels
from graphferry.errors import GraphferryError

_420 = (0x22, 0x11, 0x11)
_422 = {(0x21, 0x11, 0x11), (0x22, 0x12, 0x12)}  # FFmpeg writes the second.
_CHROMA_TO_RGB = np.array([[0, -22554, 116130], [91881, -46802, 0]])  # libjpeg's, in 65536ths


def jpeg_pixels(
    data: bytes,
    window: Sequence[int],
    channels: int,
    *,
    ratio: int,
    fast_dct: bool,
    fancy_upsampling: bool,
    allow_truncated: bool,
) -> Pixels:
    if ratio not in (1, 2, 4, 8):
        raise GraphferryError(f"ratio must be 1, 2, 4 or 8, not {ratio}")
    file = jpeg.read(data)
    is_grey = (channels or file.components) == 1
    if is_grey and file.components == 4:
        raise ValueError("it is in CMYK, and this model asks for channels=1")
    decode = functools.partial(
        jpeg.decode,
        grey=is_grey,
        fast_dct=fast_dct,
        ratio=ratio,
        allow_losses=file.has_end or allow_truncated,
    )
    pixels = decode(file, fancy_upsampling=fancy_upsampling)
    if file.components == 4:
        light = (pixels if file.is_adobe else 255 - pixels).astype(np.uint16)
        pixels = (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)
    if not window:
        return pixels

    height, width = pixels.shape[:2]
    top, left, rows, columns = window
    if not (0 <= top < top + rows <= height and 0 <= left < left + columns <= width):
        raise GraphferryError(f"the window {window} does not lie in a picture {height} high and {width} wide")
    # A smaller 4:2:0 picture has its chroma at full size. libjpeg blends none at 1/8, or in up to 4 columns.
    is_halved = (file.sampling in _422 and ratio < 8) or (file.sampling == _420 and ratio == 1)
    if is_halved and fancy_upsampling and file.is_transformed and not is_grey and width > 4:
        edges = _edges(left, left + columns, width, block=16 // ratio)
        if edges:
            planes = decode(replace(file, is_transformed=False), fancy_upsampling=False)
            for column, is_blended_down in edges.items():
                pixels[:, column] = _edge(
                    planes[:, column], column, is_blended_down and file.sampling == _420
                )
    return pixels[top : top + rows, left : left + columns]


def _edges(left: int, right: int, width: int, block: int) -> dict[int, bool]:
    """Return the columns that lose a neighbour, and whether each is still blended with other rows.

    libjpeg decodes from the start of the window's first block to its last column, and no further.
    """
    start = left - left % block
    if right - start <= 2:
        return dict.fromkeys(range(left, right), False)
    edges = {}
    if 0 < start == left:
        edges[left] = True
    if right < width and right % 2 == 0:
        edges[right - 1] = True
    return edges


def _edge(planes: Pixels, column: int, is_blended_down: bool) -> Pixels:
    """Return one column in RGB, from its luma and its repeated chroma."""
    luma, chroma = planes[:, :1], planes[:, 1:].astype(np.int64)
    if is_blended_down:
        rows = np.arange(len(planes))
        neighbours = np.clip(rows + np.where(rows % 2, 1, -1), 0, len(planes) - 1)
        chroma = (12 * chroma + 4 * chroma[neighbours] + 8 - column % 2) >> 4
    colours = luma + (((chroma - 128) @ _CHROMA_TO_RGB + 32768) >> 16)
    return np.asarray(colours.clip(0, 255), np.uint8)
