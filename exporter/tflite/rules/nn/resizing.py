"""Resizing images, and moving their pixels to the channels or the batch."""

from graphferry.exporter.composites.nn import resizing
from graphferry.exporter.lowering import Emitter, Ints, Unsupported, Value
from graphferry.exporter.tensorflow import images
from graphferry.exporter.tensorflow.resize_axes import Axis
from graphferry.exporter.tensorflow.windows import from_nchw, to_nchw, with_rank
from graphferry.exporter.tflite.borrowing import as_in_tensorflow, tf_op
from graphferry.exporter.tflite.dialect import tflite
from graphferry.ir.types import is_float

as_in_tensorflow(BATCH_TO_SPACE_ND="BatchToSpaceND", SPACE_TO_BATCH_ND="SpaceToBatchND")


@tflite.rule("RESIZE_BILINEAR")
def bilinear(
    op: Emitter, x: Value, size: Ints, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Value:
    if not is_float(x.dtype):
        raise Unsupported(f"takes {x.dtype} that is not quantized", "Cast the image to float32 first")
    y = images.bilinear(op, x, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers)
    return op.cast(y, x.dtype)


@tflite.rule("RESIZE_NEAREST_NEIGHBOR")
def nearest(
    op: Emitter, x: Value, size: Ints, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Value:
    """Unlike TensorFlow, it takes both options at once."""
    x = to_nchw(op, x)
    axes = [Axis(op.size(x, 2 + i), op.Gather(size, i), align_corners, half_pixel_centers) for i in range(2)]
    return from_nchw(op, resizing.nearest(op, x, [axis.nearest(op) for axis in axes]))


@tflite.rule("DEPTH_TO_SPACE")
def depth_to_space(op: Emitter, x: Value, *, block_size: int) -> Value:
    return tf_op(op, "DepthToSpace", with_rank(op, x, 4), block_size=block_size)


@tflite.rule("SPACE_TO_DEPTH")
def space_to_depth(op: Emitter, x: Value, *, block_size: int) -> Value:
    return tf_op(op, "SpaceToDepth", with_rank(op, x, 4), block_size=block_size)
