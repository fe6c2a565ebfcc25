"""Reductions along axes and over segments, and running sums."""

from collections.abc import Callable

from graphferry.exporter.composites.math.reductions import Over
from graphferry.exporter.lowering import Emitter, Ints, Value
from graphferry.exporter.tflite.borrowing import as_in_tensorflow, tf_op
from graphferry.exporter.tflite.dialect import tflite
from graphferry.ir.types import is_float, lowest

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
        return tf_op(op, op_type, x, axes, keep_dims=keep_dims)


_reduction("MEAN", "Mean")
_reduction("REDUCE_ALL", "All")
_reduction("REDUCE_ANY", "Any")
_reduction("REDUCE_PROD", "Prod")
_reduction("SUM", "Sum")


def _extremum(builtin: str, reduce: Callable[[Over, Value], Value], sign: int) -> None:
    @tflite.rule(builtin)
    def rule(op: Emitter, x: Value, axes: Ints, *, keep_dims: bool = False) -> Value:
        """That of no floats is finite, unlike in TensorFlow."""
        over = Over(op, axes, keep_dims)
        y, count = reduce(over, x), over.count(x)
        return (
            y if count.constant or not is_float(x.dtype) else op.Where(count > 0, y, sign * lowest(x.dtype))
        )


_extremum("REDUCE_MAX", Over.max, 1)
_extremum("REDUCE_MIN", Over.min, -1)


def _position_of(builtin: str, op_type: str) -> None:
    @tflite.rule(builtin, ignores="output_type")
    def rule(op: Emitter, x: Value, axis: Value, *, output_dtypes: list[str]) -> Value:
        return tf_op(op, op_type, x, axis, output_type=output_dtypes[0])


_position_of("ARG_MAX", "ArgMax")
_position_of("ARG_MIN", "ArgMin")


@tflite.rule("CUMSUM")
def cumsum(op: Emitter, x: Value, axis: Value, *, exclusive: bool = False, reverse: bool = False) -> Value:
    return op.CumSum(x, op.scalar(axis), exclusive=exclusive, reverse=reverse)
