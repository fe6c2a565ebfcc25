"""A photo's EXIF orientation. Pillow's reader is not used, since it warns of faults in any other tag."""

import struct

import numpy as np

from graphferry.custom_ops.ops.media.files import Pixels

PREFIX = b"Exif\0\0"
_ORIENTATION_TAG = 0x0112
_LONG = 4


def upright(pixels: Pixels, exif: bytes) -> Pixels:
    """Return RGB pixels, turned and mirrored as the photo should be seen."""
    orientation = _orientation(exif.removeprefix(PREFIX))
    turned = np.ascontiguousarray(pixels).view("V3")  # Whole pixels are copied faster than their bytes.
    if orientation in (5, 6, 7, 8):
        turned = turned.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        turned = turned[:, ::-1]
    if orientation in (3, 4, 7, 8):
        turned = turned[::-1]
    return np.ascontiguousarray(turned).view(np.uint8)


def _orientation(tiff: bytes) -> int:
    """Return the tag from the first directory. Viewers take a missing or damaged one for 1, upright."""
    order = "<" if tiff.startswith(b"II") else ">"
    try:
        (directory,) = struct.unpack_from(order + "I", tiff, 4)
        (count,) = struct.unpack_from(order + "H", tiff, directory)
        for entry in range(directory + 2, directory + 2 + 12 * count, 12):
            tag, kind = struct.unpack_from(order + "HH", tiff, entry)
            if tag == _ORIENTATION_TAG:
                return int(struct.unpack_from(order + ("I" if kind == _LONG else "H"), tiff, entry + 8)[0])
    except struct.error:
        pass
    return 1
