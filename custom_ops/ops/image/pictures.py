"""Resizing and warping one decoded picture, with the answers of the libraries that models were trained with."""

from graphferry.custom_ops.declaration import CustomOp

_PICTURE = "uint8|float32[height, width, channels]"
_RESULT = "uint8|float32[rows, columns, channels]"

# `cv2.resize`. `size` is a height and a width, and `scale` is fy and fx. Either may be zeros, and then follows
# from the other. `method` is nearest, linear, cubic, area or lanczos.
RESIZE_PICTURE = CustomOp(
    name="ResizePicture",
    inputs={"picture": _PICTURE, "size": "int64[2]", "scale": "float64[2]"},
    outputs={"resized": _RESULT},
    attributes={"method": "linear"},
)
