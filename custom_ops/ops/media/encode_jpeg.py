"""Writing JPEG files, with libjpeg-turbo through Pillow."""

import io
import struct

import numpy as np
import numpy.typing as npt

from graphferry.custom_ops.declaration import CustomOp
from graphferry.custom_ops.ops.media.files import Pixels, check_size
from graphferry.errors import GraphferryError

_LONGEST_SIDE = 65_500
_DENSITY = slice(13, 18)  # in the JFIF segment


def encode_jpeg(
    pixels: Pixels,
    quality: npt.NDArray[np.int32],
    *,
    progressive: bool,
    optimize: bool,
    halve_chroma: bool,
    density: tuple[int, ...],
    xmp: str,
) -> bytes:
    from PIL import Image

    height, width, channels = pixels.shape
    check_size(height, width)
    if max(height, width) > _LONGEST_SIDE:
        raise GraphferryError(f"a JPEG's sides are at most {_LONGEST_SIDE} pixels, not {width} x {height}")
    if channels not in (1, 3):
        raise GraphferryError(f"a JPEG is written from 1 or 3 channels, not {channels}")
    if not 0 <= quality <= 100:
        raise GraphferryError(f"quality must be from 0 to 100, not {quality}")
    if len(density) != 3 or density[0] not in range(3) or not all(0 <= x < 1 << 16 for x in density):
        raise GraphferryError(f"density is a unit from 0 to 2 and two numbers up to 65535, not {density}")
    stream = io.BytesIO()
    Image.fromarray(pixels if channels == 3 else pixels[..., 0]).save(
        stream,
        "JPEG",
        quality=int(quality),
        progressive=progressive,
        optimize=optimize,
        subsampling="4:2:0" if halve_chroma and channels == 3 else "4:4:4",
        xmp=xmp.encode(),
    )
    stream.getbuffer()[_DENSITY] = struct.pack(">BHH", *density)
    return stream.getvalue()


# `density` is a unit (0 for none, 1 for inches, 2 for centimetres), and the pixels in it across and down.
ENCODE_JPEG = CustomOp(
    name="EncodeJpeg",
    inputs={"pixels": "uint8[height, width, channels]", "quality": "int32[]"},
    outputs={"data": "string[]"},
    attributes={
        "progressive": False,
        "optimize": False,
        "halve_chroma": True,
        "density": (0, 1, 1),
        "xmp": "",
    },
    python=encode_jpeg,
)
