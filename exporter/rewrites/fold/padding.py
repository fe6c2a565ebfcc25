"""Let a convolution or a pooling do the padding that comes before it."""

from __future__ import annotations

from onnx_ir import Node

from graphferry.exporter.rewrites.editor import Editor, at
from graphferry.exporter.rewrites.matching import array_of, attribute, operand, scalar_of, source
from graphferry.exporter.rewrites.opsets.expansions import pad_every_axis
from graphferry.ir.types import Array

# onnxruntime's optimizer overlooks `axes` when it moves a transpose past a Pad.
spell_out_padding = at("Pad")(pad_every_axis)


@at("Conv MaxPool")
def fold_padding(op: Editor, node: Node) -> None:
    pad = source(node.inputs[0], node, "Pad")
    widths = None if pad is None else _zero_padding(pad)
    if (
        pad is None
        or widths is None
        or widths[:, :2].any()
        or attribute(node, "auto_pad", "NOTSET") != "NOTSET"
    ):
        return
    pads = widths[:, 2:].ravel() + attribute(node, "pads", 0)
    if node.op_type == "Conv" or _zeros_never_win(node, pad, pads):
        op.change(node, [pad.inputs[0], *node.inputs[1:]], pads=pads.tolist())


def _zero_padding(pad: Node) -> Array | None:
    """Return how many zeros go before and after each axis, as two rows."""
    pads = array_of(pad.inputs[1]) if operand(pad, 3) is None else None
    is_zeros = attribute(pad, "mode", "constant") == "constant" and (
        operand(pad, 2) is None or scalar_of(pad.inputs[2]) == 0
    )
    return pads.reshape(2, -1) if is_zeros and pads is not None and (pads >= 0).all() else None


def _zeros_never_win(pool: Node, pad: Node, pads: Array) -> bool:
    """Max pooling ignores its own padding. So do zeros, if each window holds a value that is no less."""
    is_plain = len(pool.outputs) == 1 and not attribute(pool, "ceil_mode")
    is_dense = set(attribute(pool, "dilations", [1])) == {1}
    reaches_image = bool((pads.reshape(2, -1) < attribute(pool, "kernel_shape")).all())
    return is_plain and is_dense and reaches_image and source(pad.inputs[0], pad, "Relu") is not None
