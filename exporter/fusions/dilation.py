"""A dilated convolution, as TensorFlow spells it: SpaceToBatch, a plain convolution, BatchToSpace.

The first rule notes what it was given. The last one emits the steps between them again, on the whole image.
"""

from __future__ import annotations

from dataclasses import replace

from graphferry.ir.onnx.emit.emitter import Emitter
from graphferry.ir.onnx.emit.value import Origin, Value

_NOTE = "SpaceToBatch"
_STEPS = ("Conv", "Squeeze", "Transpose", "Unsqueeze")

Axes = list[int | None]  # for each axis, the one of the whole image that it is


def noted(batched: Value, image: Value, block: Value, before: Value, after: Value) -> Value:
    """Return `batched`, marked as the blocks of `image` with these margins."""
    return replace(batched, origin=Origin(_NOTE, [image, block, before, after], {}, 0, 1))


def dilated(op: Emitter, y: Value, block: Value, before: Value, after: Value) -> Value | None:
    """Return what BatchToSpace makes of `y` with these crops, if that is a dilated convolution."""
    steps: list[Origin] = []
    while y.origin is not None and y.origin.op_type in _STEPS:
        steps.insert(0, y.origin)
        y = y.origin.inputs[0]
    if y.origin is None or y.origin.op_type != _NOTE or [step.op_type for step in steps].count("Conv") != 1:
        return None
    x, own_block, pad_before, pad_after = y.origin.inputs
    if (
        block.constant is None
        or own_block.constant is None
        or block.constant.tolist() != own_block.constant.tolist()
    ):
        return None
    rates = dict(enumerate(block.constant.tolist(), start=1))
    axes: Axes = list(range(x.rank))
    for step in steps:
        if step.op_type != "Conv":
            if (moved := _moved(axes, step)) is None:
                return None
            x, axes = op.several(step.op_type, 1, x, *step.inputs[1:], **step.attributes)[0], moved
        elif _is_plain(step) and axes[0] == 0 and set(rates) <= set(axes[2:]):
            x = _padded(
                op,
                x,
                [axes.index(axis) for axis in rates],
                op.ints(pad_before, pad_after),
                op.ints(before, after),
            )
            dilations = [rates.get(axis or 0, 1) for axis in axes[2:]]
            x = op.Conv(x, *step.inputs[1:], **{**step.attributes, "dilations": dilations})
        else:
            return None
    return x if axes[: len(rates) + 1] == [0, *rates] else None


def _is_plain(conv: Origin) -> bool:
    given = conv.attributes
    is_unpadded = not any(given.get("pads", ())) and given.get("auto_pad", "VALID") == "VALID"
    return is_unpadded and {*given.get("strides", ()), *given.get("dilations", ())} <= {1}


def _moved(axes: Axes, step: Origin) -> Axes | None:
    if step.op_type == "Transpose":
        return [axes[i] for i in step.attributes["perm"]] if "perm" in step.attributes else None
    named = step.inputs[1].constant if len(step.inputs) > 1 else None
    if named is None or named.size != 1:
        return None
    if step.op_type == "Unsqueeze":
        at = named.item() % (len(axes) + 1)
        return [*axes[:at], None, *axes[at:]]
    at = named.item() % len(axes)
    return [*axes[:at], *axes[at + 1 :]] if axes[at] is None else None


def _padded(op: Emitter, x: Value, axes: list[int], pads: Value, crops: Value) -> Value:
    """Cropping the result is the same as cropping the padded image."""
    left = (pads - crops).constant
    if left is not None and left.min() >= 0:
        return op.Pad(x, left, None, axes)
    return op.Pad(op.Pad(x, pads, None, axes), -crops, None, axes)
