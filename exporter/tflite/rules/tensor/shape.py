"""Operators that read shapes, make tensors, or rearrange elements without computing."""

from collections.abc import Sequence

from graphferry.exporter.lowering import Complex, Emitter, Value
from graphferry.exporter.tensorflow.raw_ops import raw_op
from graphferry.exporter.tflite.borrowing import as_in_tensorflow, tf_op
from graphferry.exporter.tflite.dialect import tflite
from graphferry.ir.types import is_float

as_in_tensorflow(
    BROADCAST_ARGS="BroadcastArgs",
    BROADCAST_TO="BroadcastTo",
    EXPAND_DIMS="ExpandDims",
    FILL="Fill",
    MATRIX_DIAG="MatrixDiag",
    MATRIX_SET_DIAG="MatrixSetDiag",
    RANK="Rank",
    REVERSE_V2="ReverseV2",
    TILE="Tile",
    TRANSPOSE="Transpose",
    ZEROS_LIKE="ZerosLike",
)


@tflite.rule("SHAPE", ignores="out_type")
def shape(op: Emitter, x: Value | Complex, *, output_dtypes: list[str]) -> Value:
    return tf_op(op, "Shape", x, out_type=output_dtypes[0])


@tflite.rule("RESHAPE")
def reshape(
    op: Emitter, x: Value | Complex, shape: Value | None = None, *, new_shape: Sequence[int] = ()
) -> Value | Complex:
    """An operand that is not a vector gives way to the option, where [0] stands for a scalar."""
    if shape is None or (shape.type.shape is not None and shape.rank != 1):
        shape = op.ints([] if list(new_shape) == [0] else list(new_shape))
    return tf_op(op, "Reshape", x, shape)


@tflite.rule("SQUEEZE")
def squeeze(op: Emitter, x: Value | Complex, *, squeeze_dims: Sequence[int] = ()) -> Value | Complex:
    return tf_op(op, "Squeeze", x, squeeze_dims=list(squeeze_dims))


@tflite.rule("CONCATENATION")
def concatenate(op: Emitter, *parts: Value | Complex, axis: int = 0) -> Value | Complex:
    return tf_op(op, "ConcatV2", list(parts), axis)


@tflite.rule("PACK", ignores="values_count")
def pack(op: Emitter, *parts: Value | Complex, axis: int = 0) -> Value | Complex:
    return tf_op(op, "Pack", list(parts), axis=axis)


@tflite.rule("UNPACK", ignores="num")
def unpack(op: Emitter, x: Value | Complex, *, axis: int = 0, output_dtypes: list[str]) -> tuple[Value, ...]:
    return tuple(raw_op(op, "Unpack", x, num=len(output_dtypes), axis=axis))


@tflite.rule("SPLIT", ignores="num_splits")
def split(op: Emitter, axis: Value, x: Value | Complex, *, output_dtypes: list[str]) -> tuple[Value, ...]:
    return tuple(raw_op(op, "Split", axis, x, num_split=len(output_dtypes)))


@tflite.rule("SPLIT_V", ignores="num_splits")
def split_by_sizes(
    op: Emitter, x: Value | Complex, sizes: Value, axis: Value, *, output_dtypes: list[str]
) -> tuple[Value, ...]:
    return tuple(raw_op(op, "SplitV", x, sizes, axis, num_split=len(output_dtypes)))


@tflite.rule("REVERSE_SEQUENCE")
def reverse_sequence(op: Emitter, x: Value, lengths: Value, *, seq_dim: int, batch_dim: int) -> Value:
    return tf_op(op, "ReverseSequence", x, lengths, seq_dim=seq_dim, batch_dim=batch_dim)


@tflite.rule("PAD PADV2")
def pad(op: Emitter, x: Value, paddings: Value, filler: Value | None = None) -> Value:
    return tf_op(op, "PadV2", x, paddings, None if filler is None else op.scalar(filler))


@tflite.rule("MIRROR_PAD")
def mirror_pad(op: Emitter, x: Value, paddings: Value, *, mode: str = "REFLECT") -> Value:
    return tf_op(op, "MirrorPad", x, paddings, mode=mode)


@tflite.rule("RANGE")
def arange(op: Emitter, start: Value, limit: Value, delta: Value) -> Value:
    """Unlike TensorFlow, it adds up float steps, and with them their rounding errors."""
    multiples = tf_op(op, "Range", start, limit, delta)
    if not is_float(start.dtype):
        return multiples
    is_first = op.Equal(op.Range(0, op.size(multiples, 0), 1), 0)
    return op.CumSum(op.Where(is_first, start, delta), 0)
