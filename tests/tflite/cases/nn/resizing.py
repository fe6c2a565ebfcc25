import numpy as np

OPTIONS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]


def _size(d):
    size = [d.int(1, 12), d.int(1, 12)]
    return d.fed(size, "int32") if d.number % 2 and d.flag() else size


def bilinear(d):
    x = d.floats(d.size(1, 2), d.size(1, 7), d.size(1, 7), 2)
    return [
        d.builtin("RESIZE_BILINEAR", x, _size(d), options="ResizeBilinearOptions", **options)
        for options in OPTIONS
    ]


def nearest(d):
    x = d.ints(1, d.size(1, 7), d.size(1, 7), 2, low=0, high=99, dtype=d.each("float32", "uint8", "int8"))
    return [
        d.builtin("RESIZE_NEAREST_NEIGHBOR", x, _size(d), options="ResizeNearestNeighborOptions", **options)
        for options in (*OPTIONS, OPTIONS[1] | OPTIONS[2])
    ]


def blocks(d):
    dtype = d.each("float32", "int32", "uint8", "int64")
    image, deep, line = (
        d.ints(d.size(), *shape, low=0, high=99, dtype=dtype) for shape in ((2, 4, 2), (1, 2, 8), (5, 2))
    )
    margins = np.array([[1, 1], [0, 2]], "int32")
    batches = d.builtin("SPACE_TO_BATCH_ND", image, [2, 3], margins)
    return [
        d.builtin("SPACE_TO_DEPTH", image, options="SpaceToDepthOptions", block_size=2),
        d.builtin("DEPTH_TO_SPACE", deep, options="DepthToSpaceOptions", block_size=2),
        batches,
        d.builtin("BATCH_TO_SPACE_ND", batches, [3, 2], d.fed(margins, "int32")),
        d.builtin("BATCH_TO_SPACE_ND", d.builtin("SPACE_TO_BATCH_ND", line, [2], [[0, 1]]), [2], [[1, 0]]),
    ]
