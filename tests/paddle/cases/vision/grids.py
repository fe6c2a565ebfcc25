import paddle.nn.functional as F


def grid_sample(d):
    images = d.size(1, 2)
    x, grid = (
        d.floats(images, 2, d.size(1, 5), d.int(2, 5)),
        d.ints(images, 3, 6, 2, low=-20, high=20, dtype="float32") / 8,
    )
    padding = d.each("zeros", "border", "reflection")
    return [
        F.grid_sample(x, grid, mode, padding, corners)
        for mode in ("bilinear", "nearest")
        for corners in (False, True)
    ]


grid_sample.draws = 4


def volume_sample(d):
    x, grid = d.floats(1, 2, d.size(1, 4), 3, 4), d.ints(1, 2, 3, 2, 3, low=-14, high=14, dtype="float32") / 8
    padding, corners = d.pick("zeros", "border", "reflection"), d.flag()
    return [F.grid_sample(x, grid, mode, padding, corners) for mode in ("bilinear", "nearest")]


def affine_grid(d):
    dtype, shape = d.pick("float32", "float64"), [2, 1, d.int(1, 4), d.int(1, 4), d.int(1, 3)]
    return (
        F.affine_grid(
            d.floats(2, 2, 3, dtype=dtype), d.fed(shape[:4], "int32") if d.flag() else shape[:4], d.flag()
        ),
        F.affine_grid(d.floats(2, 3, 4, dtype=dtype), shape, d.flag()),
    )
