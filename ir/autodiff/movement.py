"""Gradients of operators that move elements without changing them."""

from __future__ import annotations

from graphferry.errors import GraphferryError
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


def _positions(x: Variable) -> Variable:
    return shaped_like(ops.range(0, ops.size(x), 1), x)


@register_gradient(
    "Compress", "DepthToSpace", "Gather", "GatherElements", "GatherND", "Slice", "SpaceToDepth", "Tile"
)
def _picking(s: Step) -> Variable:
    """Run the operator on the elements' positions, to learn where each result came from."""
    if s.op_type in ("DepthToSpace", "SpaceToDepth"):  # onnxruntime has these for floats only
        return summed_into(s.x, ops.cast(s.again(ops.cast(_positions(s.x), to="float64")), to="int64"), s.g)
    return summed_into(s.x, s.again(_positions(s.x)), s.g)


@register_gradient("Resize")
def _resize(s: Step) -> Variable:
    s.only_for_first_input()
    mode = s.attributes.get("mode", "nearest")
    if mode != "nearest" or s.attributes.get("coordinate_transformation_mode") == "tf_crop_and_resize":
        raise GraphferryError("only plain resizing with mode='nearest' has a gradient")
    return summed_into(s.x, s.again(ops.cast(_positions(s.x), to="int32")), s.g)


@register_gradient("Pad")
def _pad(s: Step) -> Variable:
    s.only_for_first_input()
    if s.attributes.get("mode", "constant") == "constant":
        return ops.pad(s.g, -s.input(1), None, s.optional(3))
    return summed_into(s.x, ops.pad(_positions(s.x), s.input(1), None, s.optional(3), **s.attributes), s.g)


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


@register_gradient("ScatterElements")
def _scatter_elements(s: Step) -> Variable:
    if s.attributes.get("reduction") != "add":
        raise GraphferryError("only reduction='add' has a gradient")
    return s.g if s.wrt == 0 else ops.gather_elements(s.g, s.input(1), axis=s.attributes.get("axis", 0))
