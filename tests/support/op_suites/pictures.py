"""OpenCV's resizing and affine warp, as matrices of weights. Recordings of OpenCV check this too."""

import numpy as np

from support.op_suites.suite import Case, Suite, choose

METHODS = ["nearest", "linear", "cubic", "area", "lanczos"]  # in the order of OpenCV's numbers


def as_dtype(values, dtype):
    return (np.clip(np.rint(values), 0, 255) if dtype == np.uint8 else values).astype(dtype)


def taps(method, before, after, scale, dtype, *, across):
    """Return, for each new pixel of one axis, the old ones that it reads and their weights."""
    new = np.arange(after)[:, None]
    middle = (new + 0.5) * (1 / scale) - 0.5
    if method == "lanczos" or (method == "linear" and dtype == np.uint8):
        middle = np.float32(middle)
    low, fraction = np.floor(middle), middle - np.floor(middle)
    if method == "area":
        low = np.floor(new * (1 / scale))
        fraction = np.float32(np.maximum(new + 1 - (low + 1) * scale, 0)) % 1

    if method == "cubic":
        offsets = np.arange(-1, 3)
        d = abs(fraction - offsets)
        weights = np.where(d <= 1, 1.25 * d**3 - 2.25 * d**2 + 1, -0.75 * (d**3 - 5 * d**2 + 8 * d - 4))
    elif method == "lanczos":
        offsets = np.arange(-3, 5)
        d = np.float64(fraction + 3) - 3 - offsets
        weights = np.sinc(d) * np.sinc(d / 4)
        weights /= weights.sum(1, keepdims=True)
    else:
        offsets = np.arange(2)
        fraction[across & ((low < 0) | (low >= before - 1))] = 0
        weights = np.hstack([1 - fraction, fraction])
    return np.clip(low + offsets, 0, before - 1).astype(int), np.float64(weights)


def filtered(picture, size, scale, method):
    (rows, down), (columns, across) = (
        taps(method, picture.shape[axis], size[axis], scale[axis], picture.dtype, across=axis == 1)
        for axis in (0, 1)
    )
    is_fixed_point = picture.dtype == np.uint8 and method != "cubic"
    if is_fixed_point:
        down, across = np.rint(down * 2048), np.rint(across * 2048)
    lines = (picture[:, columns] * across[..., None]).sum(2)[rows]
    down = down[..., None, None]
    if not is_fixed_point:
        return (lines * down).sum(1)
    if method == "lanczos":
        return ((lines * down).sum(1) + 2**21) // 2**22
    return ((lines // 16 * down // 2**16).sum(1) + 2) // 4


def averaged(picture, size, scale):
    def shares(axis):
        step, old = 1 / scale[axis], np.arange(picture.shape[axis])
        start = np.arange(size[axis])[:, None] * step
        covered = np.clip(np.minimum(start + step, old + 1) - np.maximum(start, old), 0, 1)
        return np.where(covered > 1e-3, covered, 0) / covered.sum(1, keepdims=True)

    means = np.einsum("ah,hwc,bw->abc", shares(0), picture, shares(1), optimize=True)
    if picture.dtype == np.uint8 and all(scale == 0.5) and picture.shape[2] in (1, 3, 4):
        means[: picture.shape[0] // 2, : picture.shape[1] // 2] += 0.1  # whole blocks round ties up
    return means


def unrounded(picture, size, scale, method):
    sides = np.array(picture.shape[:2])
    size = size if size.any() else np.rint(sides * scale).astype(int)
    scale = scale if scale.any() else size / sides
    if all(size == sides):
        return np.float64(picture)
    if method == "nearest":
        rows, columns = (np.minimum(np.arange(size[i]) * (1 / scale[i]), sides[i] - 1) for i in (0, 1))
        return np.float64(picture[rows.astype(int)][:, columns.astype(int)])
    if (method == "area" and all(scale <= 1)) or (method == "linear" and all(scale == 0.5)):
        return averaged(picture, size, scale)
    return filtered(picture, size, scale, method)


def resize(picture, size, scale, *, method):
    return [as_dtype(unrounded(picture, size, scale, method), picture.dtype)]


def warp(picture, transform, size):
    back = np.linalg.inv(np.vstack([transform, [0, 0, 1]]))
    rows, columns = np.indices(size)
    x, y = (
        (np.rint(1024 * a * columns) + np.rint(1024 * (b * rows + c)) + 16) // 32 / 32 for a, b, c in back[:2]
    )
    framed, total = np.pad(picture, [(1, 1), (1, 1), (0, 0)]), 0
    for row in (np.floor(y), np.floor(y) + 1):
        for column in (np.floor(x), np.floor(x) + 1):
            pixels = framed[
                np.clip(row + 1, 0, framed.shape[0] - 1).astype(int),
                np.clip(column + 1, 0, framed.shape[1] - 1).astype(int),
            ]
            total += pixels * ((1 - abs(y - row)) * (1 - abs(x - column)))[..., None]
    return [(np.floor(total + 0.5) if picture.dtype == np.uint8 else total).astype(picture.dtype)]


def noise(rng, shape, dtype):
    return rng.integers(0, 256, shape, np.uint8) if dtype == "uint8" else rng.random(shape, np.float32)


def some_picture(rng, dtype):
    return noise(rng, (*rng.integers(1, 14, 2), rng.choice([1, 2, 3, 3, 4, 6])), dtype)


def resizing(picture, method, size=(0, 0), scale=(0, 0)):
    return Case([picture, np.int64(size), np.array(scale, float)], {"method": method})


def any_resizing(rng):
    method, dtype = choose(rng, method=METHODS, dtype=["uint8", "uint8", "float32"]).values()
    picture = some_picture(rng, dtype)
    scale = np.broadcast_to(rng.choice([0.5, 0.5, 1 / 3, 1, 2, rng.uniform(0.2, 3)], rng.integers(1, 3)), 2)
    size = np.rint(picture.shape[:2] * scale)
    if rng.random() < 0.5 or not size.all():
        return resizing(picture, method, rng.integers(1, 18, 2))
    return resizing(picture, method, size * rng.integers(2), scale)


def draw_resizing(rng):
    """Where the kernel sums in float32, the reference cannot say which way a value near a tie goes."""
    while True:
        case = any_resizing(rng)
        (picture, _, scale), method = case.inputs, case.attributes["method"]
        is_exact = picture.dtype != np.uint8 or (method != "cubic" and all(scale == 0.5))
        if is_exact or (abs(unrounded(*case.inputs, method) % 1 - 0.5) > 1e-3).all():
            return case


def warping(rng, picture, size):
    transform = np.eye(2, 3) * rng.uniform(0.5, 2) + rng.normal(size=(2, 3)) * [0.3, 0.3, 3]
    return Case([picture, transform, np.int64(size)], {})


def draw_warping(rng):
    return warping(rng, some_picture(rng, rng.choice(["uint8", "float32"])), rng.integers(1, 18, 2))


_rng = np.random.default_rng(0)
_BYTES, _FLOATS = noise(_rng, (270, 280, 3), "uint8"), noise(_rng, (150, 400, 3), "float32")

SUITES = [
    Suite(
        "ResizePicture",
        resize,
        draw_resizing,
        large=[
            resizing(_FLOATS, "cubic", (131, 350)),
            resizing(_BYTES, "linear", (140, 345)),
            resizing(_BYTES, "linear", scale=(0.5, 0.5)),
            resizing(_FLOATS, "area", (70, 45)),
            resizing(_BYTES, "nearest", (300, 45)),
        ],
        empty=[],  # an empty picture is refused
        tolerance=2e-6,
        cuda=False,
    ),
    Suite(
        "WarpPicture",
        warp,
        draw_warping,
        large=[warping(_rng, _FLOATS, (100, 300)), warping(_rng, _BYTES, (100, 300))],
        empty=[],
        tolerance=1e-6,
        cuda=False,
    ),
]
