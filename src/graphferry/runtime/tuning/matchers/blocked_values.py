"""Move values and constants into the blocked layout and out of it.

Channels that do not fill their last block are padded. The padding may hold any finite numbers, since the
filters that read it are zero there.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphferry.runtime.tuning.activations import NO_ACTIVATION
from graphferry.runtime.tuning.editor import Editor
from graphferry.runtime.tuning.graph import BLOCKED, TUNED, Node, Value

ENTER, LEAVE = BLOCKED + "ReorderInput", BLOCKED + "ReorderOutput"
MULTIPLY_ADD = TUNED + "MultiplyAdd"


def blocked_source(plain: Value) -> tuple[Value, int] | None:
    """Return the blocked value that this one is a copy of, and how many of its channels are real."""
    copy = plain.made_by(LEAVE)
    if copy is None or copy.attribute("channels_last", 0):
        return None
    return copy.input(0), copy.attribute("channels")


def as_blocked(edit: Editor, plain: Value, channels: int) -> Value:
    if source := blocked_source(plain):
        return source[0]
    if missing := -channels % edit.block:
        pads = [0, 0, 0, 0, 0, missing, 0, 0]
        if edit.opset < 11:
            plain = edit.add("Pad", [plain], pads=pads)
        else:
            plain = edit.add("Pad", [plain, edit.constant(pads, np.int64)])
    return edit.add(ENTER, [plain])


def replace_with_blocked(edit: Editor, plain: Value, blocked: Value, channels: int) -> None:
    """The copy that this leaves goes once its last reader has taken the blocked value."""
    if plain.shape is not None and plain.rank == 4:
        blocked.shape = (plain.shape[0], channels + -channels % edit.block, *plain.shape[2:])
    edit.replace(plain, edit.add(LEAVE, [blocked], channels=channels))


def is_one_pixel(value: Value) -> bool:
    return value.shape is not None and value.shape[2:] == (1, 1)


def unused(edit: Editor) -> Value:
    """Return what our kernels take for an input that is left out."""
    return edit.constant(np.zeros(0))


def is_unused(value: Value) -> bool:
    return value.shape == (0,)


def padded(array: NDArray[Any], block: int, axis: int = 0) -> NDArray[Any]:
    widths = [(0, 0)] * array.ndim
    widths[axis] = (0, -array.shape[axis] % block)
    return np.pad(array, widths)


def blocked_filters(filters: NDArray[Any], block: int) -> NDArray[Any]:
    """Return the filters of a convolution without groups, as onnxruntime's blocked Conv reads them."""
    filters = padded(padded(filters, block), block, axis=1)
    count, depth, height, width = filters.shape
    split = filters.reshape(count // block, block, depth // block, block, height, width)
    return split.transpose(0, 2, 4, 5, 3, 1).reshape(filters.shape)


def blocked_depthwise_filters(filters: NDArray[Any], block: int) -> NDArray[Any]:
    filters = padded(filters, block)
    return filters.reshape(len(filters) // block, block, -1).transpose(0, 2, 1).reshape(filters.shape)


def multiply_add(
    edit: Editor, x: Value, factor: Value | None, addend: Value | None, **activation: Any
) -> Value:
    inputs = [x, factor or unused(edit), addend or unused(edit)]
    return edit.add(
        MULTIPLY_ADD, inputs, block=edit.block, addend_scales=[1, 1], **NO_ACTIVATION | activation
    )


def channel_constant(edit: Editor, numbers: NDArray[Any]) -> Value:
    """Return a blocked value of one pixel."""
    return edit.constant(padded(numbers.ravel(), edit.block).reshape(1, -1, 1, 1))


def batch_norm_as_affine(norm: Node, channels: int) -> NDArray[np.float64] | None:
    """Return a scale for each channel and a shift for each, if they are constant."""
    if len(norm.outputs) > 1 or norm.attribute("training_mode", 0):
        return None
    if any(value.array is None or value.shape != (channels,) for value in norm.inputs[1:]):
        return None
    scale, shift, mean, variance = (np.asarray(value.array, np.float64) for value in norm.inputs[1:])
    variance = variance + norm.attribute("epsilon", 1e-5)
    if not np.all(variance > 0):
        return None
    scale = scale / np.sqrt(variance)
    return np.stack([scale, shift - mean * scale])


def reduced_axes(reduction: Node) -> list[int]:
    """Return the axes of a picture that are named, in order. There are none if they are computed."""
    given = reduction.input(1).array
    axes = reduction.attribute("axes", []) if given is None else given.ravel().tolist()
    return sorted(axis + 4 if axis < 0 else axis for axis in axes)
