"""Resizing images."""

from collections.abc import Sequence
from dataclasses import dataclass

from graphferry.exporter.composites.nn import resampling, resizing
from graphferry.exporter.composites.tensor.layout import channels_first
from graphferry.exporter.lowering import Emitter, Ints, Unsupported, Value
from graphferry.exporter.paddle.dialects import legacy, pir, release
from graphferry.ir.onnx.emit.control_flow import branch

_SLOTS = "X, OutSize, SizeTensor, Scale -> Out"


@dataclass(frozen=True)
class _Resizing:
    """How the spatial axes of a channels-first image change."""

    x: Value
    sizes: Value
    scales: Value | None  # where these are given, they set the coordinates, and the sizes only the ends
    align_corners: bool

    def step(self, op: Emitter, axis: int) -> Value:
        """Return how far apart two new pixels lie in the old image."""
        old, new = op.cast(op.size(self.x, axis), "float32"), op.cast(self.count(op, axis), "float32")
        if self.align_corners:
            return (old - 1) / op.Max(new - 1, 1)
        if self.scales is None:
            return old / new
        # Paddle copies a picture whose size does not change, whatever the scale.
        is_same = op.ReduceMin(op.Equal(op.Shape(self.x, start=2), self.sizes), keepdims=0)
        return op.Where(is_same, 1, op.cast(1 / op.Gather(self.scales, axis - 2), "float32"))

    def count(self, op: Emitter, axis: int) -> Value:
        return op.Gather(self.sizes, axis - 2)

    def pixels(self, op: Emitter, axis: int) -> Value:
        return op.cast(op.Range(0, self.count(op, axis), 1), "float32")

    def nearest(self, op: Emitter) -> Value:
        if self.scales is not None and resizing.are_powers_of_two(self.scales) and not self.align_corners:
            return resizing.repeat_pixels(op, self.x, self.scales)
        sources = [self.pixels(op, axis) * self.step(op, axis) for axis in range(2, self.x.rank)]
        if self.align_corners:
            sources = [op.cast(source, "float64") + 0.5 for source in sources]
        return resizing.nearest(op, self.x, sources)

    def linear(self, op: Emitter, align_mode: int) -> Value:
        # An axis resized to 1 takes its first element, but from 3.3 on its middle, except in two dimensions.
        centres = "half_pixel" if release(op) >= (3, 3) and self.x.rank != 4 else "pytorch_half_pixel"
        coordinates = "align_corners" if self.align_corners else "asymmetric" if align_mode else centres
        scales = None if self.align_corners else self.scales

        def resized() -> list[Value]:
            return [resizing.linear(op, self.x, self.sizes, scales, coordinates)]

        if scales is None or not _scales_in_float64(op) or _are_short(scales):
            return resized()[0]
        # Resize works its sizes out in float32, which now and then gives one pixel more or less.
        sizes = resizing.scaled_sizes(op, self.x, op.cast(scales, "float32"))
        agree = op.ReduceMin(op.Equal(sizes, self.sizes), keepdims=0)
        y: Value = branch(op, agree, resized, lambda: [self._linear_by_taps(op, coordinates)])[0]
        return y

    def _linear_by_taps(self, op: Emitter, coordinates: str) -> Value:
        taps = []
        for axis in range(2, self.x.rank):
            step, pixels = self.step(op, axis), self.pixels(op, axis)
            if coordinates == "pytorch_half_pixel":
                step = op.Where(self.count(op, axis) > 1, step, 0)
            sources = pixels * step if coordinates == "asymmetric" else (pixels + 0.5) * step - 0.5
            taps.append(resampling.around(op, sources, op.size(self.x, axis), resampling.TRIANGLE))
        return resampling.resample(op, self.x, taps)

    def cubic(self, op: Emitter) -> Value:
        taps = []
        for axis in (2, 3):
            step, pixels = self.step(op, axis), self.pixels(op, axis)
            step = op.Where(self.count(op, axis) > 1, step, 0)
            sources = pixels * step if self.align_corners else (pixels + 0.5) * step - 0.5
            taps.append(resampling.around(op, sources, op.size(self.x, axis), resampling.SHARP_CUBIC))
        return resampling.resample(op, self.x, taps)

    def antialiased(self, op: Emitter, kernel: resampling.Kernel) -> Value:
        taps = []
        for axis in (2, 3):
            step = self.step(op, axis)
            if self.align_corners:
                step = op.Where(self.count(op, axis) > 1, step, 0)
            centres = (self.pixels(op, axis) + 0.5) * step
            taps.append(resampling.filtered(op, centres, op.size(self.x, axis), kernel, op.Max(step, 1)))
        return resampling.resample(op, self.x, taps)


def _scales_in_float64(op: Emitter) -> bool:
    return release(op) >= (3, 3)


def _are_short(scales: Value) -> bool:
    """Whether these are multiples of 1/64, whose products with sizes are exact even in float32."""
    return scales.constant is not None and not (scales.constant * 64 % 1).any()


def _register(pir_types: str, legacy_types: str, *, antialias: bool) -> None:
    @pir.rule(pir_types)
    @legacy.rule(legacy_types, _SLOTS, data_format="data_layout")
    def interpolate(
        op: Emitter,
        x: Value,
        out_size: Ints | None = None,
        size_list: Ints | None = None,
        scale_tensor: Value | None = None,
        *,
        interp_method: str = "bilinear",
        out_d: int = -1,
        out_h: int = -1,
        out_w: int = -1,
        scale: Sequence[float] | float = (),
        align_corners: bool = True,
        align_mode: int = 1,
        data_format: str = "NCHW",
    ) -> Value:
        # The operators of 1.x have one scale, which only gives the sizes.
        is_first_version = not isinstance(scale, Sequence)
        factors = scale if isinstance(scale, Sequence) else [scale]
        width = "float64" if _scales_in_float64(op) else "float32"
        if scale_tensor is None and factors and min(factors) > 0:
            scale_tensor = op.constant(factors, width)
        given = out_size if size_list is None else size_list
        if scale_tensor is not None and size_list is None and out_size is not None and not is_first_version:
            raise Unsupported("is given both a size and a scale")

        def resize(x: Value) -> Value:
            scales, sizes = None, op.ints([out_d, out_h, out_w][2 - x.rank :]) if given is None else given
            if scale_tensor is not None and given is None:
                scales = op.Expand(scale_tensor, [x.rank - 2])
                sizes = resizing.scaled_sizes(op, x, op.cast(scales, width))
            change = _Resizing(x, sizes, None if is_first_version else scales, align_corners)
            if antialias:
                return change.antialiased(
                    op, resampling.KEYS_CUBIC if interp_method == "bicubic" else resampling.TRIANGLE
                )
            if interp_method == "bicubic":
                return change.cubic(op)
            return change.nearest(op) if interp_method == "nearest" else change.linear(op, align_mode)

        return channels_first(op, x, data_format.endswith("C"), resize)


_TYPES = "nearest_interp linear_interp bilinear_interp trilinear_interp bicubic_interp"
_register(_TYPES, f"{_TYPES} {_TYPES.replace('_interp', '_interp_v2')}", antialias=False)
_register("interp_antialias", "", antialias=True)
