"""What a short tensor of integers or bools holds, for each operator that makes or moves such tensors.

A function returns the result's elements in row-major order, or None if it knows nothing of them.
"""

from __future__ import annotations

from collections.abc import Callable

from graphferry.ir.onnx.sizes.dims import ARITHMETIC, Call, combined, product
from graphferry.ir.types import Dim, Shape, static

_BEFORE_THE_FIRST = -(2**63)  # where a backward Slice ends


def _shape(call: Call) -> Shape | None:
    if call.input_shape is None:
        return None
    return call.input_shape[call.attributes.get("start") : call.attributes.get("end")]


def _size(call: Call) -> Shape | None:
    return None if call.input_shape is None else (product(call.input_shape),)


def _unchanged(call: Call) -> Shape | None:
    return call.elements(0)


def _concat(call: Call) -> Shape | None:
    if call.elements(0) is None or not (_is_flat(call) or call.attributes["axis"] == 0):
        return None
    return tuple(element for position in range(len(call.inputs)) for element in call.elements(position) or ())


def _gather(call: Call) -> Shape | None:
    vector = _vector(call)
    indices = static(call.elements(1))
    if vector is None or indices is None or not all(-len(vector) <= i < len(vector) for i in indices):
        return None
    return tuple(vector[i] for i in indices)


def _slice(call: Call) -> Shape | None:
    vector = _vector(call)
    starts = static(call.elements(1))
    ends = static(call.elements(2))
    steps = call.elements(4) if call.has_input(4) else (1,)
    if vector is None or not starts or not ends:
        return None
    if steps == (1,):
        return vector[starts[0] : ends[0]]
    is_reversal = steps == (-1,) and starts == (-1,) and ends == (_BEFORE_THE_FIRST,)
    return vector[::-1] if is_reversal else None


def _reduce_prod(call: Call) -> Shape | None:
    vector = _vector(call)
    if vector is None or call.attributes.get("noop_with_empty_axes"):
        return None
    return (product(vector),)


def _arithmetic(call: Call) -> Shape | None:
    pairs = _side_by_side(call)
    if pairs is None or len(call.inputs) != 2:
        return None
    return tuple(combined(call.op_type, a, b) for a, b in pairs)


def _where(call: Call) -> Shape | None:
    triples = _side_by_side(call)
    return None if triples is None else tuple(_chosen(*triple) for triple in triples)


def _chosen(condition: Dim, if_true: Dim, if_false: Dim) -> Dim:
    if condition is None:
        return if_true if if_true == if_false else None
    return if_true if condition else if_false


def _is_flat(call: Call) -> bool:
    return all(len(value_type.shape or ()) <= 1 for value_type in call.inputs)


def _vector(call: Call) -> Shape | None:
    """Return the first input's elements, unless some input has more than one axis."""
    return call.elements(0) if _is_flat(call) else None


def _side_by_side(call: Call) -> list[Shape] | None:
    """Broadcast the inputs, and return the operands for each element of the result."""
    vectors = [call.elements(position) or () for position in range(len(call.inputs))]
    if not _is_flat(call) or not all(vectors):
        return None
    length = max(map(len, vectors))
    stretched = [vector * length if len(vector) == 1 else vector for vector in vectors]
    return list(zip(*stretched, strict=True))


ELEMENTS: dict[str, Callable[[Call], Shape | None]] = {
    **dict.fromkeys(ARITHMETIC, _arithmetic),
    **dict.fromkeys(["Cast", "Identity", "Reshape", "Squeeze", "Unsqueeze"], _unchanged),
    "Concat": _concat,
    "Gather": _gather,
    "ReduceProd": _reduce_prod,
    "Shape": _shape,
    "Size": _size,
    "Slice": _slice,
    "Where": _where,
}
