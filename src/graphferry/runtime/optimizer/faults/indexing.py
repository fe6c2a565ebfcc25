"""Faults in the passes that move elements about."""

from graphferry.runtime.optimizer.graph import Node, Value
from graphferry.runtime.optimizer.table import Edge, fault
from graphferry.runtime.options import EVERY_PASS

_LAST_TRANSPOSE_PASS = "TransposeOptimizer_CPUExecutionProvider"
TRANSPOSE_PASSES = f"TransposeOptimizer {_LAST_TRANSPOSE_PASS}"
_KEEP_THEIR_LAYOUT = (
    "BatchNormalization Conv ConvTranspose Expand Gemm MatMul Shape"  # no Transpose crosses them
)
STEPS_WITHOUT_AXES = "steps_without_axes"  # among the contents of a model with such a Slice
_RESHAPES = "Reshape Squeeze Unsqueeze"


@fault("GatherToSliceFusion", at="Gather", needs="Range")
def gather_by_range(node: Node) -> Edge | None:
    """It becomes a Slice, which counts a negative limit from the end, and clamps what is out of range."""
    indices = node.input(1)
    return (node, 1) if indices.made_by("Range") and not indices.is_constant else None


@fault(TRANSPOSE_PASSES, at="Pad", needs="Transpose")
def pad_by_axes(node: Node) -> Edge | None:
    """A Transpose is moved through a Pad as if that had no `axes`."""
    return (node, 0) if node.input(3).name and not node.input(0).made_by("Expand") else None


@fault("EliminateSlice", at="Slice", needs=STEPS_WITHOUT_AXES)
def steps_without_axes(node: Node) -> Edge | None:
    """A Slice of everything is dropped. If it names no axes, its steps are overlooked."""
    steps = node.input(4).array
    return (node, 0) if not node.input(3).name and steps is not None and (steps != 1).any() else None


@fault("ExpandElimination", at="Expand")
def expansion_to_nothing(node: Node) -> Edge | None:
    """An Expand is dropped unless it makes an axis longer, so also where it turns a size of 1 into 0."""
    sizes = node.input(1).array
    return (node, 1) if sizes is not None and 0 in sizes and not node.output.is_constant else None


@fault(EVERY_PASS, at="Slice")
def backward_to_the_greatest_integer(node: Node) -> Edge | None:
    """The kernel takes that end for "all", and inference for "nothing". Any pass may rely on inference."""
    ends, steps = node.input(2).array, node.input(4).array
    sizes = node.output.shape or ()
    is_left_open = any(sizes) and 0 not in sizes
    if ends is None or steps is None or is_left_open:
        return None
    pairs = zip(ends.flat, steps.flat, strict=False)
    return (node, 0) if any(step < 0 and end in (2**31 - 1, 2**63 - 1) for end, step in pairs) else None


@fault("ReshapeFusion", at=_RESHAPES)
def reshaped_shape(node: Node) -> Edge | None:
    """Two reshapes in a row are merged, also where the first gives the second its shape and not its data."""
    shape = node.input(1)
    return (node, 1) if shape.made_by(_RESHAPES) and not shape.is_constant else None


@fault("ReshapeFusion", at="Reshape", needs="Concat")
def size_left_to_be_inferred(node: Node) -> Edge | None:
    """The one size of a shape that is neither fixed nor copied becomes -1, which fails for an empty tensor.

    Most models with open sizes gain from that. So it is prevented only where an ordinary input can lead to
    an empty tensor, as when a detector finds nothing.
    """
    parts = node.input(1).made_by("Concat")
    is_often_empty = node.input(0).is_selection or 0 in (node.input(0).shape or ())
    if parts is None or node.attribute("allowzero") or not is_often_empty:
        return None
    position, computed, may_be_empty = 0, 0, False
    for part in parts.inputs:
        if part.array is not None:
            if -1 in part.array:
                return None
            may_be_empty |= 0 in part.array
        elif _is_size_of_axis(part, position):
            may_be_empty = True
        else:
            computed += 1
        position += 1 if part.array is None else part.array.size
    return (node, 1) if computed == 1 and may_be_empty else None


def _is_size_of_axis(part: Value, axis: int) -> bool:
    gather = part.before("Unsqueeze").made_by("Gather")
    return bool(gather and gather.input(0).made_by("Shape") and gather.input(1).scalar == axis)


@fault(_LAST_TRANSPOSE_PASS, at="Resize", needs="Transpose")
def resize_that_needs_its_layout(node: Node) -> Edge | None:
    """A Transpose is moved through a Resize, whose kernel then refuses the axes that it gets."""
    if node.attribute("mode", b"nearest") == b"nearest" and node.attribute("axes") is None:
        return None
    return (node, 0) if node.input(0).rank in (4, None) and _may_be_transposed(node.input(0)) else None


@fault(TRANSPOSE_PASSES, at="Hardmax", needs="Transpose")
def flattening_hardmax(node: Node) -> Edge | None:
    """Before opset 13 it runs over several axes, so a Transpose that is moved through it changes the ties."""
    return (node, 0) if node.opset < 13 and _may_be_transposed(node.input(0)) else None


def _may_be_transposed(value: Value) -> bool:
    """Whether a Transpose comes before a value, with nothing between them that would stop it."""
    pending, seen = [value], {value}
    while pending:
        node = pending.pop().producer
        if node is None or node.is_one_of(_KEEP_THEIR_LAYOUT):
            continue
        if node.op_type == "Transpose":
            return True
        earlier = [x for x in node.inputs if x not in seen and not x.is_constant]
        seen.update(earlier)
        pending += earlier
    return False
