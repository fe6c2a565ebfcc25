"""Give our kernels the blocked convolutions that do little work for each number that they read."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphferry.runtime.tuning.activations import Activation, own_activation
from graphferry.runtime.tuning.editor import Editor
from graphferry.runtime.tuning.graph import BLOCKED, TUNED, Node, Value
from graphferry.runtime.tuning.matcher import matcher
from graphferry.runtime.tuning.matchers.blocked_values import (
    batch_norm_as_affine,
    blocked_source,
    channel_constant,
    is_unused,
    multiply_add,
    unused,
)

DEPTHWISE, POINTWISE, STEM = TUNED + "Depthwise", TUNED + "Pointwise", TUNED + "Stem"
BIAS, AFFINE, GATE, ADDEND = 2, 3, 4, 5  # the positions of their inputs. Only Pointwise has the last two.

_CONV = BLOCKED + "Conv"
_UNMOVED = {"strides": [1, 1], "pads": [0, 0, 0, 0]}


@matcher(_CONV)
def depthwise(edit: Editor, conv: Node) -> None:
    filters, window = _filters(conv), _window(conv)
    if filters is None or window is None or conv.input(3).name:
        return
    if filters.shape[1] != 1 or conv.attribute("group", 1) != len(filters):
        return
    if _is_one_by_one(conv):  # how onnxruntime writes a batch norm
        factor, addend = channel_constant(edit, filters), channel_constant(edit, _bias(conv))
        y = multiply_add(edit, conv.input(0), factor, addend, **_activation(conv))
    elif not _suits_depthwise(filters, window):
        return
    else:
        inputs = [conv.input(0), conv.input(1), edit.constant(_bias(conv)), unused(edit)]
        y = _add(edit, DEPTHWISE, inputs, x_channels_last=0, y_channels_last=0, **window, **_activation(conv))
    edit.replace(conv.output, y)


@matcher(_CONV)
def pointwise(edit: Editor, conv: Node) -> None:
    x, filters = conv.input(0), _filters(conv)
    if filters is None or conv.attribute("group", 1) != 1 or not _is_one_by_one(conv):
        return
    depth = filters.shape[1]
    if depth < edit.block:  # onnxruntime reads so few channels from a plain value
        source = blocked_source(x)
        if source is None or source[1] != depth:
            return
        x = source[0]
    addend = conv.input(3) if conv.input(3).name else None
    panels = filters.reshape(-1, depth, edit.block)
    edit.replace(conv.output, _pointwise(edit, x, panels, _bias(conv), addend, _activation(conv)))


@matcher(_CONV)
def stem(edit: Editor, conv: Node) -> None:
    x, filters, window = conv.input(0), _filters(conv), _window(conv)
    if filters is None or window is None or conv.input(3).name or conv.attribute("group", 1) != 1:
        return
    if filters.shape[1] >= edit.block or not np.isfinite(filters).all():
        return
    # The kernel goes along wide rows. Patches, spectrograms and grey pictures are quicker in onnxruntime.
    _, depth, height, width = filters.shape
    if depth < 3 or not 3 <= height == width <= 7 or max(window["strides"]) > 4:
        return
    x_affine, norm = unused(edit), x.made_by("BatchNormalization")
    if norm and (affine := batch_norm_as_affine(norm, depth)) is not None:
        x, x_affine = norm.input(0), edit.constant(affine)
    transpose = x.made_by("Transpose")
    is_last = transpose is not None and transpose.attribute("perm") == [0, 3, 1, 2]
    if transpose and is_last:
        x = transpose.input(0)
    inputs = [x, conv.input(1), edit.constant(_bias(conv)), unused(edit), x_affine]
    edit.replace(
        conv.output, _add(edit, STEM, inputs, x_channels_last=is_last, **window, **_activation(conv))
    )


@matcher(_CONV)
def lone_filter(edit: Editor, conv: Node) -> None:
    """onnxruntime pads one filter to a whole block. It is a depthwise one and a sum of the channels."""
    filters, window, block = _filters(conv), _window(conv), edit.block
    if filters is None or window is None or conv.attribute("group", 1) != 1:
        return
    count, depth, height, width = filters.shape
    if count != block or depth < block or height * width < 9 or not _suits_depthwise(filters, window):
        return
    by_filter = filters.reshape(-1, block)
    if by_filter[:, 1:].any():
        return
    taps = edit.constant(by_filter[:, 0].reshape(depth, 1, height, width))
    inputs = [conv.input(0), taps, edit.constant(np.zeros(depth)), unused(edit)]
    terms = _add(
        edit, DEPTHWISE, inputs, x_channels_last=0, y_channels_last=0, activation="Identity", **window
    )
    ones = np.zeros((1, depth, block))
    ones[0, :, 0] = 1
    addend = conv.input(3) if conv.input(3).name else None
    edit.replace(conv.output, _pointwise(edit, terms, ones, _bias(conv), addend, _activation(conv)))


def _suits_depthwise(filters: NDArray[Any], window: dict[str, Any]) -> bool:
    """The kernel takes any window, but beats onnxruntime only where neighbours in a row share inputs."""
    height, width = filters.shape[2:]
    stride, dilation, padding = window["strides"][1], window["dilations"][1], max(window["pads"][1::2])
    if dilation > 1 or padding >= width:
        return False
    return bool(stride <= 2 if width in (3, 5) else stride == 1 and (width == 7 or min(height, width) >= 13))


def _pointwise(
    edit: Editor,
    x: Value,
    panels: NDArray[Any],
    bias: NDArray[Any],
    addend: Value | None,
    activation: Activation,
) -> Value:
    """`panels` are the filters as [count / block, depth, block]."""
    # The channels that pad the last block are not read, so nothing in them can reach a result.
    depth = panels.shape[1]
    while (depth - 1) % edit.block and not panels[:, depth - 1].any():
        depth -= 1
    panels = panels[:, :depth]

    if (earlier := _linear_producer(x)) and _is_cheaper_as_one(earlier, panels):
        first = np.asarray(earlier.input(1).array, np.float64).transpose(1, 0, 2)
        first_bias = np.asarray(earlier.input(BIAS).array, np.float64)
        bias = bias + (first_bias[:depth] @ panels).ravel()
        x, panels = earlier.input(0), first.reshape(len(first), -1)[:, :depth] @ panels

    inputs = [
        x,
        edit.constant(panels),
        edit.constant(bias),
        unused(edit),
        unused(edit),
        addend or unused(edit),
    ]
    return _add(edit, POINTWISE, inputs, **activation)


def _linear_producer(x: Value) -> Node | None:
    producer = x.made_by(POINTWISE)
    if producer is None or x.only_reader is None or producer.attribute("activation") != "Identity":
        return None
    return producer if all(map(is_unused, producer.inputs[AFFINE:])) else None


def _is_cheaper_as_one(first: Node, second: NDArray[Any]) -> bool:
    filters = np.asarray(first.input(1).array)
    return bool(filters.shape[1] * second[:, 0].size < filters.size + second.size)


def _add(edit: Editor, op_type: str, inputs: list[Value], **attributes: Any) -> Value:
    return edit.add_with_outputs(op_type, inputs, 2, block=edit.block, with_mean=0, **attributes)[0]


def _filters(conv: Node) -> NDArray[Any] | None:
    """Return the filters, if our kernels have all that the node needs beside its window."""
    has_known_bias = not conv.input(2).name or conv.input(2).array is not None
    return conv.input(1).array if has_known_bias and own_activation(conv) else None


def _bias(conv: Node) -> NDArray[Any]:
    bias = conv.input(2).array
    return np.zeros(len(np.asarray(conv.input(1).array))) if bias is None else bias


def _activation(conv: Node) -> Activation:
    return own_activation(conv) or {}


def _is_one_by_one(conv: Node) -> bool:
    shape = conv.input(1).shape or ()
    return shape[2:] == (1, 1) and all(conv.attribute(name, x) == x for name, x in _UNMOVED.items())


def _window(conv: Node) -> dict[str, Any] | None:
    defaults = {**_UNMOVED, "dilations": [1, 1], "auto_pad": "NOTSET"}
    window: dict[str, Any] = {name: conv.attribute(name) or default for name, default in defaults.items()}
    if window["auto_pad"] == "VALID":
        return window | {"auto_pad": "NOTSET", "pads": [0, 0, 0, 0]}
    if window["auto_pad"] == "NOTSET":
        return window if min(window["pads"]) >= 0 else None
    # onnxruntime refuses SAME with a dilation, and crops where a stride is longer than the filter.
    taps = np.asarray(conv.input(1).array).shape[2:]
    is_covered = all(stride <= size for stride, size in zip(window["strides"], taps, strict=True))
    return window if window["dilations"] == [1, 1] and is_covered else None
