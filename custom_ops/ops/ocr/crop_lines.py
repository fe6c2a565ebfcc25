"""A batch of lines of text, each straightened, turned, resized, normalised and padded."""

from graphferry.custom_ops.declaration import CustomOp

CROP_LINES = CustomOp(
    name="CropLines",
    inputs={
        "picture": "uint8[height, width, 3]",
        "boxes": "float32[line_count, 4, 2]",
        "upside_down": "bool[line_count]",
        "size": "host int64[2]",
        "scale": "host float32[3]",
        "shift": "host float32[3]",
    },
    outputs={"lines": "float32[line_count, 3, rows, columns]"},
    attributes={"stretch": False, "reverse_channels": False},
)
