"""Keep values in the blocked layout where onnxruntime leaves it and comes back.

Each rule takes a node whose inputs are copies of blocked values, and computes it from those. Its result is
copied out in turn, so the next node's rule can go on from there.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphferry.runtime.tuning.editor import Editor
from graphferry.runtime.tuning.graph import BLOCKED, FUSED, TUNED, Node, Value
from graphferry.runtime.tuning.matcher import matcher
from graphferry.runtime.tuning.matchers import channel_picks
from graphferry.runtime.tuning.matchers.blocked_values import (
    ENTER,
    LEAVE,
    as_blocked,
    batch_norm_as_affine,
    blocked_depthwise_filters,
    blocked_filters,
    blocked_source,
    channel_constant,
    multiply_add,
    padded,
    reduced_axes,
    replace_with_blocked,
)

Result = tuple[Value, int] | None  # a blocked value, and how many of its channels are real

_CONVOLUTIONS = ("Conv", FUSED + "FusedConv")
_RESHAPES = ("Reshape", "Flatten", "Squeeze", "Unsqueeze")
_MEANS = ("GlobalAveragePool", "ReduceMean")
# Each of these keeps the padding finite.
_ACTIVATIONS = (
    *("Relu", "LeakyRelu", "Clip", "Max", "Min", "Sigmoid", "HardSigmoid", "HardSwish", "Tanh", "Gelu"),
    *(FUSED + "QuickGelu", FUSED + "Gelu"),
)
_FARTHEST_READER = 32  # how many nodes are searched for a way back into the layout


def _convolution(edit: Editor, conv: Node) -> Result:
    x, filters, bias, addend = conv.input(0), conv.input(1).array, conv.input(2), conv.input(3)
    if filters is None or filters.ndim != 4 or filters.dtype != np.float32 or filters.size == 0:
        return None
    if bias.name and bias.array is None:
        return None
    count, group = len(filters), conv.attribute("group", 1)
    depth, source = filters.shape[1] * group, blocked_source(x)
    if not (source[1] == depth if source else depth >= 2 * edit.block):
        return None
    if addend.name and (given := blocked_source(addend)) and given[1] != count:
        return None
    if group == 1 and (depth >= edit.block or filters.shape[2:] == (1, 1)):
        filters = blocked_filters(filters, edit.block)
    elif group == count == depth >= edit.block:
        filters = blocked_depthwise_filters(filters, edit.block)
        group = len(filters)
    else:
        return None
    inputs = [
        as_blocked(edit, x, depth),
        edit.constant(filters),
        edit.constant(padded(np.zeros(count) if bias.array is None else bias.array, edit.block)),
        as_blocked(edit, addend, count) if addend.name else None,
    ]
    return edit.add(BLOCKED + "Conv", inputs, **conv.attributes | {"group": group}), count


def _activation(edit: Editor, node: Node) -> Result:
    x, *limits = node.inputs
    source = blocked_source(x)
    if source is None or any(limit.name and (limit.scalar is None or limit.rank != 0) for limit in limits):
        return None
    return edit.add(node.op_type, [source[0], *limits], **node.attributes), source[1]


def _arithmetic(edit: Editor, node: Node) -> Result:
    if len(node.inputs) != 2:
        return None
    left, right = map(blocked_source, node.inputs)
    if left and right:
        if left[1] != right[1] or node.op_type in ("Sub", "Div"):
            return None
        if _is_hard_gate(left[0], right[0]) or _is_hard_gate(right[0], left[0]):
            return edit.add(node.op_type, [left[0], right[0]]), left[1]  # as later matchers know a hard swish
        factor, addend = (right[0], None) if node.op_type == "Mul" else (None, right[0])
        return multiply_add(edit, left[0], factor, addend), left[1]
    if (source := left or right) is None:
        return None
    x, channels = source
    numbers = _for_each_channel(node.input(1 if left else 0), channels)
    if numbers is None:
        return None
    if node.op_type == "Mul":
        return multiply_add(edit, x, channel_constant(edit, numbers), None), channels
    if node.op_type == "Div":
        if right or not np.all((abs(numbers) > 1e-30) & (abs(numbers) < 1e30)):
            return None
        return multiply_add(edit, x, channel_constant(edit, 1 / numbers), None), channels
    if node.op_type == "Sub" and left:
        numbers = -numbers
    sign = channel_constant(edit, np.full(channels, -1)) if node.op_type == "Sub" and right else None
    return multiply_add(edit, x, sign, channel_constant(edit, numbers)), channels


def _is_hard_gate(gate: Value, x: Value) -> bool:
    sigmoid = gate.made_by("HardSigmoid")
    return sigmoid is not None and sigmoid.input(0) is x


def _for_each_channel(constant: Value, channels: int) -> NDArray[Any] | None:
    """Return a constant's number for each channel, unless it changes along another axis."""
    array = constant.array
    if array is None or array.ndim > 4:
        return None
    if (1,) * (4 - array.ndim) + array.shape not in ((1, 1, 1, 1), (1, channels, 1, 1)):
        return None
    return np.broadcast_to(array.ravel(), channels)


def _batch_norm(edit: Editor, norm: Node) -> Result:
    source = blocked_source(norm.input(0))
    if source is None or (affine := batch_norm_as_affine(norm, source[1])) is None:
        return None
    scale, shift = (channel_constant(edit, numbers) for numbers in affine)
    return multiply_add(edit, source[0], scale, shift), source[1]


def _pool(edit: Editor, pool: Node) -> Result:
    source = blocked_source(pool.input(0))
    attributes = pool.attributes
    dilations = attributes.pop("dilations", [1, 1])
    if source is None or len(pool.outputs) > 1 or dilations != [1, 1] or attributes.get("ceil_mode"):
        return None
    return edit.add(BLOCKED + pool.op_type, [source[0]], **attributes), source[1]


def _resize(edit: Editor, resize: Node) -> Result:
    x, scales, sizes = resize.input(0), resize.input(2).array, resize.input(3)
    source = blocked_source(x)
    if source is None or edit.opset < 11 or resize.attribute("antialias", 0) or resize.attribute("axes"):
        return None
    mode = resize.attribute("mode", "nearest")
    coordinates = resize.attribute("coordinate_transformation_mode", "half_pixel")
    rounding = resize.attribute("nearest_mode", "round_prefer_floor")
    if sizes.name:
        is_stretched = resize.attribute("keep_aspect_ratio_policy", "stretch") == "stretch"
        if not is_stretched or not _keeps_images_and_channels(sizes, x, source[1]):
            return None
        whole = [1, 1]
    elif scales is not None and scales.shape == (4,) and all(scales[:2] == 1):
        if not all(1 <= scale <= 1024 and scale % 1 == 0 for scale in scales):
            return None
        whole, sizes = [int(scale) for scale in scales[2:]], edit.constant([], np.int64)
        if mode == "nearest" and coordinates == "half_pixel" and rounding.startswith("round"):
            coordinates, rounding = "asymmetric", "floor"  # Both repeat each pixel.
    else:
        return None
    # onnxruntime's releases differ in how they round a tie, so other ways to the nearest pixel stay with it.
    is_nearest = (mode, coordinates, rounding) == ("nearest", "asymmetric", "floor")
    is_linear = mode == "linear" and coordinates in _LINEAR_COORDINATES
    if not is_nearest and not is_linear:
        return None
    attributes = {"mode": mode, "coordinate_transformation_mode": coordinates, "scales": whole}
    return edit.add(TUNED + "Resize", [source[0], sizes], block=edit.block, **attributes), source[1]


_LINEAR_COORDINATES = ("asymmetric", "align_corners", "half_pixel", "pytorch_half_pixel")


def _keeps_images_and_channels(sizes: Value, x: Value, channels: int) -> bool:
    if sizes.array is not None:
        return x.shape is not None and sizes.array.tolist()[:2] == [x.shape[0], channels]
    if (joined := sizes.made_by("Concat")) is None:
        return False
    first = joined.input(0)
    end: int | None = 2
    if cut := first.made_by("Slice"):
        bounds = [value.scalar if value.name else None for value in cut.inputs[1:]]
        if bounds not in ([0, 2], [0, 2, 0], [0, 2, 0, 1]):
            return False
        first, end = cut.input(0), None
    shape = first.made_by("Shape")
    return bool(
        shape and shape.input(0) is x and (shape.attribute("start", 0), shape.attribute("end")) == (0, end)
    )


_RULES: dict[str, Callable[[Editor, Node], Result]] = {
    **dict.fromkeys(_ACTIVATIONS, _activation),
    **dict.fromkeys(("Add", "Sum", "Sub", "Mul", "Div"), _arithmetic),
    **dict.fromkeys(("MaxPool", "AveragePool"), _pool),
    "BatchNormalization": _batch_norm,
    "Resize": _resize,
}
_WAYS_BACK = {ENTER, BLOCKED + "Conv", *_CONVOLUTIONS, *_MEANS}
_ON_THE_WAY = {*_RULES, *channel_picks.OP_TYPES, "Transpose"}


@matcher(ENTER, *_CONVOLUTIONS, *_MEANS, *_RULES, *channel_picks.OP_TYPES)
def blocked_layout(edit: Editor, node: Node) -> None:
    result = None
    if node.op_type == ENTER:
        _skip_round_trip(edit, node)
    elif node.op_type in _MEANS:
        _take_mean(edit, node)
    elif node.op_type in _CONVOLUTIONS:
        result = _convolution(edit, node)
    elif not _leads_back(node):
        return
    elif node.op_type in _RULES:
        result = _RULES[node.op_type](edit, node)
    else:
        channel_picks.pick_channels(edit, node)
    if result:
        replace_with_blocked(edit, node.output, *result)


def _leads_back(node: Node) -> bool:
    """Whether a result may be wanted in the blocked layout. If not, work on the padding would be wasted."""
    found = [node]
    for step in found:
        for reader in (reader for output in step.outputs for reader in output.readers):
            if reader.op_type in _WAYS_BACK:
                return True
            if reader.op_type in _ON_THE_WAY and reader not in found and len(found) < _FARTHEST_READER:
                found.append(reader)
    return False


def _skip_round_trip(edit: Editor, entry: Node) -> None:
    x = entry.input(0)
    if not entry.attribute("channels_last", 0):
        if source := blocked_source(x):
            edit.replace(entry.output, source[0])
        return
    # Keras flattens the means that squeeze-and-excite takes, and reshapes them to [N, 1, 1, C].
    shape = x.shape
    while reshape := x.made_by(*_RESHAPES):
        x = reshape.input(0)
    source = blocked_source(x)
    if (
        source
        and source[0].made_by(BLOCKED + "GlobalAveragePool")
        and shape
        and shape[1:] == (1, 1, source[1])
    ):
        edit.replace(entry.output, source[0])


def _take_mean(edit: Editor, mean: Node) -> None:
    if (source := blocked_source(mean.input(0))) is None:
        return
    if mean.op_type == "ReduceMean" and reduced_axes(mean) != [2, 3]:
        return
    x, channels = source
    means = edit.add(BLOCKED + "GlobalAveragePool", [x])
    if mean.attribute("keepdims", 1):
        replace_with_blocked(edit, mean.output, means, channels)
    else:
        plain = edit.add(LEAVE, [means], channels=channels)
        edit.replace(mean.output, edit.add("Flatten", [plain], axis=1))


@matcher("Shape")
def blocked_shape(edit: Editor, shape: Node) -> None:
    """Copy no value out of the layout only to measure it."""
    x = shape.input(0)
    source = blocked_source(x)
    if source is None or x.is_output or len(x.read_by("Shape")) < len(x.readers):
        return
    sizes = edit.add("Shape", [source[0]], **shape.attributes)
    padding = [0, -source[1] % edit.block, 0, 0][shape.attribute("start") : shape.attribute("end")]
    if any(padding):
        sizes = edit.add("Sub", [sizes, edit.constant(padding, np.int64)])
    edit.replace(shape.output, sizes)
