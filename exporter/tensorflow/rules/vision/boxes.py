"""Cropping, warping and drawing on channels-last images."""

from collections.abc import Callable
from typing import Any

from graphferry.custom_ops.ops.image.warping import Border
from graphferry.exporter.composites.math import randomness
from graphferry.exporter.composites.tensor.layout import with_size, with_trailing_axes
from graphferry.exporter.lowering import Emitter, Ints, Unsupported, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.ir.onnx.emit.control_flow import repeat

# Yellow, blue, red, lime, purple, olive, maroon, navy, aqua and fuchsia.
_PALETTE = (
    (1, 1, 0, 1), (0, 0, 1, 1), (1, 0, 0, 1), (0, 1, 0, 1), (0.5, 0, 0.5, 1),
    (0.5, 0.5, 0, 1), (0.5, 0, 0, 1), (0, 0, 0.5, 1), (0, 1, 1, 1), (1, 0, 1, 1),
)  # fmt: skip


def _sampled(
    op: Emitter, name: str, x: Value, *places: Value, size: Value, fill: Value, **attributes: Any
) -> Value:
    settings = op.cast(size, "int32"), op.Reshape(op.cast(fill, "float32"), [1])
    (y,) = op.custom(name, op.cast(x, "float32"), *places, *settings, **attributes)
    return op.reshape(y, op.size(places[0], 0), size, op.size(x, 3))  # which may be known at export


@tf.rule("CropAndResize")
def crop_and_resize(
    op: Emitter,
    x: Value,
    boxes: Value,
    box_images: Value,
    size: Ints,
    *,
    method: str,
    extrapolation_value: float,
) -> Value:
    # Without boxes, TensorFlow takes any empty shape for these.
    places = op.Reshape(boxes, [-1, 4]), op.Reshape(box_images, [-1])
    fill = op.constant(extrapolation_value, "float32")
    return _sampled(op, "CropAndResize", x, *places, size=size, fill=fill, nearest=method == "nearest")


@tf.rule("ImageProjectiveTransformV2 ImageProjectiveTransformV3")
def projective_transform(
    op: Emitter,
    x: Value,
    transforms: Value,
    size: Ints,
    fill_value: Value | None = None,
    *,
    interpolation: str,
    fill_mode: str,
) -> Value:
    if interpolation not in ("NEAREST", "BILINEAR") or fill_mode not in Border.__members__:
        raise Unsupported(f"has interpolation={interpolation!r} and fill_mode={fill_mode!r}")
    transforms = op.Expand(transforms, op.ints(op.size(x, 0), 8))
    fill = op.constant(0, x.dtype) if fill_value is None else op.cast(fill_value, x.dtype)

    def warped(images: Value, fill: Value) -> Value:
        options = {"nearest": interpolation == "NEAREST", "border": int(Border[fill_mode])}
        return _sampled(op, "ProjectiveTransform", images, transforms, size=size, fill=fill, **options)

    if interpolation == "BILINEAR" or x.dtype not in ("int32", "int64", "float64"):
        return op.cast(warped(x, fill), x.dtype)
    # float32 would round these pixels, so it is their rows and columns that move.
    rows, columns = (op.Range(0, op.size(x, axis), 1) for axis in (1, 2))
    places = op.Reshape(rows, [-1, 1, 1]) * [1, 0] + op.Reshape(columns, [-1, 1]) * [0, 1]
    sources = warped(op.Expand(places, op.ints(op.size(x, 0), 1, 1, 1)), op.constant(-1))
    return op.GatherND(op.Pad(x, [0, 0, 0, 0, 0, 1, 1, 0], fill), op.cast(sources, "int64"), batch_dims=1)


def _noise(op: Emitter, kind: str, x: Value, shape: Value) -> Value:
    """Noise stays within the range of its image, or if Gaussian of its channel."""
    axes = [1, 2, 3] if kind == "uniform" else [1, 2]
    low, high = op.ReduceMin(x, axes), op.ReduceMax(x, axes)
    if kind == "uniform":
        return low + randomness.uniform(op, shape, x.dtype) * (high - low)
    mean = op.ReduceMean(x, axes)
    deviation = op.Sqrt(op.ReduceMean((x - mean) * (x - mean), axes))
    return op.Max(op.Min(mean + randomness.normal(op, shape, x.dtype) * deviation, high), low)


def _windows(op: Emitter, x: Value, corners: Value, size: Value) -> tuple[Value, Value]:
    """Cut a window from each image, and say which of its pixels are inside."""
    inside = op.constant(True)
    for axis in (1, 2):
        places = op.Gather(corners, [axis - 1], axis=1) + op.Range(0, op.Gather(size, axis - 1), 1)
        places = op.Unsqueeze(places, [3 - axis, 3])
        nearest = op.Clip(places, 0, op.size(x, axis) - 1)
        inside &= op.Equal(places, nearest)
        x = op.GatherElements(x, op.Expand(nearest, with_size(op, x, axis, 1)), axis=axis)
    return x, inside


def _glimpse_rule(*, always_around_offset: bool) -> Callable[..., Value]:
    """In the second version an offset is the glimpse's corner, unless it is normalized and centered."""

    def extract_glimpse(
        op: Emitter,
        x: Value,
        size: Ints,
        offsets: Value,
        *,
        centered: bool,
        normalized: bool,
        uniform_noise: bool,
        noise: str,
    ) -> Value:
        extent = op.cast(op.Shape(x, start=1, end=3), "float32")
        offsets = offsets * extent if normalized else offsets
        is_around = always_around_offset or (normalized and centered)
        if centered:
            offsets = (offsets / 2 if is_around else offsets) + extent / 2
        corners = op.cast(offsets - op.cast(size, "float32") / 2 if is_around else offsets, "int64")

        glimpses, inside = _windows(op, x, corners, size)
        kind = noise or ("uniform" if uniform_noise else "gaussian")
        return op.Where(inside, glimpses, 0 if kind == "zero" else _noise(op, kind, x, op.Shape(glimpses)))

    return extract_glimpse


tf.rule("ExtractGlimpse")(_glimpse_rule(always_around_offset=True))
tf.rule("ExtractGlimpseV2")(_glimpse_rule(always_around_offset=False))


def _palette(op: Emitter, x: Value, colours: Value | None) -> Value:
    """Without colours it is TensorFlow's own, and then all white for a grey image."""
    depth = op.Shape(x, start=3)
    palette = op.Where(op.Equal(depth, 1), 1, op.Slice(op.constant(_PALETTE, "float32"), [0], depth, [1]))
    if colours is None:
        return palette
    joined = op.Concat(op.Slice(colours, [0], depth, [1]), palette, axis=0)
    count = op.Shape(colours, end=1)
    return op.Slice(joined, [0], op.Where(count > 0, count, len(_PALETTE)))


@tf.rule("DrawBoundingBoxes DrawBoundingBoxesV2")
def draw_bounding_boxes(op: Emitter, x: Value, boxes: Value, colours: Value | None = None) -> Value:
    palette = op.cast(_palette(op, x, colours), x.dtype)
    lasts = op.cast(op.Gather(op.Shape(x), [1, 2, 1, 2]) - 1, "float32")
    corners = op.Unsqueeze(op.cast(boxes * lasts, "int64"), [3, 4])
    rows, columns = (with_trailing_axes(op, op.Range(0, op.size(x, axis), 1), 3 - axis) for axis in (1, 2))

    def draw(k: Value, canvas: Value) -> list[Value]:
        box = op.Gather(corners, k, axis=1)
        top, left, bottom, right = op.several("Split", 4, box, axis=1, num_outputs=4)
        within = ((rows >= top) & (rows <= bottom)) & ((columns >= left) & (columns <= right))
        interior = ((rows > top) & (rows < bottom)) & ((columns > left) & (columns < right))
        colour = op.Gather(palette, op.Mod(k, op.size(palette, 0)))
        return [op.Where(within & ~interior, colour, canvas)]

    drawn: Value = repeat(op, op.size(boxes, 1), [x], draw)[0]
    return drawn
