"""Keras's masks. Each travels with the tensor that it describes, and is lost by what does not pass it on.

In Keras a mask is an attribute of a tensor, and two calls change that attribute for every later reader: a
nested model that is given a mask, and MultiHeadAttention. So it can be changed here too, and the reader
lists the calls in the order in which Keras makes them.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from graphferry.exporter.lowering import Value


@dataclass
class _Attribute:
    mask: Value | None


@dataclass(frozen=True, slots=True, eq=False)
class _KerasTensor(Value):
    attribute: _Attribute = field(kw_only=True)


def with_mask(x: Value, mask: Value | None) -> Value:
    """Return the same elements as a new tensor, with this mask or with none."""
    return _KerasTensor(x.emitter, x.handle, x.type, attribute=_Attribute(mask))


def mask_of(x: Any) -> Value | None:
    return x.attribute.mask if isinstance(x, _KerasTensor) else None


def same_tensor(x: Value) -> Value:
    """Return it as Keras does where a layer gives back its input: with one mask for both."""
    return replace(x)


def as_result(y: Value, *, is_argument: bool) -> Value:
    """A rule that has nothing to do returns its argument, but not thereby the argument's mask."""
    return y if isinstance(y, _KerasTensor) and not is_argument else with_mask(y, None)


def set_mask(x: Value, mask: Value | None) -> Value:
    """Change the mask for all that read this tensor from now on, and return the tensor."""
    if not isinstance(x, _KerasTensor):
        return with_mask(x, mask)
    x.attribute.mask = mask
    return x


def sequence_layers_pass_masks(version: tuple[int, ...]) -> bool:
    """Whether recurrent layers, Bidirectional and TimeDistributed give their outputs a mask."""
    return version < (3, 16)


def lists_pass_masks(version: tuple[int, ...]) -> bool:
    """Whether a layer that takes a list, as the merging layers do, can give its output a mask."""
    return not (3, 0) <= version < (3, 4)


def casts_lose_masks(version: tuple[int, ...]) -> bool:
    """Whether a layer loses the mask of an input that it casts to its own dtype."""
    return (3, 0) <= version < (3, 14)


def passes_given_mask(version: tuple[int, ...]) -> bool:
    """Whether a layer that is called with `mask=` passes that on, and not its input's."""
    return not (3, 0) <= version < (3, 11)
