"""The ops with which a pipeline bounds a call's pictures, and writes its instances' masks."""

import io

import numpy as np
import numpy.typing as npt

from graphferry.custom_ops.declaration import CustomOp
from graphferry.custom_ops.ops.media.files import check_size
from graphferry.errors import GraphferryError

Files = npt.NDArray[np.object_]


def limit_pictures(files: Files, *, limit: int) -> Files:
    if len(files) > limit:
        raise GraphferryError(f"this model takes at most {limit} pictures in one call, not {len(files)}")
    return files


def encode_masks(masks: npt.NDArray[np.bool_], size: npt.NDArray[np.int64]) -> Files:
    from PIL import Image

    height, width = size.tolist()
    check_size(height, width)
    files = np.empty(len(masks), object)
    for i, mask in enumerate(masks):
        file = io.BytesIO()
        Image.fromarray(mask).crop((0, 0, width, height)).save(file, "PNG")  # which fills up with zeros
        files[i] = file.getvalue()
    return files


# Passes its input on. Each picture may be small, and yet all of them resized may fill the memory.
LIMIT_PICTURES = CustomOp(
    name="LimitPictures",
    inputs={"files": "string[count]"},
    outputs={"same": "string[count]"},
    attributes={"limit": 1},
    python=limit_pictures,
    row_axis="count",
)

# Each mask as a PNG of one bit, cut or filled up to `size`: models work that out again, and round it.
ENCODE_MASKS = CustomOp(
    name="EncodeMasks",
    inputs={"masks": "bool[count, height, width]", "size": "int64[2]"},
    outputs={"files": "string[count]"},
    python=encode_masks,
)
