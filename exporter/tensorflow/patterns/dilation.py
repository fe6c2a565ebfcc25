"""A dilated convolution, as `tf.nn.convolution` and `tf.nn.atrous_conv2d` write it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from graphferry.exporter.composites.tensor.movement import transpose
from graphferry.exporter.lowering import Emitter, Value
from graphferry.exporter.tensorflow.dialect import tf
from graphferry.exporter.tensorflow.patterns.matching import Matcher, attribute
from graphferry.exporter.tensorflow.windows import from_nchw, margins, to_nchw
from graphferry.ir.operator import Operator

_CONVOLUTIONS = ("Conv2D", "Conv3D", "DepthwiseConv2dNative")
_CHANNELS_FIRST = {"NHWC": "NCHW", "NCHW": "NCHW", "NDHWC": "NCDHW", "NCDHW": "NCDHW"}

# For each axis of a tensor, which axis of SpaceToBatch's result it is. None for one that ExpandDims added.
Axes = list[int | None]


class _Move(NamedTuple):
    """An ExpandDims or a Squeeze with its axis, or a Transpose with its order."""

    op_type: str
    axes: list[int]


def dilated_convolution(match: Matcher, to_space: Operator) -> Operator | None:
    """Convolve the whole image with a dilated filter, in place of its interleaved parts with a plain one.

    Before:  BatchToSpace(Conv(SpaceToBatch(x, block, paddings), filter), block, crops)
    After:   Conv(Pad(x, paddings - crops), filter, dilations=block)

    The two blocks must be constant and equal, and lie on the convolution's spatial axes. The convolution
    must have no padding, stride or dilation of its own. ExpandDims, Squeeze and Transpose may stand on
    either side of it, as in a 1-D convolution, if BatchToSpace gets the batch and the block's axes back
    where they were. The paddings and the crops need not be constant.
    """
    convolved, moves_after = _skip_moves(match, to_space.inputs[0])
    convolution = match.made_by(convolved, *_CONVOLUTIONS)
    if convolution is None or not _is_plain(match, convolution):
        return None
    batched, moves_before = _skip_moves(match, convolution.inputs[0])
    to_batch = match.made_by(batched, "SpaceToBatch", "SpaceToBatchND")
    if to_batch is None:
        return None
    block = _block(match, to_batch)
    if not block or block != _block(match, to_space):
        return None

    data_format = attribute(convolution, "data_format")
    kinds = [move.op_type for move in moves_before]
    rank = len(data_format) - kinds.count("ExpandDims") + kinds.count("Squeeze")
    axes = _moved(list(range(rank)), moves_before)
    if axes is None or axes[0] != 0:
        return None
    block_axes = list(range(1, len(block) + 1))
    spatial_axes = [axis for axis, letter in zip(axes, data_format, strict=True) if letter not in "NC"]
    final_axes = _moved(axes, moves_after)
    if final_axes is None or final_axes[: len(block) + 1] != [0, *block_axes]:
        return None
    if not set(block_axes) <= set(spatial_axes):
        return None

    inputs = (to_batch.inputs[0], convolution.inputs[1], to_batch.inputs[-1], to_space.inputs[-1])
    attributes = {
        "convolution": convolution,
        # Counted with the channels first, as the rule will have them.
        "rates": {2 + spatial_axes.index(axis): rate for axis, rate in zip(block_axes, block, strict=True)},
        "moves_before": moves_before,
        "moves_after": moves_after,
    }
    return replace(to_space, type="dilated_convolution", inputs=inputs, attributes=attributes)


def _block(match: Matcher, operator: Operator) -> list[int] | None:
    if not operator.type.endswith("ND"):
        size = attribute(operator, "block_size")
        return [size, size] if isinstance(size, int) else None
    return _integers(match, operator.inputs[1])


def _integers(match: Matcher, name: str) -> list[int] | None:
    value = match.constant(name)
    return value.ravel().tolist() if value is not None and value.dtype.kind == "i" else None


def _is_plain(match: Matcher, convolution: Operator) -> bool:
    data_format = str(attribute(convolution, "data_format"))
    ones = [1] * len(data_format)
    if data_format not in _CHANNELS_FIRST:
        return False
    if attribute(convolution, "strides") != ones or attribute(convolution, "dilations") != ones:
        return False
    padding = attribute(convolution, "padding")
    if padding == "SAME":  # pads nothing around a filter of one pixel
        filter_shape = match.fixed_type(convolution.inputs[1]).shape or ()
        return set(filter_shape[:-2]) == {1}
    if padding == "EXPLICIT":
        return bool(attribute(convolution, "explicit_paddings") == [0, 0] * len(data_format))
    return bool(padding == "VALID")


def _skip_moves(match: Matcher, name: str) -> tuple[str, list[_Move]]:
    """Return the variable whose axes were moved to make `name`, and those moves in order."""
    moves: list[_Move] = []
    while operator := match.made_by(name, "ExpandDims", "Squeeze", "Transpose"):
        if operator.type == "Squeeze":
            axes = attribute(operator, "squeeze_dims")
        else:
            axes = _integers(match, operator.inputs[1])
        if not isinstance(axes, list) or (operator.type != "Transpose" and len(axes) != 1):
            break
        moves.append(_Move(operator.type, axes))
        name = operator.inputs[0]
    return name, moves[::-1]


def _moved(axes: Axes, moves: Sequence[_Move]) -> Axes | None:
    """Return None if a move is invalid, or removes an axis that ExpandDims did not add."""
    axes = list(axes)
    for move in moves:
        rank = len(axes) + 1 if move.op_type == "ExpandDims" else len(axes)
        if not all(isinstance(axis, int) and -rank <= axis < rank for axis in move.axes):
            return None
        positions = [axis % rank for axis in move.axes]
        if move.op_type == "Transpose":
            if sorted(positions) != list(range(rank)):
                return None
            axes = [axes[position] for position in positions]
        elif move.op_type == "ExpandDims":
            axes.insert(positions[0], None)
        elif axes.pop(positions[0]) is not None:
            return None
    return axes


@tf.rule("dilated_convolution")
def _convolve_dilated(
    op: Emitter,
    x: Value,
    weight: Value,
    paddings: Value,
    crops: Value,
    *,
    convolution: Operator,
    rates: dict[int, int],
    moves_before: list[_Move],
    moves_after: list[_Move],
) -> Value:
    data_format = attribute(convolution, "data_format")
    x = to_nchw(op, _apply_moves(op, x, moves_before), data_format)
    x = _pad_and_crop(op, x, list(rates), paddings, crops)
    attributes = {
        **convolution.attributes,
        "data_format": _CHANNELS_FIRST[data_format],
        "dilations": [rates.get(axis, 1) for axis in range(x.rank)],
        "padding": "VALID",
    }
    (y, *_) = tf.rules[convolution.type].apply(op, replace(convolution, attributes=attributes), [x, weight])
    return _apply_moves(op, from_nchw(op, y, data_format), moves_after)


def _apply_moves(op: Emitter, x: Value, moves: Sequence[_Move]) -> Value:
    for move in moves:
        if move.op_type == "Transpose":
            x = transpose(op, x, move.axes)
        elif move.op_type == "ExpandDims":
            x = op.Unsqueeze(x, move.axes)
        else:
            x = op.Squeeze(x, [x.axis(move.axes[0])])
    return x


def _pad_and_crop(op: Emitter, x: Value, axes: list[int], paddings: Value, crops: Value) -> Value:
    """Cropping the convolution's result is the same as cropping the padded image."""
    added = op.ints(*margins(op, paddings, len(axes)))
    removed = op.ints(*margins(op, crops, len(axes)))
    remaining = (added - removed).constant
    if remaining is not None and remaining.min() >= 0:
        return op.Pad(x, remaining, None, axes)
    return op.Pad(op.Pad(x, added, None, axes), -removed, None, axes)
