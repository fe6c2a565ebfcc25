"""Padding, and the windows of convolution and pooling."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from graphferry.exporter.lowering import Emitter, Unsupported, Value
from graphferry.ir.types import Shape


@dataclass(frozen=True)
class Window:
    """How a kernel slides over the spatial axes."""

    kernel: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]
    pads: Sequence[int] | None  # every axis's start, then every axis's end; None is SAME

    def __post_init__(self) -> None:
        rank = len(self.kernel)
        lengths_agree = (
            len(self.strides) == len(self.dilations) == rank and len(self.pads or [0] * 2 * rank) == 2 * rank
        )
        if not lengths_agree or min(*self.kernel, *self.strides, *self.dilations) < 1:
            raise Unsupported(f"has an impossible window: {self}")

    @property
    def spans(self) -> list[int]:
        return [(size - 1) * dilation + 1 for size, dilation in zip(self.kernel, self.dilations, strict=True)]

    def known_pads(self, sizes: Shape) -> list[int] | None:
        """Return the padding, unless it is SAME and depends on a size that is not known."""
        if self.pads is not None:
            return list(self.pads)
        totals = []
        for size, span, stride in zip(sizes, self.spans, self.strides, strict=True):
            if stride > 1 and not isinstance(size, int):
                return None
            covered = (size - 1) % stride + 1 if isinstance(size, int) else 1  # by the last window
            totals.append(max(span - covered, 0))
        return [total // 2 for total in totals] + [total - total // 2 for total in totals]

    def computed_pads(self, op: Emitter, x: Value) -> Value:
        """Return the padding as a tensor, whatever is known of the sizes."""
        if (known := self.known_pads(x.shape[2:])) is not None:
            return op.ints(known)
        covered = op.Mod(op.Shape(x, start=2) - 1, self.strides) + 1
        total = op.Max(self.spans - covered, 0)
        return op.ints(total / 2, total - total / 2)


def pad_spatial(
    op: Emitter, x: Value, pads: Value, value: float | None = None, mode: str = "constant"
) -> Value:
    """Pad the axes after the first two. `pads` holds every start, then every end."""
    if pads.constant is not None and not pads.constant.any():
        return x
    half = x.rank - 2
    every_axis = op.ints([0, 0], op.Slice(pads, [0], [half]), [0, 0], op.Slice(pads, [half], [2 * half]))
    return op.Pad(x, every_axis, value, mode=mode)
