"""The layers of a convolutional network."""

import onnx_ir as ir

from graphferry.runtime.cuda.gaps.builder import Builder, Gap
from graphferry.runtime.cuda.gaps.facts import constant, follows_a_selection, may_be_empty, optional, rank
from graphferry.runtime.cuda.graphs import operand


def _has_indices(node: ir.Node) -> bool:
    return len(node.outputs) > 1 and bool(node.outputs[1].name) and may_be_empty(operand(node), [0])


def _with_a_spare_row(op: Builder, node: ir.Node) -> list[ir.Value] | None:
    """Given no rows, MaxPool omits its indices, and the others call cuDNN (seen), which refuses (read)."""
    count = rank(operand(node))
    if count is None or (node.op_type == "BatchNormalization" and len(node.outputs) > 1):  # which trains
        return None
    padded = op("Pad", operand(node), [0] * count + [1] + [0] * (count - 1))
    return [op("Slice", y, [0], [-1]) for y in op.again(padded, *node.inputs[1:])]


def _counts_past_the_pads(node: ir.Node) -> bool:
    return all(node.attributes.get_int(name, 0) for name in ("ceil_mode", "count_include_pad"))


def _count_only_pixels(op: Builder, node: ir.Node) -> list[ir.Value] | None:
    """cuDNN is told to count the whole window (seen), and the CPU leaves out what `ceil_mode` adds."""
    given = node.attributes
    is_padded = any(given.get_ints("pads", [])) or given.get_string("auto_pad", "").startswith("SAME")
    return None if is_padded else op.again(operand(node), count_include_pad=0)


def _may_interpolate_channels(node: ir.Node) -> bool:
    """`host_only` has taken those that are known to."""
    scales = constant(optional(node, 2))
    is_stated = "axes" in node.attributes or (scales is not None and scales.size)
    before, after = operand(node).shape, node.outputs[0].shape
    if (
        node.attributes.get_string("mode", "nearest") == "nearest"
        or is_stated
        or rank(operand(node)) not in (4, None)
    ):
        return False
    return not (before and after and len(after) == 4 and isinstance(after[1], int) and before[1] == after[1])


def _fail_if_channels_change(op: Builder, node: ir.Node) -> ir.Value:
    """The kernel would interpolate the last two axes, whichever it is asked to (read)."""
    (y,) = op.again(*node.inputs)
    before, after = op("Shape", operand(node)), op("Shape", y)
    with op.on_host():
        parts = op("Slice", after, [0], [1]), op("Slice", before, [1], [2]), op("Slice", after, [2], [8])
        shape = op("Concat", *parts, axis=0)
    checked = op("Reshape", y, shape)
    op.nodes[-1].name = f"{node.name}: on CUDA, Resize interpolates only channels first. Use the CPU"
    return checked


GAPS = [
    Gap("Resize", _may_interpolate_channels, _fail_if_channels_change),
    Gap("BatchNormalization LRN", follows_a_selection, _with_a_spare_row),
    Gap("MaxPool", _has_indices, _with_a_spare_row),
    Gap("AveragePool", _counts_past_the_pads, _count_only_pixels, since=10),
]
