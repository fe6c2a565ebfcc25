"""Gradients of operators that move elements without changing them."""

from __future__ import annotations

from graphferry.ir import ops
from graphferry.ir.autodiff.registry import Step, filled_like, register_gradient, shaped_like, unbroadcast
from graphferry.ir.variable import Variable

register_gradient("Flatten", "Reshape", "Squeeze", "Unsqueeze")(lambda s: shaped_like(s.g, s.x))
register_gradient("Expand")(lambda s: unbroadcast(s.g, s.x))
register_gradient("Trilu")(lambda s: s.again(s.g))


def summed_into(x: Variable, positions: Variable, g: Variable) -> Variable:
    """Return zeros like `x`, with each element of `g` added at its position in row-major order."""
    zeros = ops.reshape(filled_like(x, 0), [-1])
    return shaped_like(
        ops.scatter_elements(zeros, ops.reshape(positions, [-1]), ops.reshape(g, [-1]), reduction="add"), x
    )


def positions_in(x: Variable) -> Variable:
    return shaped_like(ops.range(0, ops.size(x), 1), x)


@register_gradient(
    "Compress",
    "DepthToSpace",
    "Gather",
    "GatherElements",
    "GatherND",
    "ReverseSequence",
    "Slice",
    "SpaceToDepth",
    "Tile",
)
def _picking(s: Step) -> Variable:
    """Run the operator on the elements' positions, to learn where each result came from."""
    if s.op_type in ("DepthToSpace", "SpaceToDepth"):  # onnxruntime has these for floats only
        return summed_into(s.x, ops.cast(s.again(ops.cast(positions_in(s.x), to="float64")), to="int64"), s.g)
    return summed_into(s.x, s.again(positions_in(s.x)), s.g)


@register_gradient("Pad")
def _pad(s: Step) -> Variable:
    if s.attributes.get("mode", "constant") != "constant":
        sources = ops.pad(positions_in(s.x), s.input(1), None, s.optional(3), **s.attributes)
        return filled_like(s.input(2), 0) if s.wrt else summed_into(s.x, sources, s.g)
    if s.wrt:
        is_padding = ops.pad(filled_like(s.x, 0), s.input(1), 1, s.optional(3))
        return shaped_like(ops.reduce_sum(s.g * is_padding), s.input(2))
    return ops.pad(s.g, -s.input(1), None, s.optional(3))


@register_gradient("CenterCropPad")
def _center_crop_pad(s: Step) -> Variable:
    axes = s.attributes.get("axes")
    return ops.center_crop_pad(s.g, ops.gather(ops.shape(s.x), axes or list(range(s.x.rank))), axes=axes)


@register_gradient("OneHot")
def _one_hot(s: Step) -> Variable:
    if s.wrt < 2:
        return filled_like(s.input(s.wrt), 0)
    is_on = ops.cast(ops.one_hot(s.x, s.input(1), [0, 1], **s.attributes), to=s.g.dtype)
    return ops.concat(*(ops.reduce_sum(s.g * part, keepdims=0)[None] for part in (1 - is_on, is_on)), axis=0)


@register_gradient("Range")
def _range(s: Step) -> Variable:
    steps = ops.cast(positions_in(s.y), to=s.g.dtype)
    return shaped_like(ops.reduce_sum(s.g * (1, 0, steps)[s.wrt]), s.input(s.wrt))


@register_gradient("Transpose")
def _transpose(s: Step) -> Variable:
    perm = s.attributes.get("perm")
    return ops.transpose(s.g, perm=None if perm is None else [perm.index(axis) for axis in range(len(perm))])


@register_gradient("Concat")
def _concat(s: Step) -> Variable:
    axis = s.attributes["axis"] % s.x.rank
    sizes = [ops.shape(s.input(i), start=axis, end=axis + 1) for i in range(s.wrt + 1)]
    end = sum(sizes[1:], sizes[0])
    return ops.slice(s.g, end - sizes[-1], end, [axis])


@register_gradient("Split")
def _split(s: Step) -> Variable:
    parts = [filled_like(y, 0) if g is None else g for y, g in zip(s.outputs, s.gradients, strict=True)]
    return ops.concat(*parts, axis=s.attributes.get("axis", 0))


@register_gradient("TopK")
def _top_k(s: Step) -> Variable:
    return ops.scatter_elements(filled_like(s.x, 0), s.outputs[1], s.g, axis=s.attributes.get("axis", -1))
