"""A bilinear resize whose result becomes whole numbers again, as in many models that decode a picture."""

from __future__ import annotations

from dataclasses import replace

from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.patterns.matching import Matcher, attribute
from graphferry.exporter.tensorflow.resize_axes import resized_axes
from graphferry.exporter.tensorflow.windows import with_rank
from graphferry.ir.operator import Operator

_ROUNDING = frozenset({"Ceil", "Floor", "Rint", "Round"})
# What may come between: moving, stacking, cropping, padding, clipping, and a change of range.
_BETWEEN = frozenset(
    """Add AddV2 Cast ClipByValue ConcatV2 EnsureShape ExpandDims Maximum Minimum Mul Pack Pad PadV2 RealDiv
    Reshape ReverseV2 Slice Squeeze StridedSlice Sub TensorArrayGatherV3 TensorArrayWriteV3 TensorListSetItem
    TensorListStack Transpose""".split()
)


def bilinear_before_rounding(match: Matcher, resize: Operator) -> Operator | None:
    """ONNX's Resize adds four weighted pixels, and may make 254.99998 of four 255s, which a cast makes 254.

    Before:  ResizeBilinear(x), of which a cast to integers or a rounding follows
    After:   the same in TensorFlow's own order of arithmetic, which is slower
    """
    pending, seen = list(resize.outputs), {resize}
    while pending:
        for reader in match.readers(pending.pop()):
            if _rounds(reader):
                attributes = {key: attribute(resize, key) for key in ("align_corners", "half_pixel_centers")}
                return replace(resize, type="exact_bilinear", attributes=attributes)
            if reader not in seen and (reader.type in _BETWEEN or reader.is_core("copy")):
                seen.add(reader)
                pending += filter(None, reader.outputs)
    return None


def _rounds(operator: Operator) -> bool:
    return operator.type in _ROUNDING or (
        operator.type == "Cast" and "int" in str(attribute(operator, "DstT"))
    )


@tf.rule("exact_bilinear")
def exact_bilinear(
    op: Emitter, x: Value, size: Value, *, align_corners: bool, half_pixel_centers: bool
) -> Value:
    x = with_rank(op, x, 4)
    down, across = resized_axes(
        op, op.Shape(x, start=1, end=3), op.ints(size), align_corners, half_pixel_centers
    )
    left, right, to_right = across.neighbours(op)

    def blended_across(rows: Value) -> Value:
        pixels = op.cast(op.Gather(x, rows, axis=1), "float32")
        start, end = op.Gather(pixels, left, axis=2), op.Gather(pixels, right, axis=2)
        return start + (end - start) * op.Unsqueeze(to_right, [1])

    above, below, to_below = down.neighbours(op)
    top, bottom = blended_across(above), blended_across(below)
    return top + (bottom - top) * op.Unsqueeze(to_below, [1, 2])
