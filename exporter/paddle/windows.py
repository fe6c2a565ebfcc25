"""How Paddle spells the windows of convolution and pooling."""

from collections.abc import Sequence

from graphferry.exporter.composites.nn.padding import Window

Sizes = Sequence[int]


def window_of(kernel: Sizes, strides: Sizes, dilations: Sizes, paddings: Sizes, algorithm: str) -> Window:
    ones = [1] * len(kernel)
    if algorithm == "SAME":
        return Window(kernel, strides or ones, ones, None)  # Paddle drops the dilation
    if algorithm == "VALID" or not paddings:
        paddings = [0] * len(kernel)
    pads = [*paddings, *paddings] if len(paddings) == len(kernel) else [*paddings[::2], *paddings[1::2]]
    return Window(kernel, strides or ones, dilations or ones, pads)
