"""Faults that pools bring out, where a window does not fit its image."""

from graphferry.runtime.optimizer.graph import Node
from graphferry.runtime.optimizer.table import Edge, fault
from graphferry.runtime.options import EVERY_PASS


@fault("NchwcTransformer", at="AveragePool MaxPool")
def window_larger_than_image(node: Node) -> Edge | None:
    """It crashes if that leaves no pixels. If it leaves one, an average is divided by another count."""
    image, window = (node.input(0).shape or ())[2:], node.attribute("kernel_shape", ())
    pads = node.attribute("pads") or [0] * 2 * len(window)
    sides = zip(image, window, pads, pads[len(window) :], strict=False)
    is_larger = any(isinstance(size, int) and size + start + end < span for size, span, start, end in sides)
    is_padded_to_fit = node.attribute("auto_pad") in (b"SAME_LOWER", b"SAME_UPPER")
    leaves_no_pixels = 0 in (node.output.shape or ())[2:]
    is_miscounted = node.op_type == "AveragePool" and is_larger and not is_padded_to_fit
    return (node, 0) if leaves_no_pixels or is_miscounted else None


@fault(EVERY_PASS, at="AveragePool LpPool MaxPool", needs="Shape")
def last_window_beyond_image(node: Node) -> Edge | None:
    """With `ceil_mode`, inference counts a window that the kernel leaves out. That size is then folded."""
    if not node.attribute("ceil_mode"):
        return None
    image, result = (node.input(0).shape or ())[2:], (node.output.shape or ())[2:]
    strides, pads = node.attribute("strides", [1] * len(image)), node.attribute("pads", [0] * len(image))
    for size, count, stride, start in zip(image, result, strides, pads, strict=False):
        if isinstance(size, int) and isinstance(count, int) and (count - 1) * stride >= start + size:
            return node, 0
    return None
