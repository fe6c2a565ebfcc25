"""Reductions along axes and over segments, and running sums."""

from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.tensorflow.raw_ops import raw_op
from graphferry.exporter.tflite.borrowing import as_in_tensorflow
from graphferry.exporter.tflite.dialect import tflite

as_in_tensorflow(
    SEGMENT_SUM="SegmentSum",
    UNSORTED_SEGMENT_MAX="UnsortedSegmentMax",
    UNSORTED_SEGMENT_MIN="UnsortedSegmentMin",
    UNSORTED_SEGMENT_PROD="UnsortedSegmentProd",
    UNSORTED_SEGMENT_SUM="UnsortedSegmentSum",
)


def _reduction(builtin: str, op_type: str) -> None:
    @tflite.rule(builtin)
    def rule(op: Emitter, x: Value, axes: Value, *, keep_dims: bool = False) -> Value:
        return raw_op(op, op_type, x, axes, keep_dims=keep_dims)


_reduction("MEAN", "Mean")
_reduction("REDUCE_ALL", "All")
_reduction("REDUCE_ANY", "Any")
_reduction("REDUCE_MAX", "Max")
_reduction("REDUCE_MIN", "Min")
_reduction("REDUCE_PROD", "Prod")
_reduction("SUM", "Sum")


def _position_of(builtin: str, op_type: str) -> None:
    @tflite.rule(builtin, ignores="output_type")
    def rule(op: Emitter, x: Value, axis: Value, *, output_dtypes: list[str]) -> Value:
        return raw_op(op, op_type, x, axis, output_type=output_dtypes[0])


_position_of("ARG_MAX", "ArgMax")
_position_of("ARG_MIN", "ArgMin")


@tflite.rule("CUMSUM")
def cumsum(op: Emitter, x: Value, axis: Value, *, exclusive: bool = False, reverse: bool = False) -> Value:
    return op.CumSum(x, op.scalar(axis), exclusive=exclusive, reverse=reverse)
