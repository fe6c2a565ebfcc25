"""Faults in the pools that keep channels in blocks."""

from graphferry.runtime.optimizer.graph import Node
from graphferry.runtime.optimizer.table import Edge, fault


@fault("NchwcTransformer", at="AveragePool MaxPool")
def window_larger_than_image(node: Node) -> Edge | None:
    """It crashes if that leaves no pixels. If it leaves one, an average is divided by another count."""
    image, window = (node.input(0).shape or ())[2:], node.attribute("kernel_shape", ())
    pads = node.attribute("pads") or [0] * 2 * len(window)
    sides = zip(image, window, pads, pads[len(window) :], strict=False)
    is_larger = any(isinstance(size, int) and size + start + end < span for size, span, start, end in sides)
    is_padded_to_fit = node.attribute("auto_pad") in (b"SAME_LOWER", b"SAME_UPPER")
    leaves_no_pixels = 0 in (node.output.shape or ())[2:]
    return (node, 0) if leaves_no_pixels or (is_larger and not is_padded_to_fit) else None
