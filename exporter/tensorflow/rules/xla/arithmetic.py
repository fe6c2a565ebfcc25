"""XLA's products, factorizations and rounding."""

import string

from graphferry.exporter.composites.math import bits, einsum, linalg
from graphferry.exporter.composites.nn import convolution
from graphferry.exporter.composites.nn.padding import Window
from graphferry.exporter.composites.tensor import indexing, movement
from graphferry.exporter.lowering import Complex, Const, Emitter, Ints, Value
from graphferry.exporter.tensorflow import images, xla
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.ir.types import DType
from graphferry.protos import tensorflow as messages


def _in_dtype(op: Emitter, dtype: DType | None, *operands: Value) -> list[Value]:
    return [x if dtype is None else op.cast(x, dtype) for x in operands]


@tf.rule("XlaEinsum")
def einstein_sum(op: Emitter, a: Value | Complex, b: Value | Complex, *, equation: str) -> Value | Complex:
    return einsum.einsum(op, equation, [a, b])


@tf.rule("XlaDot XlaDotV2", ignores="precision_config", dtype="preferred_element_type")
def dot(
    op: Emitter, a: Value, b: Value, *, dimension_numbers: str | bytes, dtype: DType | None = None
) -> Value | Complex:
    numbers = xla.parsed(messages.DotDimensionNumbers, dimension_numbers)
    left, right = list(string.ascii_lowercase[: a.rank]), list(string.ascii_uppercase[: b.rank])
    left_axes = [*numbers.lhs_batch_dimensions, *numbers.lhs_contracting_dimensions]
    right_axes = [*numbers.rhs_batch_dimensions, *numbers.rhs_contracting_dimensions]
    for left_axis, right_axis in zip(left_axes, right_axes, strict=True):
        right[right_axis] = left[left_axis]
    batch = [left[axis] for axis in numbers.lhs_batch_dimensions]
    free = [label for label in (*left, *right) if (label in left) != (label in right)]
    equation = f"{''.join(left)},{''.join(right)}->{''.join(batch + free)}"
    return einsum.einsum(op, equation, _in_dtype(op, dtype, a, b))


@tf.rule("XlaConv XlaConvV2", ignores="precision_config", dtype="preferred_element_type")
def convolve(
    op: Emitter,
    x: Value,
    weight: Value,
    strides: Const[list[int]],
    padding: Ints,
    input_dilations: Ints,
    dilations: Const[list[int]],
    groups: Const[int],
    *,
    dimension_numbers: str | bytes,
    dtype: DType | None = None,
) -> Value:
    axes = xla.parsed(messages.ConvolutionDimensionNumbers, dimension_numbers)
    x, weight = _in_dtype(op, dtype, x, weight)
    x = movement.transpose(
        op, x, [axes.input_batch_dimension, axes.input_feature_dimension, *axes.input_spatial_dimensions]
    )
    features = axes.kernel_output_feature_dimension, axes.kernel_input_feature_dimension
    weight = movement.transpose(op, weight, [*features, *axes.kernel_spatial_dimensions])

    zero, pads = indexing.zero(op, x.dtype), images.starts_then_ends(op, padding)
    x = xla.spread(op, x, zero, input_dilations - 1, range(2, x.rank))
    if pads.constant is None or (pads.constant < 0).any():
        before, after = (op.ints(0, 0, op.Gather(op.Reshape(pads, [2, -1]), side)) for side in (0, 1))
        x, own_pads = xla.padded(op, x, zero, before, after), [0, 0] * len(strides)
    else:
        own_pads = pads.constant.tolist()
    y = images.convolve(
        op, x, weight, Window(convolution.kernel_of(weight), strides, dilations, own_pads), groups
    )

    places = [axes.output_batch_dimension, axes.output_feature_dimension, *axes.output_spatial_dimensions]
    return movement.transpose(op, y, [places.index(axis) for axis in range(y.rank)])


@tf.rule("XlaSvd", ignores="max_iter epsilon precision_config")
def svd(op: Emitter, x: Value) -> tuple[Value, ...]:
    return tuple(linalg.svd(op, x, full=True))


@tf.rule("XlaSelfAdjointEig", ignores="max_iter epsilon")
def eigen(op: Emitter, x: Value, *, lower: bool) -> tuple[Value, Value]:
    return linalg.symmetric_eigen(op, x, upper=not lower)


@tf.rule("XlaReducePrecision")
def reduce_precision(op: Emitter, x: Value, *, exponent_bits: int, mantissa_bits: int) -> Value:
    return bits.with_precision(op, x, exponent_bits, mantissa_bits)
