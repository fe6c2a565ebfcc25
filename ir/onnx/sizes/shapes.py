"""The result's shape, for each operator of which more can be known than ONNX's inference says.

A function returns None where it has nothing to add.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from graphferry.errors import GraphferryError
from graphferry.ir.onnx.sizes.dims import Call, broadcast, combined, known_product, quotient
from graphferry.ir.types import Dim, Shape, static


def _compress(call: Call) -> Shape | None:
    return None if call.input_shape is None or "axis" in call.attributes else (None,)


def _concat(call: Call) -> Shape | None:
    ranks = (len(part.shape) for part in call.inputs if part.shape is not None)
    return _at_least_the_rank(call, next(ranks, None))


def _constant_of_shape(call: Call) -> Shape | None:
    return call.elements(0)


def _expand(call: Call) -> Shape | None:
    target = call.elements(1)
    return None if call.input_shape is None or target is None else broadcast(call.input_shape, target)


def _pad(call: Call) -> Shape | None:
    shape = call.input_shape
    has_axes = call.has_input(3)
    if shape is None:
        count = call.inputs[1].element_count
        return None if has_axes or count is None else _at_least_the_rank(call, count // 2)
    pads = call.elements(1) or ()
    axes = static(call.elements(3)) if has_axes else range(len(shape))
    if axes is not None and len(pads) == 2 * len(axes):
        padded = list(shape)
        for i, axis in enumerate(axes):
            padded[axis] = combined("Add", shape[axis], combined("Add", pads[i], pads[len(axes) + i]))
        return tuple(padded)
    return _changed_on(static(call.elements(3)), shape, None) if call.inferred is None else None


def _range(call: Call) -> Shape | None:
    counts_from_zero = call.elements(0) == (0,) and call.elements(2) == (1,)
    limit = call.elements(1)
    return limit if counts_from_zero and limit and isinstance(limit[0], str) else None


def _reduction(call: Call) -> Shape | None:
    """Reducing every axis gives a scalar, whatever the rank was. A loss must be one."""
    keeps_axes = call.attributes.get("keepdims", 1) or call.attributes.get("noop_with_empty_axes")
    return None if keeps_axes or call.has_input(1) else ()


def _reshape(call: Call) -> Shape | None:
    shape = call.input_shape
    target = call.elements(1)
    if target is None:
        return None
    dims = list(target)
    if not call.attributes.get("allowzero"):
        dims = [_size_or_copy(size, axis, shape) for axis, size in enumerate(target)]
    if -1 in dims:
        others = [dim for dim in dims if dim != -1]
        dims[dims.index(-1)] = None if shape is None else quotient(shape, others)
    before = None if shape is None else known_product(shape)
    after = known_product(dims)
    if before is not None and after is not None and before != after:
        raise GraphferryError(f"Reshape cannot give {list(shape or ())} the shape {list(target)}")
    return tuple(dims)


def _size_or_copy(size: Dim, axis: int, shape: Shape | None) -> Dim:
    """A size of 0 copies the input's size on that axis. So does a symbol that turns out to be 0."""
    if shape is not None and axis >= len(shape):  # With nothing to copy, a 0 is an error.
        return size or None
    copied = None if shape is None else shape[axis]
    if size == 0:
        return copied
    return size if isinstance(size, int) or size == copied else None


def _resize(call: Call) -> Shape | None:
    stretches = call.attributes.get("keep_aspect_ratio_policy", "stretch") == "stretch"
    if call.input_shape is None or not call.has_input(3) or "axes" in call.attributes or not stretches:
        return None
    return call.inputs[3].sizes or None


def _slice(call: Call) -> Shape | None:
    if call.input_shape is None:
        return None
    starts, ends = call.elements(1) or (), call.elements(2) or ()
    axes = static(call.elements(3)) if call.has_input(3) else tuple(range(len(starts))) or None
    shape = list(_changed_on(axes, call.input_shape, call.inferred))
    steps = call.elements(4) if call.has_input(4) else (1,) * len(starts)
    # ONNX's inference gives up on every axis if one has a bound that is not constant.
    for axis, start, end, step in zip(axes or (), starts, ends, steps or (), strict=False):
        size = call.input_shape[axis] if -len(shape) <= axis < len(shape) else None
        if isinstance(size, int) and isinstance(start, int) and isinstance(end, int) and step == 1:
            shape[axis] = len(range(size)[start:end])
    return tuple(shape)


def _split(call: Call) -> Shape | None:
    """ONNX's inference ignores the lengths that are asked for, unless it knows their sum."""
    lengths = call.elements(1)
    if call.input_shape is None or not lengths:
        return None
    shape = list(call.input_shape)
    shape[call.attributes.get("axis", 0)] = lengths[0]
    return tuple(shape)


def _tile(call: Call) -> Shape | None:
    shape = call.input_shape
    repeats = call.elements(1)
    if shape is None:
        return _at_least_the_rank(call, call.inputs[1].element_count)
    if repeats is None or len(repeats) != len(shape):
        return None
    return tuple(dim if n == 1 else known_product([dim, n]) for dim, n in zip(shape, repeats, strict=True))


def _transpose(call: Call) -> Shape | None:
    return _at_least_the_rank(call, len(call.attributes["perm"])) if "perm" in call.attributes else None


def _unique(call: Call) -> Shape | None:
    if call.input_shape is None:
        return None
    if "axis" not in call.attributes:
        return (None,)
    return _changed_on([call.attributes["axis"]], call.input_shape, None)


def _unsqueeze(call: Call) -> Shape | None:
    added = call.inputs[1].element_count
    if call.input_shape is None or added is None:
        return None
    return _at_least_the_rank(call, len(call.input_shape) + added)


def _at_least_the_rank(call: Call, rank: int | None) -> Shape | None:
    """Where ONNX's inference has not even the rank, return that many unknown sizes."""
    return (None,) * rank if call.inferred is None and rank is not None else None


def _changed_on(axes: Sequence[int] | None, shape: Shape, inferred: Shape | None) -> Shape:
    """Return the inferred sizes on these axes, and the input's on the others. None may be any axes."""
    inferred = inferred or (None,) * len(shape)
    if axes is None:
        return inferred
    rank = len(shape)
    return tuple(inferred[i] if i in axes or i - rank in axes else shape[i] for i in range(rank))


SHAPES: dict[str, Callable[[Call], Shape | None]] = {
    "Compress": _compress,
    "Concat": _concat,
    "ConstantOfShape": _constant_of_shape,
    "Expand": _expand,
    "Pad": _pad,
    "Range": _range,
    "ReduceMean": _reduction,
    "ReduceSum": _reduction,
    "Reshape": _reshape,
    "Resize": _resize,
    "Slice": _slice,
    "Split": _split,
    "Tile": _tile,
    "Transpose": _transpose,
    "Unique": _unique,
    "Unsqueeze": _unsqueeze,
}
