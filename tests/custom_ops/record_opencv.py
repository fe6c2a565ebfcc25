"""Record OpenCV's answers for test_pictures.py. Run it with the wheel that PaddleX pins: 4.10, on x86-64."""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.op_suites import pictures

RECORDING = Path(__file__).with_name("opencv.npz")


def resizings():
    """Yield a shape, a size and a scale for each way through the kernel."""
    for channels, size, scale in [
        (3, (7, 9), (0, 0)),
        (3, (17, 19), (0, 0)),
        (1, (5, 23), (0, 0)),
        (3, (6, 7), (0, 0)),  # exactly half
        (2, (6, 7), (0, 0)),  # where ties go to even
        (4, (4, 2), (0, 0)),  # whole steps
        (1, (0, 0), (0.25, 0.25)),  # and the edge cuts the last block
        (3, (0, 0), (0.71, 0.71)),
        (1, (0, 0), (1.37, 1.37)),
        (1, (0, 0), (1.01, 1.01)),  # the same size
    ]:
        yield (12, 14, channels), size, scale
    yield (11, 7, 3), (0, 0), (0.5, 0.5)
    yield (2, 700, 1), (1, 211), (0, 0)  # far enough for float32 to round the positions


def record():
    import cv2

    rng, arrays = np.random.default_rng(0), {}
    for number, (shape, size, scale) in enumerate(resizings()):
        picture = pictures.noise(rng, shape, "uint8")
        transform, canvas = pictures.warping(rng, picture, (9, 11)).inputs[1:]
        for name, value in {"picture": picture, "size": size, "scale": scale, "transform": transform}.items():
            arrays[f"{number}/{name}"] = value
        for dtype in ("uint8", "float32")[: 1 + (number % 3 == 0)]:
            x = picture.astype(dtype)
            resized = [cv2.resize(x, size[::-1], None, *scale[::-1], method) for method in range(5)]
            arrays[f"{number}/resized/{dtype}"] = [np.atleast_3d(y) for y in resized]
            arrays[f"{number}/warped/{dtype}"] = np.atleast_3d(cv2.warpAffine(x, transform, canvas[::-1]))
    np.savez_compressed(RECORDING, **arrays)


if __name__ == "__main__":
    record()
