"""The size at which a detector sees a picture: the forms of `DetResizeForTest`. Sizes are float64 [2]."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from graphferry import ir
from graphferry.errors import GraphferryError
from graphferry.ir.variable import Variable
from graphferry.pipelines.building import require
from graphferry.pipelines.pictures import as_float64

STRIDE = 32
PADDLEX_MAX_SIDE = 4000
MAX_SIDE = 1 << 15  # what find_text_boxes takes

Limit = Literal["max", "min", "resize_long"]
Sizing = Callable[[Variable], Variable]


@dataclass(frozen=True)
class SideLimit:
    """Shrink the longer side to the limit, grow the shorter side to it, or set the longer side to it."""

    side: int
    kind: Limit
    keeps_oblong_legible: bool = False

    def __call__(self, size: Variable) -> Variable:
        side = ir.data("side_limit", (), "int64", default=self.side)
        side = as_float64(require(side >= STRIDE, side, f"side_limit must be at least {STRIDE}"))
        longer, shorter = _longer(size), ir.ops.reduce_min(size)
        ratio = ir.ops.max(side / shorter, 1) if self.kind == "min" else side / longer
        if self.kind == "max":
            ratio = ir.ops.min(ratio, 1)
        if self.kind == "max" and self.keeps_oblong_legible:
            size = ir.ops.floor(size * ir.ops.max(ratio, ir.ops.min(side / 2 / shorter, 1)))
        else:
            size = ir.ops.floor(size * ratio)
            size = ir.ops.floor(size * ir.ops.min(PADDLEX_MAX_SIDE / _longer(size), 1))
        return ir.ops.max(ir.ops.round(size / STRIDE), 1) * STRIDE


def det_resize_for_test(
    model_name: str | None,
    *,
    image_shape: tuple[int, int] | None = None,
    keep_ratio: bool = False,
    limit_side_len: int | None = None,
    limit_type: Limit | None = None,
    resize_long: int | None = None,
    max_side_limit: Literal[4000] = 4000,
) -> Sizing:
    """A file that names its model is PaddleX's, which gives `resize_long` and no keys another meaning."""
    if any(
        side is not None and side < STRIDE for side in (limit_side_len, resize_long, *(image_shape or ()))
    ):
        raise GraphferryError(f"a side must be at least {STRIDE}")
    if image_shape:
        return _to_height(image_shape[0]) if keep_ratio else to_size(image_shape)
    if limit_side_len:
        return SideLimit(limit_side_len, limit_type or "min")
    if model_name and re.fullmatch(r"PP-OCRv\d+_[a-z]+_det", model_name):
        return SideLimit(resize_long or 960, limit_type or "max")
    if resize_long and not model_name:
        return lambda size: _up_to(128, ir.ops.floor(size * (resize_long / _longer(size))))
    return SideLimit(resize_long or 736, limit_type or "min")


def to_size(fixed: tuple[int, int]) -> Sizing:
    return lambda _: ir.constant(fixed, "float64")


def _to_height(height: int) -> Sizing:
    return lambda size: ir.ops.concat([height], _up_to(STRIDE, size[1:] * height / size[:1]), axis=0)


def _longer(size: Variable) -> Variable:
    return ir.ops.reduce_max(size)


def _up_to(multiple: int, size: Variable) -> Variable:
    return ir.ops.ceil(size / multiple) * multiple
