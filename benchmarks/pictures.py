"""Compares ResizePicture and WarpPicture with OpenCV: their pixels, and their time on one thread.

It needs opencv-python-headless, and prints the table of docs/custom-ops.md.
"""

import argparse
import functools
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import numpy.typing as npt

from graphferry.custom_ops.catalog import OPS

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.native_models import runner
from support.op_suites.pictures import METHODS

Array = npt.NDArray[Any]
WAYS = [*METHODS, "warp"]
TIMED = [((1100, 850), (960, 736)), ((30, 400), (48, 640)), ((1080, 1920), (320, 320))]


@functools.cache
def kernel(way: str, dtype: str) -> Any:
    if way == "warp":
        return runner("kernel", OPS["WarpPicture"], {}, dtype=dtype)
    return runner("kernel", OPS["ResizePicture"], {"method": way}, dtype=dtype)


def both(way: str, picture: Array, size: Array, scale: Array) -> list[Callable[[], Array]]:
    """Return our call and OpenCV's."""
    ours, (rows, columns) = kernel(way, picture.dtype.name), size.tolist()
    if way == "warp":
        transform = cv2.getRotationMatrix2D((columns / 2, rows / 2), 5, columns / picture.shape[1])
        return [
            lambda: ours(picture, transform, size)[0],
            lambda: cv2.warpAffine(picture, transform, (columns, rows)),
        ]
    dsize = None if scale.any() else (columns, rows)
    return [
        lambda: ours(picture, size, scale)[0],
        lambda: cv2.resize(picture, dsize, None, scale[1], scale[0], METHODS.index(way)),
    ]


def differences(way: str, dtype: str, draws: int) -> str:
    """On noise, where the slightest shift shows most."""
    rng, greatest, unequal = np.random.default_rng(0), 0.0, []
    for draw in range(draws):
        picture = rng.integers(0, 256, (*rng.integers(8, 400, 2), rng.choice([1, 3, 3, 4]))).astype(dtype)
        scale = np.full(2, rng.choice([0.5, 0.25, 2, *rng.uniform(0.2, 2, 3)]) if draw % 2 else 0.0)
        size = np.rint(picture.shape[:2] * scale).astype(int) if draw % 2 else rng.integers(8, 400, 2)
        ours, theirs = (call().ravel().astype(float) for call in both(way, picture, size, scale))
        greatest = max(greatest, abs(ours - theirs).max())
        unequal.append((ours != theirs).mean())
    return f"{greatest:.1g}" + (f", in {np.mean(unequal):.3%}" if greatest and dtype == "uint8" else "")


def milliseconds(way: str, before: tuple[int, int], after: tuple[int, int]) -> str:
    picture = np.random.default_rng(0).integers(0, 256, (*before, 3), np.uint8)
    calls = both(way, picture, np.array(after), np.zeros(2))
    times: list[list[float]] = [[], []]
    for _ in range(31):
        for call, samples in zip(calls, times, strict=True):
            start = time.thread_time()
            call()
            samples.append(1000 * (time.thread_time() - start))
    ours, theirs = map(statistics.median, times)
    return f"{ours:.2f} ({ours / theirs:.1f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--no-ipp", action="store_true", help="run OpenCV without Intel's library")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    cv2.ipp.setUseIPP(not arguments.no_ipp)

    def row(*cells: str) -> None:
        print(f"| {' | '.join(cells)} |")

    row(f"OpenCV {cv2.__version__}", *WAYS)
    row("---", *["---:"] * len(WAYS))
    for dtype in ("uint8", "float32"):
        row(f"greatest difference, {dtype}", *(differences(way, dtype, arguments.draws) for way in WAYS))
    for before, after in TIMED:
        title = "{} x {} to {} x {}, ms".format(*before, *after)
        row(title, *(milliseconds(way, before, after) for way in WAYS))


if __name__ == "__main__":
    main()
