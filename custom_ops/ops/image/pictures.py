"""Resizing and warping one decoded picture, as the libraries do that models are trained with."""

import numpy as np
import numpy.typing as npt

from graphferry.custom_ops.declaration import CustomOp
from graphferry.errors import GraphferryError

_MAX_SIDE, _MAX_ELEMENTS = 2**20, 2**28  # as in src/image/picture.h
_PILLOW_METHODS = ("nearest", "bilinear", "bicubic", "box", "hamming", "lanczos")

_PICTURE = "uint8|float32[height, width, channels]"
_RESULT = "uint8|float32[rows, columns, channels]"

# `cv2.resize`. `size` is a height and a width, and `scale` is fy and fx. Either may be zeros, and then
# follows from the other. `method` is nearest, linear, cubic, area or lanczos.
RESIZE_PICTURE = CustomOp(
    name="ResizePicture",
    inputs={"picture": _PICTURE, "size": "int64[2]", "scale": "float64[2]"},
    outputs={"resized": _RESULT},
    attributes={"method": "linear"},
)

# `cv2.warpAffine` with its defaults. `transform` takes a column and a row of the picture to the result's.
WARP_PICTURE = CustomOp(
    name="WarpPicture",
    inputs={"picture": _PICTURE, "transform": "float64[2, 3]", "size": "int64[2]"},
    outputs={"warped": _RESULT},
)


def _resize_with_pillow(
    picture: npt.NDArray[np.uint8], size: npt.NDArray[np.int64], *, method: str
) -> npt.NDArray[np.uint8]:
    from PIL import Image

    if method not in _PILLOW_METHODS:
        raise GraphferryError(f"method must be one of {', '.join(_PILLOW_METHODS)}, not {method!r}")
    (height, width, channels), (rows, columns) = picture.shape, size.tolist()
    for name, sides in [("the picture", [height, width]), ("the resized picture", [rows, columns])]:
        if min(sides) < 1 or max(sides) > _MAX_SIDE:
            raise GraphferryError(f"{name} must have a height and a width of 1 to {_MAX_SIDE}, not {sides}")
    largest = [max(height, rows), columns, channels]  # Pillow resizes across first
    if np.prod(largest) > _MAX_ELEMENTS:
        raise GraphferryError(
            f"the resized picture {largest} is too large: its sizes may multiply to {_MAX_ELEMENTS} at most"
        )
    return np.asarray(Image.fromarray(picture).resize((columns, rows), Image.Resampling[method.upper()]))


RESIZE_WITH_PILLOW = CustomOp(
    name="ResizeWithPillow",
    inputs={"picture": "uint8[height, width, 3]", "size": "int64[2]"},
    outputs={"resized": "uint8[rows, columns, 3]"},
    attributes={"method": "bilinear"},
    python=_resize_with_pillow,
)
