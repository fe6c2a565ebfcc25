"""The shapes that TensorFlow's kernels take, for the operators whose rules are right for all of them.

Each adds the checks that the kernel makes and onnxruntime does not. See `lowering/lenient.py`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphferry.exporter.lowering.tolerance import Operands, Tolerance, same_shape
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.patterns.matching import attribute
from graphferry.exporter.tensorflow.windows import is_channels_last, spatial, window_of
from graphferry.ir.onnx.emit.value import Value


def _of(op_types: str) -> Callable[[Tolerance], Tolerance]:
    def register(tolerance: Tolerance) -> Tolerance:
        tf.tolerances.update(dict.fromkeys(op_types.split(), tolerance))
        return tolerance

    return register


_of(
    """Abs Acos Acosh Asin Asinh Atan Atanh Cast Ceil Cos Cosh Elu Erf Erfc Exp Expm1 Floor Inv IsFinite IsInf
    IsNan LeakyRelu Log Log1p LogicalNot Neg OnesLike Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid Sign
    Sin Sinh Softplus Softsign Sqrt Square Tan Tanh ZerosLike
    Add AddV2 Atan2 Div DivNoNan Equal FloorDiv FloorMod Greater GreaterEqual Less LessEqual LogicalAnd
    LogicalOr Maximum Minimum Mul MulNoNan NotEqual Pow RealDiv SelectV2 SquaredDifference Sub Xdivy Xlogy
    AsString StringLower StringToHashBucketFast StringToNumber"""
)(same_shape)


@_of("ClipByValue")
def _clip(operands: Operands) -> None:
    """Its bounds do not broadcast, unless they are scalars."""
    if operands[1].type.shape == operands[2].type.shape == ():
        same_shape(operands)


@_of("ExpandDims OneHot Rank Shape Size Squeeze")
def _any_first(operands: Operands) -> None:
    operands.any_shape(0)


@_of("All Any Max Mean Min Prod Sum")
def _reduction(operands: Operands) -> None:
    """onnxruntime reduces a scalar along any axis."""
    operands.any_shape(0)
    op, axes = operands.op, operands.op.ints(operands[1])
    least = op.ReduceMax(op.ints(axes + 1, -axes, 0), keepdims=0)
    operands.require(op.Size(op.Shape(operands[0])) >= least, "all the axes that it reduces")


@_of("Transpose")
def _transpose(operands: Operands) -> None:
    operands.keep_rank(0)
    operands.gives_sizes_of = 0


@_of("Pad PadV2 Tile")
def _first_of_its_rank(operands: Operands) -> None:
    operands.keep_rank(0)


@_of("LogSoftmax Softmax")
def _no_scalar(operands: Operands) -> None:
    operands.least_rank(0, 1)


@_of("TopKV2")
def _top(operands: Operands) -> None:
    """To give an unsorted result in TensorFlow's order, the rule has to know the size."""
    if attribute(operands.operator, "sorted"):
        _no_scalar(operands)


@_of("ArgMax ArgMin")
def _no_empty_axis(operands: Operands) -> None:
    operands.least_rank(0, 1)
    op = operands.op
    size = op.Gather(op.Shape(operands[0]), op.scalar(operands[1]))
    operands.require(size > 0, "an axis that is not empty")


@_of("Reshape")
def _reshape(operands: Operands) -> None:
    """The rule may write -1 for a size that is computed, so that size is checked here."""
    operands.any_shape(0)
    operands.rank(1, 1)
    op, target = operands.op, operands.op.ints(operands[1])
    if target.constant is None:
        count, asked = op.Size(operands[0]), op.ReduceProd(target, keepdims=0)
        operands.require((asked < 0) | op.Equal(count, asked), "as many elements as it gives")


@_of("Gather GatherV2 ResourceGather")
def _gather(operands: Operands) -> None:
    if not attribute(operands.operator, "batch_dims"):
        operands.least_rank(0, 1)
        operands.any_shape(1)


@_of("LookupTableFind LookupTableFindV2")
def _look_up(operands: Operands) -> None:
    """The operands are the table's keys and values, the keys to find, and the default."""
    if len(operands) == 4 and operands[3].type.shape == ():
        operands.any_shape(2)


@_of("ParseExample ParseExampleV2")
def _records(operands: Operands) -> None:
    """Any number of records, unless there is a name for each."""
    if operands[1].type.shape == (0,):
        operands.keep_rank(0)


@_of("StridedSlice")
def _subscript(operands: Operands) -> None:
    strides = operands[3].constant
    if strides is not None:
        masks = attribute(operands.operator, "ellipsis_mask") | attribute(operands.operator, "new_axis_mask")
        operands.least_rank(0, sum(not masks >> entry & 1 for entry in range(strides.size)))


@_of("TensorListFromTensor")
def _steps(operands: Operands) -> None:
    """A recurrent layer takes any number of steps, each of the shape that its loop was lowered for."""
    operands.keep_rank(0, and_sizes=slice(1, None))


@_of("Pack")
def _pack(operands: Operands) -> None:
    _agree(operands, len(operands), None)


@_of("ConcatV2")
def _concatenate(operands: Operands) -> None:
    axis = operands[-1].constant
    if axis is not None:
        operands.least_rank(0, 1)
        _agree(operands, len(operands) - 1, int(axis.item()))


def _agree(operands: Operands, count: int, apart_from: int | None) -> None:
    """onnxruntime does not compare the shapes of empty tensors."""
    op = operands.op
    operands.any_shape(*range(count))
    if all(operands[i].type.shape == (() if apart_from is None else (1,)) for i in range(count)):
        return

    def shape(position: int) -> Value:
        sizes = op.Shape(operands[position])
        return sizes if apart_from is None else op.ScatterElements(sizes, [apart_from], op.ints(0))

    for other in map(shape, range(1, count)):
        forwards, backwards = op.ints(shape(0), -1, other), op.ints(other, -1, shape(0))
        differences = op.ReduceSum(op.Abs(forwards - backwards), keepdims=0)
        operands.require(op.Equal(differences, 0), "operands whose shapes agree")


@_of("MatMul")
def _matrices(operands: Operands) -> None:
    left = 0 if attribute(operands.operator, "transpose_a") else 1
    right = 1 if attribute(operands.operator, "transpose_b") else 0
    operands.rank(1, 2)
    operands.rank(0, 2, {left: operands[1].shape[right]})


@_of("BatchMatMulV2 BatchMatMulV3")
def _stacks_of_matrices(operands: Operands) -> None:
    operands.least_rank(0, 2)
    operands.least_rank(1, 2)


@_of("Einsum")
def _einstein_sum(operands: Operands) -> None:
    """ONNX lets a size of 1 broadcast, where TensorFlow wants equal sizes."""
    terms = attribute(operands.operator, "equation").replace(" ", "").partition("->")[0].split(",")
    if any("." in term for term in terms):
        return
    first: dict[str, Value] = {}
    for position, term in enumerate(terms):
        operands.rank(position, len(term))
        for axis, letter in enumerate(term):
            operands.same_size(first, letter, operands.op.size(operands[position], axis))


@_of("BiasAdd")
def _bias(operands: Operands) -> None:
    operands.rank(1, 1)
    operands.least_rank(0, 2)
    op, axis = operands.op, _channel_axis(operands)
    operands.require(op.Equal(op.size(operands[0], axis), op.size(operands[1], 0)), "a bias for each channel")


@_of("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
def _batch_norm(operands: Operands) -> None:
    operands.keep_rank(0, and_sizes=_channels(operands))


@_of("Conv2D DepthwiseConv2dNative")
def _convolution(operands: Operands) -> None:
    operands.keep_rank(0, and_sizes=_channels(operands))
    operands.hold_the_rest()
    kernel = operands[1].shape[:2]
    _fills_a_window(operands, [size if isinstance(size, int) else 1 for size in kernel])


@_of("AvgPool MaxPool")
def _pooling(operands: Operands) -> None:
    sizes = attribute(operands.operator, "ksize")
    if sizes[0] == sizes[_channel_axis(operands)] == 1:
        operands.rank(0, 4)
        _fills_a_window(operands, spatial(sizes, attribute(operands.operator, "data_format")))


def _fills_a_window(operands: Operands, kernel: list[int]) -> None:
    """Of a smaller image TensorFlow makes an empty one or an error, and onnxruntime may make a pixel."""
    keys = "strides", "padding", "data_format", "dilations", "explicit_paddings"
    settings: list[Any] = [attribute(operands.operator, key) or () for key in keys]
    window = window_of(kernel, *settings)
    if window.pads is None:
        return
    op, first_axis = operands.op, 1 if _channel_axis(operands) == -1 else 2
    for axis, span in enumerate(window.spans):
        least = span - window.pads[axis] - window.pads[axis + len(kernel)]
        if least > 1:
            operands.require(op.size(operands[0], first_axis + axis) >= least, f"{least} pixels or more")


@_of("ResizeBilinear ResizeNearestNeighbor exact_bilinear")
def _resizing(operands: Operands) -> None:
    operands.rank(0, 4)
    op = operands.op
    operands.require(
        op.ReduceMin(op.Shape(operands[0], start=1), keepdims=0) > 0, "an image that is not empty"
    )


def _channels(operands: Operands) -> slice:
    return slice(-1, None) if _channel_axis(operands) == -1 else slice(1, 2)


def _channel_axis(operands: Operands) -> int:
    return -1 if is_channels_last(attribute(operands.operator, "data_format")) else 1
