"""Resizing and warping, against OpenCV's recorded answers and Pillow, and at their limits."""

from pathlib import Path

import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from PIL import Image

from graphferry.custom_ops.catalog import OPS
from support.native_models import run
from support.op_suites import pictures
from support.op_suites.pictures import METHODS, noise, resizing
from support.op_suites.suite import Case

RESIZE, WARP, PILLOW = (OPS[name] for name in ("ResizePicture", "WarpPicture", "ResizeWithPillow"))
OPENCV = dict(np.load(Path(__file__).with_name("opencv.npz")))  # by record_opencv.py
PICTURE = noise(np.random.default_rng(0), (6, 8, 3), "uint8")


def recorded(kind):
    """Yield the inputs by name, and OpenCV's answer."""
    for key, answer in OPENCV.items():
        if f"/{kind}/" in key:
            number = key.split("/")[0]
            given = {name: OPENCV[f"{number}/{name}"] for name in ("picture", "size", "scale", "transform")}
            yield given | {"picture": given["picture"].astype(answer.dtype)}, answer


def assert_near(ours, theirs, tolerance):
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    np.testing.assert_allclose(np.float64(ours), theirs, rtol=0, atol=tolerance)


@pytest.mark.parametrize("method", METHODS)
def test_resizing_gives_opencvs_answers(method):
    differences = []
    for given, answers in recorded("resized"):
        case, answer = (
            resizing(given["picture"], method, given["size"], given["scale"]),
            answers[METHODS.index(method)],
        )
        (ours,), (reference,) = run("kernel", RESIZE, case), pictures.resize(*case.inputs, method=method)
        is_bytes = answer.dtype == np.uint8
        assert_near(ours, answer, method == "cubic" if is_bytes else 1e-3)
        assert_near(reference, answer, method in ("cubic", "area") if is_bytes else 1e-3)
        differences += (ours != answer).ravel().tolist() if is_bytes else []
    assert np.mean(differences) < 0.01  # OpenCV's own builds differ in a twentieth of a cubic's levels


def test_warping_gives_opencvs_answers():
    for given, answer in recorded("warped"):
        case = Case([given["picture"], given["transform"], np.int64(answer.shape[:2])], {})
        for (ours,) in (run("kernel", WARP, case), pictures.warp(*case.inputs)):
            assert_near(ours, answer, 0 if answer.dtype == np.uint8 else 1e-4)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("before", "after"), [((1, 1), (3, 5000)), ((3000, 2), (1, 1)), ((1, 3000), (70, 2))]
)
def test_a_flat_picture_stays_flat_however_far_it_is_stretched(method, before, after):
    (resized,) = run("kernel", RESIZE, resizing(np.full((*before, 3), 100, np.uint8), method, after))
    assert_near(resized, np.full((*after, 3), 100, np.uint8), 0)


def test_a_warp_from_far_outside_is_black():
    case = Case([PICTURE, np.float64([[1, 0, 1e300], [0, 1e-5, -1e200]]), np.int64([3, 4])], {})
    assert_near(*run("kernel", WARP, case), np.zeros((3, 4, 3), np.uint8), 0)


@pytest.mark.parametrize("method", ["nearest", "bilinear", "bicubic", "box", "hamming", "lanczos"])
def test_resizing_with_pillow(method):
    expected = np.asarray(Image.fromarray(PICTURE).resize((5, 11), getattr(Image, method.upper())))
    assert_near(*run("kernel", PILLOW, Case([PICTURE, np.int64([11, 5])], {"method": method})), expected, 0)


@pytest.mark.parametrize(
    ("shape", "size", "message"),
    [
        ((0, 4, 3), (2, 2), r"the picture must have a height and a width of 1 to 1048576, not \[0, 4\]"),
        ((1, 2**20 + 1, 3), (2, 2), "the picture must have a height"),
        ((4, 4, 3), (0, 0), r"ed picture must have a height .* not \[0, 0\]"),
        ((4, 4, 3), (-1, 2), r"not \[-1, 2\]"),
        ((4, 4, 3), (2**32 + 2, 2), r"not \[4294967298, 2\]"),
        ((4, 4, 3), (2**63 - 1, -(2**63)), "must have a height"),
        ((4, 4, 3), (2**20, 2**20), r"\[1048576, 1048576, 3\] is too large"),
    ],
)
def test_sizes_out_of_range_are_refused(shape, size, message):
    picture = np.zeros(shape, np.uint8)
    for op, case in [
        (RESIZE, resizing(picture, "linear", size)),
        (WARP, Case([picture, np.eye(2, 3), np.int64(size)], {})),
        (PILLOW, Case([picture, np.int64(size)], {"method": "box"})),
    ]:
        with pytest.raises(InvalidArgument, match=message):
            run("kernel", op, case)


@pytest.mark.parametrize(
    ("op", "case", "message"),
    [
        (RESIZE, resizing(PICTURE, "area", scale=(np.nan, 1)), "scale must be"),
        (RESIZE, resizing(PICTURE, "area", scale=(0, 1)), "scale must be"),
        (RESIZE, resizing(PICTURE, "area", scale=(0.01, 1)), r"not \[0, 8\]"),
        (RESIZE, resizing(PICTURE, "area", (4, 3), (0.5, 0.5)), "size must be the picture's times scale"),
        (RESIZE, resizing(np.zeros((2, 2, 513), np.uint8), "area", (1, 1)), "1 to 512 channels, not 513"),
        (WARP, Case([PICTURE, np.full((2, 3), np.inf), np.int64([2, 2])], {}), "must be finite"),
        (PILLOW, Case([PICTURE, np.int64([2, 2])], {"method": "area"}), "method must be one of nearest,"),
        (PILLOW, Case([np.zeros((999, 1, 3), "u1"), np.int64([1, 2**20])], {"method": "box"}), "too large"),
    ],
)
def test_other_refusals(op, case, message):
    with pytest.raises(InvalidArgument, match=message):
        run("kernel", op, case)
