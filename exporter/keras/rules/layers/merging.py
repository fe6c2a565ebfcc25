"""Layers that make one tensor of several.

In Keras 2 a step of the result is masked if it is in any input. From 3.4 it must be masked in all, and the
releases between drop the masks.
"""

import functools
import operator
import string
from collections.abc import Callable, Sequence

from graphferry.exporter.composites.math.einsum import einsum
from graphferry.exporter.composites.math.reductions import Over
from graphferry.exporter.composites.nn.normalization import unit_length
from graphferry.exporter.composites.tensor.movement import concatenate
from graphferry.exporter.keras.dialect import keras, keras_version
from graphferry.exporter.keras.masks import lists_pass_masks, mask_of, with_mask
from graphferry.exporter.keras.promotion import promoted
from graphferry.exporter.lowering import Emitter, Value
from graphferry.ir.types import is_float


def _unites_masks(op: Emitter) -> bool:
    return keras_version(op) >= (3, 4)


def _masks_to_merge(op: Emitter, parts: Sequence[Value]) -> list[Value]:
    masks = [mask for x in parts if (mask := mask_of(x)) is not None]
    return masks if lists_pass_masks(keras_version(op)) else []


def _aligned(op: Emitter, parts: Sequence[Value]) -> list[Value]:
    """A tensor of lower rank gets new axes after its batch, and thereby loses its mask."""
    rank = max(x.rank for x in parts)
    return [
        x if x.rank == rank else op.Unsqueeze(x, list(range(1, 1 + rank - x.rank)))
        for x in promoted(op, *parts)
    ]


def _masked(op: Emitter, y: Value, parts: Sequence[Value]) -> Value:
    masks = _masks_to_merge(op, parts)
    if not masks or (_unites_masks(op) and len(masks) < len(parts)):
        return with_mask(y, None)
    return with_mask(y, functools.reduce(operator.or_ if _unites_masks(op) else operator.and_, masks))


def _heeded_mask(op: Emitter, x: Value) -> Value | None:
    """Return the mask of the elements, in the releases whose products and extrema skip masked ones."""
    mask = mask_of(x)
    return op.Unsqueeze(mask, [-1]) if mask is not None and _unites_masks(op) else None


@keras.layer("Add")
def add(op: Emitter, parts: list[Value]) -> Value:
    return _masked(op, functools.reduce(operator.add, _aligned(op, parts)), parts)


@keras.layer("Subtract")
def subtract(op: Emitter, parts: list[Value]) -> Value:
    x, y = _aligned(op, parts)
    return _masked(op, x - y, parts)


@keras.layer("Average")
def average(op: Emitter, parts: list[Value]) -> Value:
    total = add(op, parts)
    if not is_float(total.dtype):
        total = op.cast(total, "float32" if total.dtype.itemsize < 4 else "float64")
    return _masked(op, total / len(parts), parts)


@keras.layer("Multiply")
def multiply(op: Emitter, parts: list[Value]) -> Value:
    factors = _aligned(op, parts)
    masks = [_heeded_mask(op, x) for x in factors]
    kept = (x if mask is None else op.Where(mask, x, 1) for x, mask in zip(factors, masks, strict=True))
    y = functools.reduce(operator.mul, kept)
    if len(present := [mask for mask in masks if mask is not None]) == len(parts):
        y = op.Where(functools.reduce(operator.or_, present), y, 0)
    return _masked(op, y, parts)


def _extremum(op: Emitter, parts: Sequence[Value], choose: Callable[[Value, Value], Value]) -> Value:
    y, *rest = _aligned(op, parts)
    has_value = _heeded_mask(op, y)
    for x in rest:
        mask = _heeded_mask(op, x)
        candidate = x if mask is None else op.Where(mask, x, y)
        y = choose(y if has_value is None else op.Where(has_value, y, candidate), candidate)
        has_value = None if mask is None or has_value is None else has_value | mask
    return _masked(op, y, parts)


@keras.layer("Maximum")
def maximum(op: Emitter, parts: list[Value]) -> Value:
    return _extremum(op, parts, op.Max)


@keras.layer("Minimum")
def minimum(op: Emitter, parts: list[Value]) -> Value:
    return _extremum(op, parts, op.Min)


@keras.layer("Concatenate")
def concatenation(op: Emitter, parts: list[Value], *, axis: int = -1) -> Value:
    """An input without a mask counts as one with no step masked."""
    y = concatenate(op, promoted(op, *parts), axis)
    if not _masks_to_merge(op, parts):
        return y
    features = Over(op, [-1])
    joined = features.any if _unites_masks(op) else features.all

    def mask_of_steps(x: Value) -> Value:
        """Return it with a last axis of size 1, unless it is a mask of each element."""
        mask = mask_of(x)
        if mask is not None and mask.rank == x.rank:
            return mask
        return op.Expand(True if mask is None else op.Unsqueeze(mask, [-1]), op.ints(op.Shape(x, end=-1), 1))

    return with_mask(y, joined(concatenate(op, [mask_of_steps(x) for x in parts], axis)))


@keras.layer("Dot")
def dot(op: Emitter, parts: list[Value], *, axes: int | Sequence[int], normalize: bool = False) -> Value:
    x, y = promoted(op, *parts)
    first, second = (axes, axes) if isinstance(axes, int) else axes
    if normalize:
        least_norm = 1e-6 if keras_version(op)[0] == 2 else 1e-7
        x, y = unit_length(op, x, [first], least_norm), unit_length(op, y, [second], least_norm)
    # The batch is a on both sides, and the axis that is summed is A.
    left, right = [*string.ascii_lowercase[: x.rank]], ["a", *string.ascii_uppercase[1 : y.rank]]
    left[first] = right[second] = "A"
    result = "".join([*left, *right[1:]]).replace("A", "")
    product = einsum(op, f"{''.join(left)},{''.join(right)}->{result}", [x, y])
    assert isinstance(product, Value)
    return op.Unsqueeze(product, [1]) if product.rank == 1 else product
