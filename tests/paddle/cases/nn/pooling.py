import paddle.nn.functional as F
from cases.nn.convolution import _each, _image, _padding

from support.draws import legacy_only, pir_only


def max_pool2d(d):
    d.may_refuse = "ceil_mode with SAME padding"
    (x, layout), padding = _image(d, 1), _padding(d)
    ceil = d.flag() and padding != "VALID"
    return F.max_pool2d(x, _each(d, 1, 4), _each(d, 1, 3), padding, ceil_mode=ceil, data_format=layout)


def avg_pool2d(d):
    d.may_refuse = "ceil_mode with SAME padding"
    (x, layout), padding = _image(d, 1), _padding(d, high=1)
    ceil, kernel, strides = d.flag() and padding != "VALID", _each(d, 2, 4), _each(d, 1, 3)
    return [
        F.avg_pool2d(x, kernel, strides, padding, ceil, exclusive, data_format=layout)
        for exclusive in (True, False)
    ]


def adaptive_pool2d(d):
    x, layout = _image(d, 2)
    return [F.adaptive_avg_pool2d(x, size, layout) for size in (1, _each(d, 1, 4), [1, 10])]


@legacy_only
def global_pool(d):
    x = d.floats(1, 2, d.size(4, 7), 6)
    attributes = {"pooling_type": d.each("max", "avg"), "global_pooling": True, "ksize": [2, 2]}
    return d.legacy_op("pool2d", {"X": x}, {"Out": "float32"}, **attributes)


max_pool2d.draws = avg_pool2d.draws = 6


def adaptive_to_a_fed_size(d):
    return F.adaptive_avg_pool2d(d.floats(1, 2, d.size(3, 7), 5), [d.fed([d.int(1, 4)], "int32"), 2])


def pool3d(d):
    layout, sizes = d.pick("NCDHW", "NDHWC"), [d.size(3, 5), 4, 3]
    x = d.floats(1, 2, *sizes) if layout == "NCDHW" else d.floats(1, *sizes, 2)
    padding = d.each(_each(d, 0, 1, 3), "SAME", _each(d, 0, 1, 6))
    window, ceil = (_each(d, 2, 3, 3), _each(d, 1, 2, 3), padding), d.flag()
    return (
        F.max_pool3d(x, *window, ceil_mode=ceil, data_format=layout),
        F.avg_pool3d(x, *window, ceil_mode=ceil, exclusive=d.flag(), data_format=layout),
        F.adaptive_avg_pool3d(x, _each(d, 1, 4, 3), layout),
    )


@pir_only
def lp_pool(d):
    layout, window = d.pick("NCHW", "NHWC"), (_each(d, 2, 3), _each(d, 1, 2), d.int(0, 1), d.flag())
    x = d.floats(1, d.size(3, 5), 4, 3, low=0.1)
    pooled = [F.lp_pool2d(x, power, *window, layout) for power in (d.float(0.5, 3), -1, float("inf"))]
    return *pooled, F.lp_pool1d(d.floats(1, 2, 6), d.pick(1, 2, 3), 2)


def with_indices(d):
    rank = d.pick(2, 3)
    x = d.ints(
        2, 2, d.size(4, 7), *[d.size(3, 5), 3][: rank - 1], dtype=d.pick("float32", "float64")
    )  # with ties
    sliding, adaptive = (
        (F.max_pool2d, F.adaptive_max_pool2d) if rank == 2 else (F.max_pool3d, F.adaptive_max_pool3d)
    )
    window = _each(d, 2, 3, rank), _each(d, 1, 3, rank), d.int(0, 1)
    return (
        *sliding(x, *window, return_mask=True, ceil_mode=d.flag()),
        *adaptive(x, _each(d, 1, 4, rank), return_mask=True),
    )


with_indices.draws = 6


@pir_only
def fractional(d):
    image, volume, u = (
        d.floats(1, 2, d.size(6, 9), 7),
        d.floats(1, 1, 5, d.size(5, 6), 6),
        d.float(0.05, 0.95),
    )
    return [
        result
        for kernel in (None, d.int(1, 2))
        for pool, x in ((F.fractional_max_pool2d, image), (F.fractional_max_pool3d, volume))
        for result in pool(x, _each(d, 2, 3, x.ndim - 2), kernel, u, return_mask=True)
    ]


@legacy_only
def pyramid(d):
    x = d.floats(2, 2, d.size(6, 8), d.pick(7, 8, 11))
    return [
        d.legacy_op("spp", {"X": x}, {"Out": "float32"}, pyramid_height=d.int(1, 3), pooling_type=kind)[0]
        for kind in ("max", "avg")
    ]


def unpool(d):
    image, volume = d.floats(d.size(), 2, 4, 5), d.floats(1, 2, 4, 2, 4)
    return (
        F.max_unpool2d(*F.max_pool2d(image, 2, return_mask=True), 2, output_size=[4, 5]),
        F.max_unpool2d(*F.max_pool2d(image, 3, 1, 1, return_mask=True), 3, 1, 1),
        F.max_unpool3d(*F.max_pool3d(volume, 2, return_mask=True), 2),
    )


def after_zero_padding(d):
    """A runtime may be tempted to merge the padding into the pool, where it would not count as zero."""
    x = F.pad(d.floats(1, 2, d.size(3, 5), 4, high=-1), [1, 1, 1, d.int(0, 3)])
    return d.each(F.max_pool2d, F.avg_pool2d)(x, 3, 2, d.int(0, 1))


def of_infinities(d):
    x = d.ints(1, 3, d.size(3, 5), 4, low=0, high=1, dtype=d.pick("float32", "float64")).log()
    return F.max_pool2d(x, _each(d, 1, 2), 1), F.adaptive_max_pool2d(x, 3)
