"""The boxes around text, in reading order, from a DB detector's map of probabilities."""

from graphferry.custom_ops.declaration import CustomOp

FIND_TEXT_BOXES = CustomOp(
    name="FindTextBoxes",
    inputs={
        "probabilities": "float32[height, width]",
        "picture_size": "int64[2]",
        "pixel_threshold": "float32[1]",
        "box_threshold": "float32[1]",
        "unclip_ratio": "float32[1]",
    },
    outputs={"boxes": "float32[found, 4, 2]", "scores": "float32[found]"},
    attributes={"max_candidates": 1000, "dilate": False, "score_outline": False},
)
