"""The layers that cuDNN runs."""

import onnx_ir as ir

from graphferry.runtime.cuda.gaps.builder import Builder, Gap
from graphferry.runtime.cuda.gaps.facts import data, follows_a_selection, may_be_empty, rank


def _has_indices(node: ir.Node) -> bool:
    return len(node.outputs) > 1 and bool(node.outputs[1].name) and may_be_empty(data(node), [0])


def _with_a_spare_row(op: Builder, node: ir.Node) -> list[ir.Value] | None:
    """Given no rows, MaxPool omits its indices, and the others call cuDNN (seen), which refuses (read)."""
    count = rank(data(node))
    if count is None or (node.op_type == "BatchNormalization" and len(node.outputs) > 1):  # which trains
        return None
    padded = op("Pad", data(node), [0] * count + [1] + [0] * (count - 1))
    return [op("Slice", y, [0], [-1]) for y in op.again(padded, *node.inputs[1:])]


def _counts_past_the_pads(node: ir.Node) -> bool:
    return all(node.attributes.get_int(name, 0) for name in ("ceil_mode", "count_include_pad"))


def _count_only_pixels(op: Builder, node: ir.Node) -> list[ir.Value] | None:
    """cuDNN is told to count the whole window (seen), and the CPU leaves out what `ceil_mode` adds."""
    given = node.attributes
    is_padded = any(given.get_ints("pads", [])) or given.get_string("auto_pad", "").startswith("SAME")
    return None if is_padded else op.again(data(node), count_include_pad=0)


GAPS = [
    Gap("BatchNormalization LRN", follows_a_selection, _with_a_spare_row),
    Gap("MaxPool", _has_indices, _with_a_spare_row),
    Gap("AveragePool", _counts_past_the_pads, _count_only_pixels, since=10),
]
