"""Compute 3x3 convolutions, and transposed ones that amount to them, by Winograd's method.

The kernel sees the sizes that arrive, and convolves directly where that is faster.
"""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from graphferry.runtime.tuning.activations import NO_ACTIVATION, activation_after, own_activation
from graphferry.runtime.tuning.editor import Editor
from graphferry.runtime.tuning.graph import BLOCKED, TUNED, Node, Value
from graphferry.runtime.tuning.matcher import matcher
from graphferry.runtime.tuning.panels import as_panels

Floats = NDArray[np.float32]

# A transposed convolution gains only on a picture of some size. Narrow ones have that, or cost little anyway.
_SMALLEST_AREA = 16 * 16
_MOST_NARROW_WEIGHTS = 64 * 64


@matcher(BLOCKED + "Conv")
def winograd(edit: Editor, conv: Node) -> None:
    stored, block = _constant_filters(conv), edit.block
    activation, pads = own_activation(conv), _pads(conv)
    if stored is None or activation is None or pads is None or conv.attribute("strides", [1, 1]) != [1, 1]:
        return
    # With fewer channels than a block, onnxruntime reads an input that is not blocked.
    out_channels, channels, *kernel = stored.shape
    if kernel != [3, 3] or channels % block or out_channels % block:
        return
    filters = stored.reshape(out_channels // block, channels // block, 3, 3, block, block)
    filters = filters.transpose(1, 4, 2, 3, 0, 5).reshape(channels, 3, 3, out_channels)
    used = channels
    while used > channels - block + 1 and not filters[used - 1].any():
        used -= 1

    result, bias, addend = conv.output, conv.input(2), conv.input(3)
    if activation == NO_ACTIVATION:
        activation, result = activation_after(result)
    inputs = [
        conv.input(0),
        edit.constant(_packed(filters[:used], block)),
        bias if bias.name else edit.constant(np.zeros(out_channels)),
        addend if addend.name else edit.constant([]),
    ]
    attributes = {"block": block, "pads": pads, "has_sum": bool(addend.name), "doubles": False}
    edit.replace(result, edit.add(TUNED + "Winograd", inputs, **attributes, **activation))


@matcher("ConvTranspose", given=["ConvTranspose"])
def transposed_winograd(edit: Editor, conv: Node) -> None:
    """Where it doubles a picture's size, each pixel of a 2x2 square is a convolution of the small picture."""
    given, block, bias = _constant_filters(conv), edit.block, conv.input(2)
    if given is None or conv.attribute("strides") != [2, 2] or (bias.name and bias.array is None):
        return
    channels, out_channels, height, width = given.shape
    # onnxruntime reorders only multiples of 4 channels. With few outputs, most of a block would be wasted.
    if channels % 4 or channels < block or 2 * out_channels < block:
        return
    if channels * out_channels > _MOST_NARROW_WEIGHTS and _known_area(conv.input(0)) < _SMALLEST_AREA:
        return
    rows, columns = _taps(conv, 0, height), _taps(conv, 1, width)
    if rows is None or columns is None:
        return

    padding = -out_channels % block
    given = np.pad(given, [(0, 0), (0, padding), (0, 0), (0, 0)]).reshape(channels, -1, block, height, width)
    filters = np.zeros((channels, 3, 3, given.shape[1], 2, 2, block), np.float32)
    square_taps = [0, 0, 0, 0]
    for (i, (row_phase, row)), (j, (column_phase, column)) in itertools.product(
        enumerate(rows), enumerate(columns)
    ):
        filters[:, row, column, :, row_phase, column_phase] = given[..., i, j]
        square_taps[2 * row_phase + column_phase] |= 1 << (3 * row + column)
    biases = np.zeros(out_channels) if bias.array is None else bias.array
    biases = np.tile(np.pad(biases, (0, padding)).reshape(-1, block), 4).ravel()

    activation, result = activation_after(conv.output)
    inputs = [
        edit.add(BLOCKED + "ReorderInput", [conv.input(0)], channels_last=0),
        edit.constant(_packed(filters.reshape(channels, 3, 3, -1), block)),
        edit.constant(biases),
        edit.constant([]),
    ]
    attributes = {"block": block, "pads": [1, 1, 1, 1], "has_sum": False, "doubles": True}
    y = edit.add(TUNED + "Winograd", inputs, square_taps=square_taps, **attributes, **activation)
    edit.replace(result, edit.add(BLOCKED + "ReorderOutput", [y], channels=out_channels, channels_last=0))


def _constant_filters(conv: Node) -> Floats | None:
    """Return the filters of a convolution of pictures that has neither groups nor dilation."""
    filters = conv.input(1).array
    if filters is None or filters.dtype != np.float32 or filters.ndim != 4 or filters.size == 0:
        return None
    if conv.attribute("group", 1) != 1 or conv.attribute("dilations", [1, 1]) != [1, 1]:
        return None
    # The kernel multiplies some padding, and skips some.
    return filters if np.isfinite(filters).all() else None


def _known_area(picture: Value) -> int:
    sizes = (picture.shape or (0,) * 4)[2:]
    return math.prod(size if isinstance(size, int) else 0 for size in sizes)


def _pads(conv: Node) -> list[int] | None:
    """Return the padding of a 3x3 convolution of stride 1."""
    by_mode = {
        "NOTSET": conv.attribute("pads", [0, 0, 0, 0]),
        "VALID": [0, 0, 0, 0],
        "SAME_UPPER": [1, 1, 1, 1],
        "SAME_LOWER": [1, 1, 1, 1],
    }
    return by_mode.get(conv.attribute("auto_pad", "NOTSET"))


def _taps(conv: Node, axis: int, size: int) -> list[tuple[int, int]] | None:
    """Return for each weight along an axis which of two outputs it serves, and which of three inputs."""
    if conv.attribute("auto_pad", "NOTSET") != "NOTSET" or conv.attribute("output_shape") is not None:
        return None
    before, after = conv.attribute("pads", [0, 0, 0, 0])[axis::2]
    if size < 4:  # It has no more products than Winograd's method.
        return None
    if size + conv.attribute("output_padding", [0, 0])[axis] - before - after != 2:
        return None
    taps = [((weight - before) % 2, 1 - (weight - before) // 2) for weight in range(size)]
    return taps if all(0 <= tap < 3 for _, tap in taps) else None


def _packed(filters: Floats, block: int) -> Floats:
    """Lay out filters [channels, 3, 3, outputs]."""
    return as_panels(filters.reshape(-1, filters.shape[-1]), block).reshape(filters.shape)
