"""Join, split, pad and shuffle channels in the blocked layout. A run of these becomes one pass."""

import itertools
from typing import NamedTuple

import numpy as np

from graphferry.runtime.tuning.editor import Editor
from graphferry.runtime.tuning.graph import TUNED, Node, Value
from graphferry.runtime.tuning.matchers.blocked_values import blocked_source, replace_with_blocked, unused

OP_TYPES = ("Concat", "Split", "Slice", "Gather", "Pad", "Reshape")

_PICK_CHANNELS = TUNED + "PickChannels"
_MOST_INPUTS = 4


class _Pick(NamedTuple):
    source: Value  # a blocked one
    channels: int  # how many it has
    channel: int


Picks = list[_Pick | None]  # for each channel of a result. None stands for zeros.


def pick_channels(edit: Editor, node: Node) -> None:
    results = _results(node)
    if all(0 < len(_sources(picks)) <= _MOST_INPUTS for picks in results):
        for output, picks in zip(node.outputs, results, strict=False):
            replace_with_blocked(edit, output, _picked(edit, picks), len(picks))


def _results(node: Node) -> list[Picks]:
    """Return the picks for each output, or none if the node does more than pick channels."""
    x = _picks(node.input(0))
    is_along_channels = node.attribute("axis", 0) in (1, -3)
    match node.op_type:
        case "Concat" if is_along_channels:
            parts = [_picks(value) for value in node.inputs]
            return [list(itertools.chain(*parts))] if all(parts) else []
        case "Split" if x and is_along_channels:
            count = len(node.outputs)
            sizes = _numbers(node, 1, "split", [len(x) // count] * count)
            if sizes is None or len(sizes) != count or sum(sizes) != len(x) or min(sizes) < 0:
                return []
            return [x[a:b] for a, b in itertools.pairwise([0, *itertools.accumulate(sizes)])]
        case "Slice" if x and _numbers(node, 3, "axes", [0]) in ([1], [-3]):
            match _numbers(node, 1, "starts", []), _numbers(node, 2, "ends", []), _numbers(node, 4, "", [1]):
                case [start], [end], [step] if step > 0:
                    return [x[start:end:step]]
        case "Gather" if x and is_along_channels and node.input(1).rank == 1:
            indices = _numbers(node, 1, "", [])
            if indices and all(-len(x) <= index < len(x) for index in indices):
                return [[x[index] for index in indices]]
        case "Pad" if x and node.attribute("mode", "constant") == "constant" and not node.input(3).name:
            fill = node.input(2).scalar if node.input(2).name else node.attribute("value", 0)
            match _numbers(node, 1, "pads", []):
                case [0, before, 0, 0, 0, after, 0, 0] if fill == 0 and min(before, after) >= 0:
                    return [[None] * before + x + [None] * after]
        case "Reshape":
            return _shuffled(node)
    return []


def _shuffled(reshape: Node) -> list[Picks]:
    """ShuffleNet reshapes to [N, groups, C / groups, H, W], swaps those two axes, and reshapes back."""
    swap = reshape.input(0).made_by("Transpose")
    split = swap and swap.input(0).made_by("Reshape")
    if not swap or not split or swap.attribute("perm") != [0, 2, 1, 3, 4]:
        return []
    x = _picks(split.input(0))
    before, between, after = split.input(0).shape, split.output.shape, reshape.output.shape
    if not x or not before or not between or not after or after[1:] != before[1:]:
        return []
    match between[1:]:
        case int(groups), int(size), int(height), int(width) if before[1:] == (groups * size, height, width):
            return [[x[index] for index in np.arange(len(x)).reshape(groups, size).T.ravel()]]
    return []


def _numbers(node: Node, position: int, attribute: str, default: list[int]) -> list[int] | None:
    """Return a list that old opsets have as an attribute, or None if it is computed."""
    value = node.input(position)
    if not value.name:
        return list(node.attribute(attribute, default))
    return None if value.array is None else list(value.array.ravel().tolist())


def _picks(plain: Value) -> Picks:
    """Return no picks for a value that is not a copy of a blocked one."""
    if (source := blocked_source(plain)) is None:
        return []
    x, channels = source
    if (earlier := x.made_by(_PICK_CHANNELS)) is None:
        return [_Pick(x, channels, channel) for channel in range(channels)]
    inputs = zip(earlier.inputs, earlier.attribute("channels"), strict=False)
    offered = [_Pick(value, count, channel) for value, count in inputs for channel in range(count)]
    return [None if pick < 0 else offered[pick] for pick in earlier.attribute("picks")[:channels]]


def _sources(picks: Picks) -> dict[Value, int]:
    return {pick.source: pick.channels for pick in picks if pick}


def _picked(edit: Editor, picks: Picks) -> Value:
    sources = {value: count + -count % edit.block for value, count in _sources(picks).items()}
    starts = dict(zip(sources, itertools.accumulate(sources.values(), initial=0), strict=False))
    places = [starts[pick.source] + pick.channel if pick else -1 for pick in picks]
    places += [-1] * (-len(places) % edit.block)
    inputs = [*sources, *[unused(edit)] * (_MOST_INPUTS - len(sources))]
    # The kernel has no use for `channels`, which lets the next node pick from these inputs too.
    return edit.add(_PICK_CHANNELS, inputs, block=edit.block, picks=places, channels=list(sources.values()))
