"""Fold the cheap steps around a convolution into its kernel, to spare them a pass over memory."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from graphferry.runtime.tuning.activations import activation_after
from graphferry.runtime.tuning.editor import Editor
from graphferry.runtime.tuning.graph import BLOCKED, TUNED, Node, Value
from graphferry.runtime.tuning.matcher import matcher
from graphferry.runtime.tuning.matchers.blocked_values import (
    ENTER,
    LEAVE,
    MULTIPLY_ADD,
    is_one_pixel,
    is_unused,
)
from graphferry.runtime.tuning.matchers.direct_convolutions import AFFINE, DEPTHWISE, GATE, POINTWISE, STEM

_CONVOLUTIONS = (DEPTHWISE, POINTWISE, STEM)


@matcher(MULTIPLY_ADD, *_CONVOLUTIONS)
def fused_activation(edit: Editor, node: Node) -> None:
    activation, result = activation_after(node.output)
    if result is not node.output and _is_linear(node):
        edit.replace(result, _rebuilt(edit, node, {}, **activation)[0])


@matcher(MULTIPLY_ADD)
def fused_scale(edit: Editor, step: Node) -> None:
    if y := _as_affine(edit, step) or _as_one_multiply_add(edit, step):
        edit.replace(step.output, y)


def _as_affine(edit: Editor, step: Node) -> Value | None:
    x, factor, addend = step.inputs
    conv = x.made_by(*_CONVOLUTIONS)
    if conv is None or x.only_reader is None or not _is_linear(step):
        return None
    if factor.array is None or addend.array is None:
        return None
    scale = factor.array.ravel() if factor.array.size else np.ones(addend.array.size)
    shift = addend.array.ravel() if addend.array.size else np.zeros(factor.array.size)
    earlier = np.asarray(conv.input(AFFINE).array, np.float64)
    affine = [earlier[0] * scale, earlier[1] * scale + shift] if earlier.size else [scale, shift]
    return _rebuilt(edit, conv, {AFFINE: edit.constant(affine)})[0]


def _as_one_multiply_add(edit: Editor, total: Node) -> Value | None:
    if not is_unused(total.input(1)):
        return None
    for term, other in (total.inputs[::2], total.inputs[::-2]):
        product = term.made_by(MULTIPLY_ADD)
        if product and term.only_reader and _is_linear(product) and is_unused(product.input(2)):
            return _rebuilt(edit, total, {0: product.input(0), 1: product.input(1), 2: other})[0]
    return None


@matcher(MULTIPLY_ADD)
def fused_upsampling(edit: Editor, total: Node) -> None:
    """Add a small picture to a large one, without enlarging it first."""
    x, factor, addend = total.inputs
    if is_unused(factor) and not is_unused(addend) and _repeats(x):
        x, addend = addend, x
    if (scales := _repeats(addend)) and addend.producer:
        inputs = {0: x, 2: addend.producer.input(0)}
        edit.replace(total.output, _rebuilt(edit, total, inputs, addend_scales=scales)[0])


def _repeats(value: Value) -> list[int] | None:
    """Return how many times a value repeats the rows and the columns of another."""
    resize = value.made_by(TUNED + "Resize", BLOCKED + "Upsample")
    if resize is None or resize.attribute("mode", "nearest") != "nearest":
        return None
    return list(resize.attribute("scales")[-2:]) if all(map(is_unused, resize.inputs[1:])) else None


@matcher(MULTIPLY_ADD)
def fused_gate(edit: Editor, product: Node) -> None:
    """Have the convolutions after squeeze-and-excite apply its gate, if nothing else needs the product."""
    y = product.output
    x, factor = sorted(product.inputs[:2], key=is_one_pixel)
    if not _is_linear(product) or not is_unused(product.input(2)) or y.is_output:
        return
    if is_unused(x) or not is_one_pixel(factor) or len(y.read_by(POINTWISE)) < len(y.readers):
        return
    if any(y in conv.inputs[1:] or not is_unused(conv.input(GATE)) for conv in y.readers):
        return
    for conv in list(y.readers):
        edit.replace(conv.output, _rebuilt(edit, conv, {0: x, GATE: factor})[0])


@matcher(DEPTHWISE)
def channels_last(edit: Editor, conv: Node) -> None:
    """Read and write [N, H, W, C] in place of a copy, as around the layer norms of ConvNeXt."""
    channels = len(np.asarray(conv.input(1).array))
    x, y, layout = conv.input(0), conv.output, {}
    entry, departure = x.made_by(ENTER), y.read_only_by(LEAVE)
    if entry and entry.attribute("channels_last") and (entry.input(0).shape or ())[3:] == (channels,):
        x, layout["x_channels_last"] = entry.input(0), 1
    if departure and departure.attribute("channels_last") and departure.attribute("channels") == channels:
        y, layout["y_channels_last"] = departure.output, 1
    if layout:
        edit.replace(y, _rebuilt(edit, conv, {0: x}, **layout)[0])


@matcher(BLOCKED + "GlobalAveragePool")
def fused_mean(edit: Editor, pool: Node) -> None:
    conv = pool.input(0).made_by(*_CONVOLUTIONS)
    if conv is None or conv.attribute("y_channels_last"):
        return
    if conv.attribute("with_mean"):
        edit.replace(pool.output, conv.outputs[1])
        return
    y, means = _rebuilt(edit, conv, {}, with_mean=1)
    edit.replace(conv.output, y)
    edit.replace(pool.output, means)


def _is_linear(node: Node) -> bool:
    """Whether one of our kernels ends with its sum."""
    has_affine = node.op_type in _CONVOLUTIONS and not is_unused(node.input(AFFINE))
    return node.attribute("activation") == "Identity" and not has_affine


def _rebuilt(edit: Editor, node: Node, inputs: Mapping[int, Value], **attributes: Any) -> list[Value]:
    """Return the results of a node like this one, but for some inputs and attributes."""
    changed = [inputs.get(position, value) for position, value in enumerate(node.inputs)]
    return edit.add_with_outputs(node.op_type, changed, len(node.outputs), **node.attributes | attributes)
