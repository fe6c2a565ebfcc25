"""What Python knows about a custom op."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import onnx

DOMAIN = "graphferry"
DOMAIN_VERSION = 1
OPSET = 21  # of the standard bodies, and of everything else that we export

Shape = tuple[int | str | None, ...]  # a size, a symbol or unknown, for each axis


@dataclass(frozen=True)
class CustomOp:
    """An op of the native library.

    `output_shapes` and `standard_body` are called with the inputs' shapes, in order, and every
    attribute by keyword. The first raises ValueError for shapes or attributes that the op refuses.
    The second returns the same computation in standard ONNX, or, where these shapes and attributes
    have none, a phrase that says why.
    """

    name: str
    inputs: Mapping[str, str]  # name -> NumPy dtype name
    outputs: Mapping[str, str]
    attributes: Mapping[str, int | float]  # name -> default, whose type is the attribute's
    output_shapes: Callable[..., list[Shape]]
    standard_body: Callable[..., onnx.FunctionProto | str]
