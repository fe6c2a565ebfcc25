"""Resizing images, and its gradients."""

from collections.abc import Callable

from graphferry.exporter.composites.nn import resampling, resizing
from graphferry.exporter.composites.nn.resampling import Taps
from graphferry.exporter.lowering import Emitter, Ints, Unsupported, Value
from graphferry.exporter.tensorflow import images
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.images import to_float_nchw
from graphferry.exporter.tensorflow.resize_axes import Axis, resized_axes
from graphferry.exporter.tensorflow.windows import from_nchw, in_nchw, to_nchw

_KERNELS = {
    "lanczos1": resampling.lanczos(1),
    "lanczos3": resampling.lanczos(3),
    "lanczos5": resampling.lanczos(5),
    "gaussian": resampling.GAUSSIAN,
    "box": resampling.BOX,
    "triangle": resampling.TRIANGLE,
    "keyscubic": resampling.KEYS_CUBIC,
    "mitchellcubic": resampling.MITCHELL_CUBIC,
}


@tf.rule("ResizeNearestNeighbor")
def nearest(op: Emitter, x: Value, size: Ints, *, align_corners: bool, half_pixel_centers: bool) -> Value:
    x = to_nchw(op, x)
    axes = resized_axes(op, op.Shape(x, start=2), size, align_corners, half_pixel_centers)
    return from_nchw(op, resizing.nearest(op, x, [axis.nearest(op) for axis in axes]))


@tf.rule("ResizeBilinear")
def bilinear(op: Emitter, x: Value, size: Ints, *, align_corners: bool, half_pixel_centers: bool) -> Value:
    return images.bilinear(op, x, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers)


@tf.rule("ResizeBicubic")
def bicubic(op: Emitter, x: Value, size: Ints, *, align_corners: bool, half_pixel_centers: bool) -> Value:
    x = to_float_nchw(op, x)
    axes = resized_axes(op, op.Shape(x, start=2), size, align_corners, half_pixel_centers)
    return from_nchw(op, resampling.resample(op, x, [axis.cubic_taps(op) for axis in axes]))


@tf.rule("ResizeArea")
def area(op: Emitter, x: Value, size: Ints, *, align_corners: bool) -> Value:
    x = to_float_nchw(op, x)
    axes = resized_axes(op, op.Shape(x, start=2), size, align_corners)
    taps = [resampling.covered(op, axis.new, axis.step(op), axis.old) for axis in axes]
    return from_nchw(op, resampling.resample(op, x, taps))


def _scaled_taps(
    op: Emitter, old: Value, new: Value, scale: Value, translation: Value, kernel_type: str, antialias: bool
) -> list[Taps]:
    if kernel_type.lower() not in _KERNELS:
        raise Unsupported(f"has kernel_type={kernel_type!r}")
    by_axis = []
    for i in range(2):
        size, step = op.Gather(old, i), op.Reciprocal(op.Gather(scale, i))
        pixels = op.cast(op.Range(0, op.Gather(new, i), 1), "float32")
        centres = (pixels + 0.5) * step - step * op.Gather(translation, i)
        stretch = op.Max(step, 1) if antialias else op.constant(1, "float32")
        sources, weights = resampling.filtered(op, centres, size, _KERNELS[kernel_type.lower()], stretch)
        is_outside = (centres < 0) | (centres > op.cast(size, "float32"))
        by_axis.append(Taps(sources, op.Where(op.Unsqueeze(is_outside, [1]), 0, weights)))
    return by_axis


@tf.rule("ScaleAndTranslate")
def scale_and_translate(
    op: Emitter, x: Value, size: Ints, scale: Value, translation: Value, *, kernel_type: str, antialias: bool
) -> Value:
    x = to_float_nchw(op, x)
    taps = _scaled_taps(op, op.Shape(x, start=2), size, scale, translation, kernel_type, antialias)
    return from_nchw(op, resampling.resample(op, x, taps))


@tf.rule("ScaleAndTranslateGrad")
def scale_and_translate_gradient(
    op: Emitter,
    gradient: Value,
    x: Value,
    scale: Value,
    translation: Value,
    *,
    kernel_type: str,
    antialias: bool,
) -> Value:
    old, new = (op.Shape(image, start=1, end=3) for image in (x, gradient))
    taps = _scaled_taps(op, old, new, scale, translation, kernel_type, antialias)
    return in_nchw(op, gradient, "NHWC", lambda y: resampling.resample_transposed(op, y, taps, old))


def _gradient_rule(op_type: str, taps_of: Callable[[Axis, Emitter], Taps]) -> None:
    @tf.rule(op_type)
    def resize_gradient(
        op: Emitter, gradient: Value, original: Value, *, align_corners: bool, half_pixel_centers: bool
    ) -> Value:
        """`original` is the image, or only its size."""
        is_size = op_type == "ResizeNearestNeighborGrad"
        old = op.ints(original) if is_size else op.Shape(original, start=1, end=3)
        axes = resized_axes(op, old, op.Shape(gradient, start=1, end=3), align_corners, half_pixel_centers)
        y = resampling.resample_transposed(
            op, to_nchw(op, gradient), [taps_of(axis, op) for axis in axes], old
        )
        return from_nchw(op, y if is_size else op.cast(y, original.dtype))


_gradient_rule("ResizeNearestNeighborGrad", Axis.nearest_taps)
_gradient_rule("ResizeBilinearGrad", Axis.linear_taps)
_gradient_rule("ResizeBicubicGrad", Axis.cubic_taps)
