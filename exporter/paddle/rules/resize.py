"""Resizing and resampling."""

from collections.abc import Sequence

from graphferry.exporter.helpers import resizing
from graphferry.exporter.helpers.layout import channels_first
from graphferry.exporter.helpers.maths import round_half_away
from graphferry.exporter.lowering import Emitter, Ints, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir, release


@pir.rule("nearest_interp linear_interp bilinear_interp trilinear_interp")
@legacy.rule(
    "nearest_interp_v2 linear_interp_v2 bilinear_interp_v2 trilinear_interp_v2",
    "X, OutSize, SizeTensor, Scale -> Out",
    data_format="data_layout",
)
def interpolate(
    op: Emitter,
    x: Value,
    out_size: Ints | None = None,
    size_list: Ints | None = None,
    scale_tensor: Value | None = None,
    *,
    interp_method: str,
    out_d: int = -1,
    out_h: int = -1,
    out_w: int = -1,
    scale: Sequence[float] = (),
    align_corners: bool = True,
    align_mode: int = 1,
    data_format: str = "NCHW",
) -> Value:
    spatial_rank = x.rank - 2
    if scale_tensor is None and scale and min(scale) > 0:
        scale_tensor = op.constant(scale, "float32")
    scales = (
        None if scale_tensor is None or size_list is not None else op.Expand(scale_tensor, [spatial_rank])
    )
    if scales is not None and out_size is not None:
        raise Unsupported("is given both a size and a scale")
    given = size_list if size_list is not None else out_size

    def resize(x: Value) -> Value:
        if scales is not None:
            sizes = resizing.scaled_sizes(op, x, scales)
        else:
            sizes = op.ints([out_d, out_h, out_w][-spatial_rank:]) if given is None else given
        if interp_method == "nearest":
            return _nearest(op, x, sizes, scales, align_corners)
        # An axis resized to 1 takes its first element, but from 3.3 on its middle, except in two dimensions.
        centres = "half_pixel" if release(op) >= (3, 3) and spatial_rank != 2 else "pytorch_half_pixel"
        coordinates = "align_corners" if align_corners else "asymmetric" if align_mode else centres
        exact_scales = None if align_corners else scales
        return resizing.interpolate(
            op, x, sizes, exact_scales, mode="linear", coordinate_transformation_mode=coordinates
        )

    return channels_first(op, x, data_format.endswith("C"), resize)


def _nearest(op: Emitter, x: Value, sizes: Value, scales: Value | None, align_corners: bool) -> Value:
    if scales is not None and resizing.are_powers_of_two(scales) and not align_corners:
        return resizing.repeat_pixels(op, x, scales)

    def source_of(axis: int, positions: Value) -> Value:
        old, new = op.cast(op.size(x, axis), "float32"), op.cast(op.Gather(sizes, axis - 2), "float32")
        if align_corners:
            return op.cast(op.cast(positions, "float32") * ((old - 1) / op.Max(new - 1, 1)), "float64") + 0.5
        ratio = old / new if scales is None else 1 / op.cast(op.Gather(scales, axis - 2), "float32")
        # Paddle copies a picture whose size does not change, whatever the scale.
        is_same = op.ReduceMin(op.Equal(op.Shape(x, start=2), sizes), keepdims=0)
        return op.cast(positions, "float32") * (ratio if scales is None else op.Where(is_same, 1, ratio))

    return resizing.nearest(op, x, sizes, source_of)


@pir.rule("grid_sample")
@legacy.rule("grid_sampler", "X, Grid -> Output")
def grid_sample(
    op: Emitter,
    x: Value,
    grid: Value,
    *,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = True,
) -> Value:
    if mode == "bilinear":
        return op.GridSample(x, grid, mode="linear", padding_mode=padding_mode, align_corners=align_corners)
    if mode != "nearest":
        raise Unsupported(f"has mode={mode!r}")
    # Pick the pixels here, because Paddle and ONNX round halves differently.
    sizes = op.cast(op.Gather(op.Shape(x), list(range(x.rank - 1, 1, -1))), grid.dtype)
    span, margin = (sizes - 1, 0.0) if align_corners else (sizes, 0.5)
    unrolled = (grid + 1) * 0.5 * span
    if padding_mode == "reflection":
        folded = op.Mod(op.Abs(unrolled), op.Max(2 * span, 1), fmod=1)
        unrolled = op.Min(folded, 2 * span - folded)
    pixels = unrolled - margin if padding_mode == "zeros" else op.Max(op.Min(unrolled - margin, sizes - 1), 0)
    nearest = op.Round(pixels) if release(op) >= (3, 2) else round_half_away(op, pixels)
    return op.GridSample(x, (2 * nearest + 1) / sizes - 1, mode="nearest")
