"""Resizing, cropping and recolouring images."""

from typing import Any

from graphferry.exporter.composites.math.reductions import Over
from graphferry.exporter.composites.tensor import slicing
from graphferry.exporter.composites.tensor.layout import moved
from graphferry.exporter.keras import images
from graphferry.exporter.keras.dialect import keras_version
from graphferry.exporter.keras.functions import applied, function, tensor, wrappers
from graphferry.exporter.keras.images import as_nhwc
from graphferry.exporter.keras.promotion import as_float, limits, saturate_cast
from graphferry.exporter.keras.windows import Sizes, per_axis
from graphferry.exporter.lowering import Emitter, Ints, Unsupported, Value
from graphferry.exporter.tensorflow.raw_ops import raw_op
from graphferry.ir.types import as_dtype, is_float

_GREY = (0.2989, 0.587, 0.114)
_SAMPLING = "images size; align_corners half_pixel_centers"

wrappers(
    {
        "tf.compat.v1.image.resize_bicubic": f"ResizeBicubic {_SAMPLING}",
        "tf.compat.v1.image.resize_bilinear": f"ResizeBilinear {_SAMPLING}",
        "tf.compat.v1.image.resize_nearest_neighbor": f"ResizeNearestNeighbor {_SAMPLING}",
        "tf.image.crop_and_resize": "CropAndResize x boxes box_indices crop_size; method extrapolation_value",
        "tf.nn.depth_to_space": "DepthToSpace input; block_size data_format",
        "tf.nn.space_to_depth": "SpaceToDepth input; block_size data_format",
    }
)


@function("ops.Resize", ignores="fill_mode")
def resize(
    op: Emitter,
    x: Value,
    *,
    size: list[int],
    interpolation: str = "bilinear",
    antialias: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    fill_value: float = 0,
    data_format: str | None = None,
) -> Value:
    def resized(batch: Value) -> Value:
        if crop_to_aspect_ratio:
            batch = images.cropped_to_aspect_ratio(op, batch, size)
        elif pad_to_aspect_ratio:
            batch = images.padded_to_aspect_ratio(op, batch, size, fill_value)
        return images.resize(op, batch, op.ints(size), interpolation, antialias)

    return images.in_own_dtype(op, as_nhwc(op, x, data_format, resized), x)


@function("tf.image.resize")
def tf_resize(
    op: Emitter,
    x: Any,
    size: Ints,
    method: str = "bilinear",
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
) -> Value:
    x = tensor(op, x)
    if preserve_aspect_ratio:
        old = op.cast(op.Shape(x, start=-3, end=-1), "float32")
        size = op.cast(op.Round(op.ReduceMin(op.cast(size, "float32") / old) * old), "int64")
    return as_nhwc(op, x, None, lambda batch: images.resize(op, batch, size, method, antialias))


def _on_pixels(types: str, op_type: str) -> None:
    @function(types)
    def recolour(op: Emitter, x: Value, *, data_format: str | None = None) -> Value:
        return as_nhwc(op, x, data_format, lambda batch: raw_op(op, op_type, batch))


_on_pixels("ops.RGBToHSV tf.image.rgb_to_hsv", "RGBToHSV")
_on_pixels("ops.HSVToRGB tf.image.hsv_to_rgb", "HSVToRGB")


def _on_blocks(op_type: str) -> None:
    @function(f"ops.{op_type}")
    def rearrange(op: Emitter, x: Value, *, block_size: int, data_format: str | None = None) -> Value:
        return as_nhwc(op, x, data_format, lambda batch: raw_op(op, op_type, batch, block_size=block_size))


_on_blocks("DepthToSpace")
_on_blocks("SpaceToDepth")


@function("tf.image.convert_image_dtype")
def convert_image_dtype(op: Emitter, x: Value, dtype: str, saturate: bool = False) -> Value:
    """Floats run from 0 to 1, and integers up to their largest."""
    new = as_dtype(dtype)
    if x.dtype == new or (is_float(x.dtype) and is_float(new)):
        return op.cast(x, new)
    if is_float(new):
        return op.cast(x, new) * (1 / limits(x.dtype)[1])
    if not is_float(x.dtype):
        raise Unsupported("converts between two kinds of integer", "Convert to float32 in between")
    scaled = x * (limits(new)[1] + 0.5)
    return saturate_cast(op, scaled, new) if saturate else op.cast(scaled, new)


def _grey(op: Emitter, x: Value) -> Value:
    return op.MatMul(x, op.constant([[weight] for weight in _GREY], x.dtype))


@function("tf.image.rgb_to_grayscale")
def tf_to_grayscale(op: Emitter, x: Value) -> Value:
    return convert_image_dtype(op, _grey(op, convert_image_dtype(op, x, "float32")), x.dtype.name)


@function("ops.RGBToGrayscale")
def to_grayscale(op: Emitter, x: Value, *, data_format: str | None = None) -> Value:
    def grey(batch: Value) -> Value:
        if keras_version(op) < (3, 4):
            return tf_to_grayscale(op, batch)
        return batch if batch.shape[-1] == 1 else op.cast(_grey(op, as_float(op, batch)), x.dtype)

    return as_nhwc(op, x, data_format, grey)


function("tf.image.grayscale_to_rgb")(lambda op, x: op.Concat(x, x, x, axis=-1))
function("tf.image.flip_left_right")(lambda op, x: slicing.flip(op, x, op.ints(-2)))
function("tf.image.flip_up_down")(lambda op, x: slicing.flip(op, x, op.ints(-3)))
function("tf.image.transpose")(lambda op, x: moved(op, x, -3, -2))


@function("tf.image.per_image_standardization")
def standardize(op: Emitter, x: Value) -> Value:
    x, image = op.cast(x, "float32"), Over(op, [-3, -2, -1], keepdims=True)
    least = op.Reciprocal(op.Sqrt(op.cast(image.count(x), "float32")))
    return (x - image.mean(x)) / op.Max(op.Sqrt(image.variance(x)), least)


def _margins(op: Emitter, before: Any, after: Any, total: Any) -> tuple[Value, Value]:
    """Two of the three are given."""
    before = total - op.ints(after) if before is None else op.ints(before)
    return before, total - before if after is None else op.ints(after)


@function("ops.PadImages")
@function("tf.image.pad_to_bounding_box", top_padding="offset_height", left_padding="offset_width")
def pad_images(
    op: Emitter,
    x: Value,
    *,
    top_padding: Ints | None = None,
    left_padding: Ints | None = None,
    bottom_padding: Ints | None = None,
    right_padding: Ints | None = None,
    target_height: Ints | None = None,
    target_width: Ints | None = None,
    data_format: str | None = None,
) -> Value:
    def padded(batch: Value) -> Value:
        rows = None if target_height is None else target_height - op.size(batch, 1)
        columns = None if target_width is None else target_width - op.size(batch, 2)
        top, bottom = _margins(op, top_padding, bottom_padding, rows)
        left, right = _margins(op, left_padding, right_padding, columns)
        return op.Pad(batch, op.ints(0, top, left, 0, 0, bottom, right, 0))

    return as_nhwc(op, x, data_format, padded)


@function("ops.CropImages")
@function("tf.image.crop_to_bounding_box", top_cropping="offset_height", left_cropping="offset_width")
def crop_images(
    op: Emitter,
    x: Value,
    *,
    top_cropping: Ints | None = None,
    left_cropping: Ints | None = None,
    bottom_cropping: Ints | None = None,
    right_cropping: Ints | None = None,
    target_height: Ints | None = None,
    target_width: Ints | None = None,
    data_format: str | None = None,
) -> Value:
    def cropped(batch: Value) -> Value:
        rows = None if target_height is None else op.size(batch, 1) - target_height
        columns = None if target_width is None else op.size(batch, 2) - target_width
        top, bottom = _margins(op, top_cropping, bottom_cropping, rows)
        left, right = _margins(op, left_cropping, right_cropping, columns)
        ends = op.Shape(batch, start=1, end=3) - op.ints(bottom, right)
        return op.Slice(batch, op.ints(top, left), ends, [1, 2])

    return as_nhwc(op, x, data_format, cropped)


@function("tf.image.resize_with_crop_or_pad")
def crop_or_pad(op: Emitter, x: Value, target_height: Ints, target_width: Ints) -> Value:
    """Both keep the centre, and leave an odd pixel to the end."""
    old, new = op.Shape(x, start=-3, end=-1), op.ints(target_height, target_width)
    starts, missing = op.Max(old - new, 0) / 2, op.Max(new - old, 0)
    axes = [x.rank - 3, x.rank - 2]
    cropped = op.Slice(x, starts, starts + new, axes)
    return op.Pad(cropped, op.ints(missing / 2, missing - missing / 2), None, axes)


@function("tf.image.extract_patches")
def tf_extract_patches(op: Emitter, x: Value, sizes: Any, strides: Any, rates: Any, padding: str) -> Any:
    return raw_op(op, "ExtractImagePatches", x, ksizes=sizes, strides=strides, rates=rates, padding=padding)


@function("ops.ExtractPatches")
def extract_patches(
    op: Emitter,
    x: Value,
    *,
    size: Sizes,
    strides: Sizes | None = None,
    dilation_rate: Sizes = 1,
    padding: str = "valid",
    data_format: str | None = None,
) -> Value:
    if len(per_axis(size, 2)) != 2:
        raise Unsupported("takes patches of a volume")
    window, hops, rates = ([1, *per_axis(sizes, 2), 1] for sizes in (size, strides or size, dilation_rate))
    return as_nhwc(
        op, x, data_format, lambda batch: tf_extract_patches(op, batch, window, hops, rates, padding.upper())
    )


@function("ops.AffineTransform")
def affine_transform(
    op: Emitter,
    x: Any,
    transform: Any,
    *,
    interpolation: str = "bilinear",
    fill_mode: str = "constant",
    fill_value: float = 0,
    data_format: str | None = None,
) -> Value:
    transforms = op.Reshape(tensor(op, transform, "float32"), [-1, 8])
    modes = {"interpolation": interpolation.upper(), "fill_mode": fill_mode.upper()}

    def transformed(batch: Value) -> Any:
        size = op.Shape(batch, start=1, end=3)
        return applied(op, "ImageProjectiveTransformV3", batch, transforms, size, fill_value, **modes)

    return as_nhwc(op, tensor(op, x), data_format, transformed)
