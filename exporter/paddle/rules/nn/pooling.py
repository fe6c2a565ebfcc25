"""Pooling and unpooling."""

import math

from graphferry.exporter.composites.nn import pooling, pooling_ranges
from graphferry.exporter.composites.nn.padding import Window, pad_spatial
from graphferry.exporter.composites.tensor.layout import channels_first
from graphferry.exporter.lowering import Const, Emitter, Ints, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir
from graphferry.exporter.paddle.windows import Sizes, window_of
from graphferry.ir.types import as_dtype, lowest


def _rounded(window: Window, x: Value, ceil_mode: bool) -> Window:
    if ceil_mode and window.pads is None and any(map(int.__lt__, window.kernel, window.strides)):
        raise Unsupported("combines ceil_mode with SAME padding and a stride longer than its window")
    return pooling.rounded_up(window, x.shape[2:]) if ceil_mode else window


def _floored(op: Emitter, maxima: Value) -> Value:
    """Paddle starts every maximum from the lowest float32."""
    return op.Max(maxima, lowest(as_dtype("float32"))) if maxima.dtype == "float64" else maxima


@pir.rule("pool2d pool3d")
@legacy.rule("pool2d pool3d", "X, ksize -> Out")
def pool(
    op: Emitter,
    x: Value,
    kernel: Ints | None = None,
    *,
    pooling_type: str,
    kernel_size: Ints | None = None,
    strides: Sizes = (),
    paddings: Sizes = (),
    ceil_mode: bool = False,
    exclusive: bool = True,
    global_pooling: bool = False,
    adaptive: bool = False,
    padding_algorithm: str = "EXPLICIT",
    data_format: str = "NCHW",
) -> Value:
    """The window's size is an operand in two dimensions, and an attribute in three."""
    sizes = kernel_size if kernel is None else kernel
    if pooling_type not in ("avg", "max") or sizes is None:
        raise Unsupported(f"has pooling_type={pooling_type!r}, or no window")
    average = pooling_type == "avg"

    def slide(x: Value) -> Value:
        if global_pooling:
            return pooling.global_pool(op, x, average=average)
        if adaptive and not average:
            raise Unsupported(
                "is an adaptive maximum, which Paddle itself computes with the wrong windows",
                "Use paddle.nn.AdaptiveMaxPool2D, and save the model again",
            )
        if adaptive:
            return pooling.adaptive_pool(op, x, sizes, average=average)
        if sizes.constant is None:
            raise Unsupported(
                "needs a window of a constant size", "Fix the inputs' shapes:  --shape NAME=1,3,224,224"
            )
        stated = window_of(sizes.constant.tolist(), strides, (), paddings, padding_algorithm)
        window = _rounded(stated, x, ceil_mode)
        if not average:
            return pooling.max_pool(op, x, window)
        # Paddle counts as much padding at the end as there is at the start.
        starts = op.Slice(stated.computed_pads(op, x), [0], [x.rank - 2])
        return pooling.average_pool(op, x, window, None if exclusive else op.ints(starts, starts))

    y = channels_first(op, x, data_format.endswith("C"), slide)
    return y if average else _floored(op, y)


@pir.rule("lp_pool2d", ignores="exclusive")
def lp_pool(
    op: Emitter,
    x: Value,
    *,
    kernel_size: Const[list[int]],
    norm_type: float,
    pooling_type: str = "lp",
    strides: Sizes = (),
    paddings: Sizes = (),
    ceil_mode: bool = False,
    global_pooling: bool = False,
    adaptive: bool = False,
    padding_algorithm: str = "EXPLICIT",
    data_format: str = "NCHW",
) -> Value:
    if pooling_type != "lp" or global_pooling or adaptive:
        raise Unsupported("is global or adaptive, or has a pooling_type other than 'lp'")

    def slide(x: Value) -> Value:
        window = _rounded(window_of(kernel_size, strides, (), paddings, padding_algorithm), x, ceil_mode)
        if norm_type == math.inf:
            return _floored(op, pooling.max_pool(op, x, window))
        # Paddle raises the values themselves, not their sizes.
        powers = pad_spatial(op, op.Pow(x, op.constant(norm_type, x.dtype)), window.computed_pads(op, x))
        means = pooling.average_pool(op, powers, window_of(kernel_size, strides, (), (), "VALID"))
        return op.Pow(means * math.prod(kernel_size), op.constant(1 / norm_type, x.dtype))

    return channels_first(op, x, data_format.endswith("C"), slide)


@pir.rule("max_pool2d_with_index max_pool3d_with_index")
@legacy.rule("max_pool2d_with_index max_pool3d_with_index", "X -> Out, Mask", kernel_size="ksize")
def max_pool_with_index(
    op: Emitter,
    x: Value,
    *,
    kernel_size: Sizes,
    strides: Sizes = (),
    paddings: Sizes = (),
    global_pooling: bool = False,
    adaptive: bool = False,
    ceil_mode: bool = False,
) -> tuple[Value, Value]:
    if global_pooling or adaptive:
        counts = op.ints([1] * len(kernel_size) if global_pooling else kernel_size)
        y = pooling.adaptive_pool(op, x, counts, average=False)
        places = pooling_ranges.places_of_maxima(op, x, pooling_ranges.adaptive(op, x, counts))
    else:
        window = _rounded(window_of(kernel_size, strides, (), paddings, "EXPLICIT"), x, ceil_mode)
        y, places = pooling.max_pool(op, x, window), pooling.places_of_maxima(op, x, window)
    return _floored(op, y), op.cast(places, "int32")


@pir.rule("fractional_max_pool2d fractional_max_pool3d", ignores="return_mask")
def fractional_max_pool(
    op: Emitter, x: Value, *, output_size: Sizes, kernel_size: Sizes = (), random_u: float = 0.0
) -> tuple[Value, Value]:
    if not random_u:
        raise Unsupported(
            "draws its regions at random", "Give the layer a `random_u`, and save the model again"
        )
    kernel = kernel_size or [0] * len(output_size)
    ranges = [
        _fractional_ranges(op, op.size(x, axis), count, taps, op.constant(random_u, "float32"))
        for axis, (count, taps) in enumerate(zip(output_size, kernel, strict=True), 2)
    ]
    return pooling_ranges.pool(op, x, ranges, average=False), op.cast(
        pooling_ranges.places_of_maxima(op, x, ranges), "int32"
    )


def _fractional_ranges(
    op: Emitter, size: Value, count: int, taps: int, phase: Value
) -> pooling_ranges.Ranges:
    """Regions overlap if they have a number of `taps`. Otherwise each ends where the next starts."""
    step = op.cast(size - taps, "float32") / (count - bool(taps))
    if not taps:  # No region may grow by more than one pixel.
        shortest = size / count
        first, last = op.cast(shortest + 2, "float32"), op.cast(size + 1 - shortest, "float32")
        phase = phase * op.Min(first / step - 1, last / step - (count - 1))

    def bounds(first: int) -> Value:
        steps = op.constant(range(first, first + count), "float32")
        return op.cast((steps + phase) * step, "int64") - op.cast(phase * step, "int64")

    starts = bounds(0) if count > 1 else op.ints(0)
    return pooling_ranges.Ranges(starts, starts + taps if taps else bounds(1))


@legacy.rule("spp", "X -> Out")
def pyramid_pool(op: Emitter, x: Value, *, pyramid_height: int, pooling_type: str) -> Value:
    def ranges(size: Value, count: int) -> pooling_ranges.Ranges:
        taps = (size + (count - 1)) / count
        starts = op.Range(0, count, 1) * taps - (taps * count - size + 1) / 2
        return pooling_ranges.Ranges(starts, starts + taps)

    levels = [
        pooling_ranges.pool(
            op, x, [ranges(op.size(x, axis), 2**level) for axis in (2, 3)], average=pooling_type == "avg"
        )
        for level in range(pyramid_height)
    ]
    return op.Concat(*(op.Flatten(level, axis=1) for level in levels), axis=1)


@pir.rule("unpool", paddings="padding")
@pir.rule("unpool3d")
@legacy.rule("unpool unpool3d", "X, Indices, output_size -> Out")
def unpool(
    op: Emitter,
    x: Value,
    places: Value,
    size: Ints | None = None,
    *,
    ksize: Sizes,
    strides: Sizes = (),
    paddings: Sizes = (),
    output_size: Ints | None = None,
    data_format: str = "NCHW",
    unpooling_type: str = "max",
) -> Value:
    """The result's size is an operand in two dimensions, and an attribute in three. 1.x has neither."""
    if data_format.endswith("C") or unpooling_type != "max":
        raise Unsupported(f"has data_format={data_format!r} and unpooling_type={unpooling_type!r}")
    size = output_size if size is None else size
    if size is None:
        size = (op.Shape(x, start=2) - 1) * strides - 2 * op.ints(paddings) + ksize
    return pooling_ranges.unpool(op, x, places, size)
