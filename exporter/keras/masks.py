"""Keras's masks. Each travels with the tensor that it describes, and is lost by what does not pass it on."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from graphferry.exporter.lowering import Value


@dataclass(frozen=True, slots=True, eq=False)
class _Masked(Value):
    mask: Value = field(kw_only=True)


def with_mask(x: Value, mask: Value | None) -> Value:
    """Return the same tensor with this mask, or with none."""
    if mask is None:
        return Value(x.emitter, x.handle, x.type)
    return _Masked(x.emitter, x.handle, x.type, mask=mask)


def mask_of(x: Any) -> Value | None:
    return x.mask if isinstance(x, _Masked) else None
