"""What the rules for XLA's operators share: their packed attributes, their functions and their padding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from google.protobuf.message import DecodeError, Message

from graphferry.exporter.composites.tensor.layout import merge_axes
from graphferry.exporter.composites.tensor.slicing import END
from graphferry.exporter.lowering import Emitter, Unsupported, Value

Numbers = TypeVar("Numbers", bound=Message)

# By TensorFlow's operator, the name that ONNX's scatters have for it.
_COMBINATIONS = {
    "Add": "add",
    "AddV2": "add",
    "Mul": "mul",
    "Maximum": "max",
    "Minimum": "min",
    "LogicalOr": "max",
    "LogicalAnd": "min",
}


def parsed(kind: type[Numbers], attribute: str | bytes) -> Numbers:
    try:
        return kind.FromString(attribute.encode() if isinstance(attribute, str) else attribute)
    except DecodeError:
        raise Unsupported("has damaged dimension_numbers") from None


def combination(formula: str, first: int = 0, second: int = 1) -> str:
    """Return how a function's result combines two of its arguments: "add", "mul", "max" or "min"."""
    for op_type, name in _COMBINATIONS.items():
        if formula in (f"{op_type}({first},{second})", f"{op_type}({second},{first})"):
            return name
    raise Unsupported(
        f"combines values by {formula}, which is not their sum, product, maximum, minimum, `and` or `or`",
        "Write it with TensorFlow's own operators, such as tf.argmax or tf.scan",
    )


def spread(op: Emitter, x: Value, filler: Value, gaps: Value, axes: Sequence[int]) -> Value:
    """Put `gaps[i]` fillers between each two neighbours along `axes[i]`."""
    for i, axis in enumerate(axes):
        gap = op.Gather(gaps, i)
        if gap.constant != 0:
            followed = op.Pad(op.Unsqueeze(x, [axis + 1]), op.ints(0, gap), filler, [axis + 1])
            end = op.Where(gap > 0, -gap, END)
            x = op.Slice(merge_axes(op, followed, axis, axis + 2), [0], op.ints(end), [axis])
    return x


def padded(op: Emitter, x: Value, filler: Value, before: Value, after: Value) -> Value:
    """Pad every axis. A negative amount cuts, and may cut into the other side's padding."""
    amounts = op.ints(before, after)
    if amounts.constant is None or (amounts.constant > 0).any():
        x = op.Pad(x, op.Max(amounts, 0), filler)
    if amounts.constant is None or (amounts.constant < 0).any():
        x = op.Slice(x, op.Max(-before, 0), op.Where(after < 0, after, END))
    return x
