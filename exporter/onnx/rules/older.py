"""Operators as they were before opset 21, where their meaning or their operands have changed since."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import onnx_ir

from graphferry.exporter.composites.math.elementary import in_float32
from graphferry.exporter.composites.nn.normalization import batch_statistics, root_mean_square
from graphferry.exporter.composites.tensor import layout
from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.exporter.onnx import attributes
from graphferry.exporter.onnx.dialects import rule
from graphferry.ir.onnx.schemas import type_from_proto
from graphferry.ir.onnx.traits import REDUCTIONS
from graphferry.ir.types import Kind

Numbers = Sequence[int]

# Attributes that became inputs


@rule("Clip", 6, low="min", high="max")
def clip(op: Emitter, x: Value, *, low: float | None = None, high: float | None = None) -> Value:
    return op.Clip(x, low, high)


@rule("Pad", 2)
def pad(op: Emitter, x: Value, *, pads: Numbers, mode: str = "constant", value: float = 0) -> Value:
    return op.Pad(x, pads, value if mode == "constant" else None, mode=mode)


@rule("Slice", 1)
def slice_(op: Emitter, x: Value, *, starts: Numbers, ends: Numbers, axes: Numbers | None = None) -> Value:
    return op.Slice(x, starts, ends, axes)


@rule("Squeeze", 1, 11)
def squeeze(op: Emitter, x: Value, *, axes: Numbers = ()) -> Value:
    return op.Squeeze(x, axes or None)


@rule("Unsqueeze", 1, 11)
def unsqueeze(op: Emitter, x: Value, *, axes: Numbers) -> Value:
    return op.Unsqueeze(x, axes)


@rule("TopK", 1)
def top_k(op: Emitter, x: Value, *, k: int, axis: int = -1) -> tuple[Value, ...]:
    return tuple(op.several("TopK", 2, x, [k], axis=axis))


@rule("DFT", 17)
def dft(
    op: Emitter, x: Value, length: Value | None, *, axis: int = 1, inverse: int = 0, onesided: int = 0
) -> Value:
    return op.DFT(x, length, axis, inverse=inverse, onesided=onesided)


@rule("Split", 2, 11)
def split_by_attribute(
    op: Emitter, x: Value, *, result_dtypes: Sequence[Any], axis: int = 0, split: Numbers = ()
) -> tuple[Value, ...]:
    return split_by_input(op, x, op.ints(split) if split else None, result_dtypes=result_dtypes, axis=axis)


@rule("Split", 13)
def split_by_input(
    op: Emitter, x: Value, sizes: Value | None, *, result_dtypes: Sequence[Any], axis: int = 0
) -> tuple[Value, ...]:
    count = len(result_dtypes)
    if _is_absent(sizes):
        return tuple(op.several("Split", count, x, axis=axis, num_outputs=count))
    return tuple(op.several("Split", count, x, sizes, axis=axis))


def _register_reduction(op_type: str) -> None:
    @rule(op_type, *((1, 11) if op_type == "ReduceSum" else (1, 11, 12, 13)))
    def reduce(op: Emitter, x: Value, *, axes: Numbers = (), keepdims: int = 1) -> Value:
        return op.apply(op_type, x, axes or None, keepdims=keepdims)


for _op_type in REDUCTIONS:
    _register_reduction(_op_type)

# Other meanings


def _register_softmax(op_type: str) -> None:
    @rule(op_type, 1, 11)
    def over_the_last_axes(op: Emitter, x: Value, *, axis: int = 1) -> Value:
        """Before opset 13 it took all the axes from `axis` on as one."""
        if axis == -1 or (x.type.shape is not None and all(n == 1 for n in x.shape[x.axis(axis) + 1 :])):
            return op.apply(op_type, x, axis=axis)
        return op.reshape(op.apply(op_type, op.Flatten(x, axis=axis), axis=1), op.Shape(x))


for _op_type in ("Hardmax", "LogSoftmax", "Softmax"):
    _register_softmax(_op_type)


@rule("Dropout", 7, 10, ignores="ratio")
def dropout(op: Emitter, x: Value) -> Value:
    """It had no training mode, and its mask no stated value."""
    return x


@rule("Scatter", 9, 11)
def scatter(op: Emitter, x: Value, indices: Value, updates: Value, *, axis: int = 0) -> Value:
    return op.ScatterElements(x, indices, updates, axis=axis)


@rule("Optional", 15, 28, kind="type")
def optional(op: Emitter, x: Value | None, *, kind: Any = None) -> Value:
    """The emitter has no attributes that are types."""
    if x is not None:
        return op.Optional(x)
    proto = attributes.proto("type", kind)
    try:
        result = type_from_proto(onnx.helper.make_optional_type_proto(proto.tp)).without_symbols()
        attribute = onnx_ir.serde.deserialize_attribute(proto)
    except (KeyError, onnx_ir.serde.SerdeError):
        raise Unsupported("has a `type` that is no tensor, nor a sequence of them") from None
    return op.with_types("Optional", [], [attribute], [result])[0]


@rule("GridSample", 16)
def grid_sample(
    op: Emitter,
    x: Value,
    grid: Value,
    *,
    mode: str = "bilinear",
    padding_mode: str | None = None,
    align_corners: int | None = None,
) -> Value:
    mode = mode.removeprefix("bi")
    return op.GridSample(x, grid, mode=mode, padding_mode=padding_mode, align_corners=align_corners)


@rule("RoiAlign", 10)
def roi_align(
    op: Emitter,
    x: Value,
    boxes: Value,
    images: Value,
    *,
    mode: str | None = None,
    output_height: int | None = None,
    output_width: int | None = None,
    sampling_ratio: int | None = None,
    spatial_scale: float | None = None,
) -> Value:
    return op.RoiAlign(
        x,
        boxes,
        images,
        coordinate_transformation_mode="output_half_pixel",
        mode=mode,
        output_height=output_height,
        output_width=output_width,
        sampling_ratio=sampling_ratio,
        spatial_scale=spatial_scale,
    )


# Resizing


@rule("Upsample", 7)
def upsample_by_attribute(op: Emitter, x: Value, *, scales: Sequence[float], mode: str = "nearest") -> Value:
    return upsample(op, x, op.constant(scales, "float32"), mode=mode)


@rule("Upsample", 9, 10)
def upsample(op: Emitter, x: Value, scales: Value, *, mode: str = "nearest") -> Value:
    return _from_the_corner(op, x, scales, "linear" if mode == "bilinear" else mode, "floor")


@rule("Resize", 10)
def resize_by_scales(op: Emitter, x: Value, scales: Value, *, mode: str = "nearest") -> Value:
    """The nearest pixel is rounded down on an axis that grows, and up on one that shrinks."""
    if mode != "nearest" or (scales.constant is not None and (scales.constant >= 1).all()):
        return upsample(op, x, scales, mode=mode)
    smaller = _from_the_corner(op, x, op.Min(scales, 1), mode, "ceil")
    if scales.constant is not None and (scales.constant <= 1).all():
        return smaller
    return _from_the_corner(op, smaller, op.Max(scales, 1), mode, "floor")


def _from_the_corner(op: Emitter, x: Value, scales: Value, mode: str, rounding: str) -> Value:
    return op.Resize(
        x, None, scales, mode=mode, coordinate_transformation_mode="asymmetric", nearest_mode=rounding
    )


@rule("Resize", 11, 13, coordinates="coordinate_transformation_mode")
def resize(
    op: Emitter,
    x: Value,
    region: Value | None,
    scales: Value | None,
    sizes: Value | None,
    *,
    mode: str = "nearest",
    coordinates: str = "half_pixel",
    nearest_mode: str | None = None,
    cubic_coeff_a: float | None = None,
    exclude_outside: int | None = None,
    extrapolation_value: float | None = None,
) -> Value:
    """An empty tensor stood for an operand that is left out."""
    if coordinates == "tf_half_pixel_for_nn":
        if (mode, nearest_mode) != ("nearest", "floor"):
            raise Unsupported(f"has the mode {coordinates}, which later opsets have only for a floor")
        coordinates, nearest_mode = "half_pixel", "round_prefer_ceil"
    has_sizes = not _is_absent(sizes)
    return op.Resize(
        x,
        region if coordinates == "tf_crop_and_resize" else None,
        None if has_sizes else scales,
        sizes if has_sizes else None,
        mode=mode,
        coordinate_transformation_mode=coordinates,
        nearest_mode=nearest_mode,
        cubic_coeff_a=cubic_coeff_a,
        exclude_outside=exclude_outside,
        extrapolation_value=extrapolation_value,
    )


def _is_absent(operand: Value | None) -> bool:
    return operand is None or operand.type.element_count == 0


# Normalization


@rule("BatchNormalization", 7, 9, ignores="momentum")
def batch_norm_by_outputs(
    op: Emitter, *operands: Value, result_dtypes: Sequence[Any], epsilon: float = 1e-5, spatial: int = 1
) -> Value:
    if len(result_dtypes) > 1:
        raise Unsupported("has the outputs of training", "Export the model again in inference mode")
    if spatial:
        return op.BatchNormalization(*operands, epsilon=epsilon)
    x, scale, bias, mean, variance = operands  # with statistics for each pixel
    return (x - mean) / op.Sqrt(variance + epsilon) * scale + bias


@rule("BatchNormalization", 14, 15)
def batch_norm(
    op: Emitter, *operands: Value, epsilon: float = 1e-5, momentum: float = 0.9, training_mode: int = 0
) -> Value | tuple[Value, ...]:
    """Rewrites take every BatchNormalization for one of inference, so that of training is written out."""
    if not training_mode:
        return op.BatchNormalization(*operands, epsilon=epsilon)
    x, scale, bias, *running = operands
    wide = op.cast(x, np.promote_types(x.dtype, "float32"))
    batch = [op.cast(statistic, running[0].dtype) for statistic in batch_statistics(op, wide)]
    updated = (old * momentum + new * (1 - momentum) for old, new in zip(running, batch, strict=True))
    return op.BatchNormalization(x, scale, bias, *batch, epsilon=epsilon), *updated


@rule("GroupNormalization", 18)
def group_norm(
    op: Emitter, x: Value, scale: Value, bias: Value, *, num_groups: int, epsilon: float = 1e-5
) -> Value:
    """It had a scale and a bias for each group, not for each channel."""
    channels = op.size(x, 1)
    groups = op.Range(0, channels, 1) / (channels / num_groups)
    return op.GroupNormalization(x, scale[groups], bias[groups], num_groups=num_groups, epsilon=epsilon)


# What onnxruntime adds to the standard domain. The reader gives these the version 0.


@rule("LayerNormalization", 0)
def layer_norm(
    op: Emitter,
    *operands: Value | None,
    result_dtypes: Sequence[Any],
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int | None = None,
) -> tuple[Value, ...]:
    settings = {"axis": axis, "epsilon": epsilon, "stash_type": stash_type}
    return tuple(op.several("LayerNormalization", len(result_dtypes), *operands, **settings))


@rule("SimplifiedLayerNormalization", 0, ignores="stash_type")
def simplified_layer_norm(
    op: Emitter, x: Value, scale: Value, *, axis: int = -1, epsilon: float = 1e-5
) -> Value:
    normalized, _ = root_mean_square(op, op.cast(x, scale.dtype), scale, epsilon=epsilon, axis=axis)
    return normalized


@rule("ThresholdedRelu", 0)
def thresholded_relu(op: Emitter, x: Value, *, alpha: float = 1) -> Value:
    return op.ThresholdedRelu(x, alpha=alpha)


@rule("Affine", 0)
def affine(op: Emitter, x: Value, *, alpha: float = 1, beta: float = 0) -> Value:
    return in_float32(op, lambda _, wide: wide * alpha + beta, x)


@rule("ImageScaler", 0)
def image_scaler(op: Emitter, x: Value, *, bias: Sequence[float], scale: float = 1) -> Value:
    return x * scale + layout.with_trailing_axes(op, op.constant(bias, x.dtype), 2)


# The parts of loops that depend on types, which the reader does not know yet


@rule("ScanOutput", 0)
def scan_output(op: Emitter, rows: Value, *, axis: int) -> Value:
    return layout.moved(op, rows, 0, axis)


@rule("SequenceMapInput", 0)
def sequence_map_input(op: Emitter, x: Value, position: Value) -> Value:
    """Each step gets one element of a sequence, but all of a tensor."""
    return op.SequenceAt(x, position) if x.type.kind is Kind.TENSOR_ARRAY else x
