"""The layers that cuDNN runs."""

import onnx_ir as ir

from graphferry.runtime.cuda.gaps.builder import Builder, Gap
from graphferry.runtime.cuda.gaps.facts import data, follows_a_selection, rank


def _scale_and_shift(op: Builder, node: ir.Node) -> ir.Value | None:
    """The kernel hands cuDNN an empty tensor (seen), which cuDNN refuses (read)."""
    x, count = data(node), rank(data(node))
    if count is None or x.dtype is None or len(node.outputs) > 1:
        return None
    scale, bias, mean, variance = (op.cast(data(node, i), ir.DataType.DOUBLE) for i in range(1, 5))
    factor = op("Div", scale, op("Sqrt", op("Add", variance, node.attributes.get_float("epsilon", 1e-5))))
    shift = op("Sub", bias, op("Mul", mean, factor))
    factor, shift = (op("Reshape", op.cast(y, x.dtype), [-1] + [1] * (count - 2)) for y in (factor, shift))
    return op("Add", op("Mul", x, factor), shift)


def _counts_past_the_pads(node: ir.Node) -> bool:
    return all(node.attributes.get_int(name, 0) for name in ("ceil_mode", "count_include_pad"))


def _count_only_pixels(op: Builder, node: ir.Node) -> list[ir.Value] | None:
    """cuDNN is told to count the whole window (seen), and the CPU leaves out what `ceil_mode` adds."""
    given = node.attributes
    is_padded = any(given.get_ints("pads", [])) or given.get_string("auto_pad", "").startswith("SAME")
    return None if is_padded else op.again(data(node), count_include_pad=0)


GAPS = [
    Gap("BatchNormalization", follows_a_selection, _scale_and_shift, since=9),
    Gap("AveragePool", _counts_past_the_pads, _count_only_pixels, since=10),
]
