"""Faults in the passes that move elements about."""

from graphferry.runtime.optimizer.graph import Node
from graphferry.runtime.optimizer.table import Edge, fault

TRANSPOSE_PASSES = "TransposeOptimizer TransposeOptimizer_CPUExecutionProvider"
_RESHAPES = "Reshape Squeeze Unsqueeze"


@fault("GatherToSliceFusion", at="Gather", needs="Range")
def gather_by_range(node: Node) -> Edge | None:
    """It becomes a Slice, which counts a negative limit from the end, and clamps what is out of range."""
    indices = node.input(1)
    return (node, 1) if indices.made_by("Range") and not indices.is_constant else None


@fault(TRANSPOSE_PASSES, at="Pad", needs="Transpose")
def pad_by_axes(node: Node) -> Edge | None:
    """A Transpose is moved through a Pad as if that had no `axes`."""
    return (node, 0) if node.input(3).name else None


@fault("ReshapeFusion", at=_RESHAPES)
def reshaped_shape(node: Node) -> Edge | None:
    """Two reshapes in a row are merged, also where the first gives the second its shape and not its data."""
    shape = node.input(1)
    return (node, 1) if shape.made_by(_RESHAPES) and not shape.is_constant else None
