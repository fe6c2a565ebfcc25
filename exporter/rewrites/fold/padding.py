"""Let a convolution or a pooling do the padding that comes before it."""

from __future__ import annotations

from onnx_ir import Node

from graphferry.exporter.rewrites.editor import (
    Editor,
    at,
)
from graphferry.exporter.rewrites.matching import (
    array_of,
    attribute,
    operand,
    producer,
    scalar_of,
)
from graphferry.ir.types import Array


@at("Conv MaxPool")
def fold_padding(op: Editor, node: Node) -> None:
    """
    Before:  Conv(Pad(x, widths), w)
    After:   Conv(x, w, pads=widths)
    Needs:   zeros, added only to the spatial axes. MaxPool also needs an x that comes from a Relu.
    """
    pad = producer(node.inputs[0], node, "Pad")
    if pad is None or attribute(node, "auto_pad", "NOTSET") != "NOTSET":
        return
    widths = _zero_padding(pad)
    if widths is None or widths[:, :2].any():
        return
    pads = widths[:, 2:].ravel() + attribute(node, "pads", 0)
    if node.op_type == "Conv" or _zeros_never_win(node, pad, pads):
        op.change(node, [pad.inputs[0], *node.inputs[1:]], pads=pads.tolist())


def _zero_padding(pad: Node) -> Array | None:
    """Return how many zeros go before and after each axis, as two rows."""
    if attribute(pad, "mode", "constant") != "constant" or operand(pad, 3) is not None:
        return None
    if operand(pad, 2) is not None and scalar_of(pad.inputs[2]) != 0:
        return None
    pads = array_of(pad.inputs[1])
    if pads is None or (pads < 0).any():
        return None
    return pads.reshape(2, -1)


def _zeros_never_win(pool: Node, pad: Node, pads: Array) -> bool:
    """Max pooling ignores its own padding. It ignores zeros too, if each window holds a value no less."""
    is_plain = len(pool.outputs) == 1 and not attribute(pool, "ceil_mode")
    is_dense = set(attribute(pool, "dilations", [1])) == {1}
    reaches_image = bool((pads.reshape(2, -1) < attribute(pool, "kernel_shape")).all())
    return is_plain and is_dense and reaches_image and producer(pad.inputs[0], pad, "Relu") is not None
