"""Gradients of Resize and RoiAlign.

Both weigh the pixels along each axis by itself. Applying the operator to an identity matrix gives those
weights, exactly as its kernel has them for any mode.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from graphferry.errors import GraphferryError
from graphferry.ir import ops
from graphferry.ir.autodiff.movement import positions_in, summed_into
from graphferry.ir.autodiff.registry import Step, filled_like, register_gradient, shaped_like
from graphferry.ir.variable import Variable


def _identity(x: Variable, axis: int) -> Variable:
    numbers = ops.range(0, ops.shape(x)[axis], 1)
    return ops.cast(numbers[:, None] == numbers, to=x.dtype)


def _given(x: Variable | None) -> Variable | None:
    """An empty tensor stands for an input that is left out."""
    return None if x is None or x.shape == (0,) else x


@register_gradient("Resize")
def _resize(s: Step) -> Variable:
    crops = s.attributes.get("coordinate_transformation_mode") == "tf_crop_and_resize"
    if s.wrt:
        raise GraphferryError(
            "only its first input has a gradient. Set stop_gradient on its region or scales"
        )
    if s.attributes.get("mode", "nearest") == "nearest" and not crops:
        return summed_into(s.x, s.again(ops.cast(positions_in(s.x), to="int32")), s.g)
    axes = [axis % s.x.rank for axis in s.attributes.get("axes") or range(s.x.rank)]
    g = s.g
    for place, axis in enumerate(axes):
        if crops or not _keeps(s, place, axis):
            weights = _weights(s, axes, place, crops=crops)
            order = [*(other for other in range(s.x.rank) if other != axis), axis]
            moved = ops.transpose(g, perm=order) @ ops.transpose(weights)
            g = ops.transpose(moved, perm=np.argsort(order).tolist())
    return g


def _keeps_aspect(s: Step) -> bool:
    return (
        _given(s.optional(3)) is not None
        and s.attributes.get("keep_aspect_ratio_policy", "stretch") != "stretch"
    )


def _keeps(s: Step, place: int, axis: int) -> bool:
    """Whether an axis is known to stay as it is."""
    if (scales := _given(s.optional(2))) is not None:
        return scales.type.constant is not None and bool(scales.type.constant[place] == 1)
    before, after = (x.shape[axis] if x.shape else None for x in (s.x, s.y))
    return before is not None and before == after and not _keeps_aspect(s)


def _weights(s: Step, axes: Sequence[int], place: int, *, crops: bool) -> Variable:
    """Return how much each pixel along one axis gives to each of the result's: [before, after]."""
    sizes, scales = _given(s.optional(3)), _given(s.optional(2))
    settings = {**s.attributes, "axes": None, "extrapolation_value": None, "keep_aspect_ratio_policy": None}
    # onnxruntime copies a tensor whose shape stays, so a spare axis changes whenever the input's does.
    spare = ops.cast(ops.reduce_max(ops.abs(ops.shape(s.y) - ops.shape(s.x))) > 0, to="int64") + 1
    probe, region = _identity(s.x, axes[place])[:, None, None, :], None
    if crops:
        start, end = (s.input(1)[i : i + 1] for i in (place, len(axes) + place))
        region = ops.concat([0, 0, 0], start, [1, 1, 1], end, axis=0)
    if sizes is None:
        assert scales is not None
        scales = ops.concat([1, 1], ops.cast(spare, to="float32"), scales[place : place + 1], axis=0)
    elif _keeps_aspect(s):
        # The spare axis becomes the one that decides the common scale.
        lengths = ops.gather(ops.shape(s.x), axes)
        ratios = ops.cast(sizes, to="float32") / ops.cast(lengths, to="float32")
        policy = s.attributes["keep_aspect_ratio_policy"]
        deciding = (ops.arg_min if policy == "not_larger" else ops.arg_max)(ratios)
        probe = ops.expand(probe, ops.concat(ops.gather(lengths, deciding), [1], axis=0))
        sizes = ops.concat(ops.gather(sizes, deciding), sizes[place : place + 1], axis=0)
        region = None if region is None else ops.gather(region, [2, 3, 6, 7])
        settings |= {"axes": [2, 3], "keep_aspect_ratio_policy": policy}
    else:
        sizes = ops.concat(ops.shape(probe, end=2), spare, sizes[place : place + 1], axis=0)
    return ops.resize(probe, region, scales, sizes, **settings)[:, 0, 0]


@register_gradient("RoiAlign")
def _roi_align(s: Step) -> Variable:
    if s.wrt:  # As in every framework, the boxes get none.
        return filled_like(s.input(1), 0)
    if s.attributes.get("mode", "avg") != "avg":
        raise GraphferryError("only mode='avg' has a gradient")
    boxes, images = s.input(1), s.input(2)

    def weights(axis: int, start: Variable, end: Variable) -> Variable:
        """[boxes, pixels, cells]: each box is laid over pictures that are one pixel wide."""
        width = filled_like(start, 1 / s.attributes.get("spatial_scale", 1.0))
        narrow = ops.concat(width * 0, start, width, end, axis=1)
        cells = s.attributes.get("output_height" if axis == 2 else "output_width")
        settings = {**s.attributes, "output_height": cells, "output_width": 1}
        return ops.roi_align(_identity(s.x, axis)[None, :, :, None], narrow, images * 0, **settings)[..., 0]

    down, across = weights(2, boxes[:, 1:2], boxes[:, 3:]), weights(3, boxes[:, :1], boxes[:, 2:3])
    is_in_image = ops.cast(images[:, None] == ops.range(0, ops.shape(s.x)[0], 1), to=s.x.dtype)
    rows = s.g @ ops.transpose(across, perm=[0, 2, 1])[:, None]
    return shaped_like(
        ops.einsum(is_in_image[..., None, None] * down[:, None], rows, equation="bnhi,bciw->nchw"), s.x
    )
